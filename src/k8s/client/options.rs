//! How far a client trusts its API server, and how much of the process that server may take.

use std::{sync::Arc, time::Duration};

use governor::DefaultDirectRateLimiter;

use crate::limits::{CpuAccount, FifoLimiter, MemoryAccount, MemoryBudget, Rate, Reservation};

/// The default suits the operator's own cluster.
pub struct ClientOptions {
    /// The most bytes in an answer that is read whole.
    pub max_answer: usize,
    /// The most items in one list. Each page counts as a full one besides, so that empty pages end too.
    pub max_list: u32,
    /// How many bytes the server may send ahead of their reader.
    pub stream_window: u32,
    /// How long a watch may be silent while its connection answers pings.
    pub watch_timeout: Duration,
    /// Whether the server's name may resolve to a link-local or other special address.
    pub dials_special_addresses: bool,
    /// Whether an error quotes an answer that is not an API server's.
    pub quotes_foreign_answers: bool,
    /// Whether to watch for the CRD of an API that is absent, and not just ask again later.
    pub watches_crds: bool,
    /// Whether each source logs its own outages.
    pub logs_outages: bool,
    /// Limits the warnings about objects that cannot be read.
    pub warnings: Option<DefaultDirectRateLimiter>,
    pub dials: Option<Arc<DialLimiter>>,
    pub memory: Option<Arc<MemoryAccount>>,
    pub cpu: Option<Arc<CpuAccount>>,
}

impl ClientOptions {
    pub fn reserve_memory(&self) -> Reservation {
        Reservation::new(self.memory.clone())
    }
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            max_answer: usize::MAX,
            max_list: 2_000_000,
            stream_window: 1 << 20,
            // Longer than the minute between two bookmarks. A proxy may answer pings for a server that is gone.
            watch_timeout: Duration::from_secs(90),
            dials_special_addresses: true,
            quotes_foreign_answers: true,
            watches_crds: true,
            logs_outages: true,
            warnings: None,
            dials: None,
            memory: None,
            cpu: None,
        }
    }
}

/// What the workload clusters of a fleet compete for.
pub struct FleetLimits {
    dials: Arc<DialLimiter>,
    memory: Arc<MemoryBudget>,
}

impl FleetLimits {
    pub fn new(memory_budget: usize) -> Self {
        let dials = DialLimiter {
            healthy: FifoLimiter::per_second(100),
            failing: FifoLimiter::per_second(20),
        };
        Self {
            dials: Arc::new(dials),
            memory: MemoryBudget::new(memory_budget),
        }
    }

    /// The options for one more workload cluster, whose server is its tenant's choice.
    pub fn client_options(&self) -> ClientOptions {
        ClientOptions {
            max_answer: 4 << 20,
            max_list: 200_000,
            stream_window: 128 << 10,
            // The server ends every watch before this. A fleet has too many quiet ones to open each anew sooner.
            watch_timeout: Duration::from_secs(305),
            dials_special_addresses: false,
            // The tenant reads the Event, and must not learn what other servers say.
            quotes_foreign_answers: false,
            // A watch for each API that a cluster lacks would double the watches.
            watches_crds: false,
            // The fleet says once that a cluster is away.
            logs_outages: false,
            warnings: Some(
                Rate {
                    burst: 5,
                    refill: Duration::from_secs(60),
                }
                .limiter(),
            ),
            dials: Some(self.dials.clone()),
            memory: Some(self.memory.open_account()),
            cpu: Some(CpuAccount::new()),
        }
    }
}

/// Limits new connections. Clusters whose last one brought no answer queue apart, and so hold up no other.
pub struct DialLimiter {
    pub healthy: FifoLimiter,
    pub failing: FifoLimiter,
}
