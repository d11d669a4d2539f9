//! Tells the operator about a bad address or CSR, once and at a bounded rate: a log line, and an Event.

use std::{sync::OnceLock, time::Duration};

use k8s_openapi::api::core::v1::{Event, ObjectReference};
use lru::LruCache;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::mpsc;
use tracing::warn;

use super::{
    Metrics,
    events::{EventQueue, EventWriter, LONGEST_MESSAGE, fingerprint},
};
use crate::{
    k8s::{client::Connection, csr::Csr, denial::RefusedWrite},
    limits::{Budget, Rate, Spent, recent},
    policy::{Node, NodeName, Reason, Verdict},
    text,
};

/// The object that an Event is attached to.
#[derive(Clone, Hash)]
pub enum EventTarget {
    /// The uid is empty for a Node that does not exist yet.
    Node {
        uid: String,
    },
    Csr {
        name: String,
        uid: String,
    },
}

impl EventTarget {
    pub fn node(stored: Option<&Node>) -> Self {
        let uid = stored.map(|node| node.uid.to_string()).unwrap_or_default();
        Self::Node { uid }
    }

    pub fn csr(csr: &Csr) -> Self {
        Self::Csr {
            name: csr.meta.name.clone(),
            uid: csr.meta.uid.clone(),
        }
    }
}

/// Equal notices are told once, even across replicas and restarts.
#[derive(Clone, Hash)]
pub struct Notice {
    pub node: NodeName,
    target: EventTarget,
    /// What the commands read back of a write that was denied or repaired.
    pub write: Option<Box<RefusedWrite>>,
    pub is_log_only: bool,
    pub reason: Reason,
    /// Printable text.
    pub message: String,
    /// Makes a notice that was told before a new one.
    pub dedup_epoch: u64,
}

/// Who posts. Each has its own budget, so that one flood silences no other.
#[derive(Clone, Copy)]
pub enum Channel {
    /// Denials, repairs and warnings.
    Webhook,
    /// CSRs that wait.
    Approver,
    /// Stored Nodes that break the policy.
    Drift,
    /// Bootstrap tokens' client CSRs.
    Joins,
    /// CSRs that somebody else approved.
    OtherApprovers,
}

/// For each [`Channel`], the burst for one node and for all.
const BURSTS: [(u32, u32); 5] = [(10, 100), (40, 200), (10, 200), (10, 100), (10, 100)];

/// Takes notices without ever waiting.
pub struct Notices {
    budgets: [Budget; 5],
    told: Mutex<LruCache<u64, ()>>,
    events: EventQueue,
    copies: OnceLock<mpsc::Sender<Notice>>,
    dropped: Counter,
}

impl Notices {
    /// Starts the task that writes the Events, for an API server that keeps each for `event_ttl`.
    pub fn start(connection: &Connection, event_ttl: Duration, metrics: &Metrics) -> Self {
        let rate = |burst, millis| Rate {
            burst,
            refill: Duration::from_millis(millis),
        };
        Self {
            budgets: BURSTS.map(|(each, all)| Budget::new(rate(each, 30_000), rate(all, 500))),
            told: Mutex::new(recent()),
            events: EventQueue::start(
                connection,
                event_ttl,
                metrics,
                EventWriter::write_unless_forbidden,
            ),
            copies: OnceLock::new(),
            dropped: metrics.events_dropped.clone(),
        }
    }

    /// Gets a copy of each notice that becomes an Event, as long as it keeps up. Its message names the CSR.
    pub fn copies(&self) -> mpsc::Receiver<Notice> {
        let (sender, copies) = mpsc::channel(32);
        _ = self.copies.set(sender);
        copies
    }

    /// How long after a post a notice that still holds is to be drafted and posted again.
    pub fn period(&self) -> Duration {
        self.events.period
    }

    /// A notice that is new in each [`Notices::period`]. `None` for a clean verdict.
    pub fn draft(&self, verdict: &Verdict, target: EventTarget, message: String) -> Option<Notice> {
        Some(Notice {
            reason: verdict.reason()?,
            node: verdict.node.clone(),
            target,
            write: None,
            is_log_only: false,
            message,
            dedup_epoch: self.events.dedup_epoch(),
        })
    }

    /// Fails if the notice is over the budget, and so is worth posting again later.
    pub fn post(&self, channel: Channel, mut notice: Notice) -> Result<(), Spent> {
        notice.message = text::clip(&notice.message, LONGEST_MESSAGE);
        let fingerprint = fingerprint(&notice);
        {
            let mut told = self.told.lock();
            if told.get(&fingerprint).is_some() {
                return Ok(());
            }
            let spent = if self.events.is_full() {
                Err(Spent::ForAll)
            } else {
                self.budgets[channel as usize].try_spend(&notice.node)
            };
            if spent.is_err() {
                self.dropped.inc();
                return spent;
            }
            told.put(fingerprint, ());
        }
        let about = match (&notice.target, channel) {
            (EventTarget::Csr { name, .. }, Channel::Approver) => {
                format!("CSR {} waits: ", text::excerpt(name))
            }
            (EventTarget::Csr { name, .. }, _) => format!("CSR {} is ", text::excerpt(name)),
            (EventTarget::Node { .. }, _) => String::new(),
        };
        warn!(node = %notice.node, reason = %notice.reason, "{about}{}", notice.message);
        if notice.is_log_only {
            return Ok(());
        }
        if !self.events.push(self.event(fingerprint, &notice)) {
            self.dropped.inc();
        }
        if let Some(copies) = self.copies.get() {
            notice.message.insert_str(0, &about);
            _ = copies.try_send(notice);
        }
        Ok(())
    }

    fn event(&self, fingerprint: u64, notice: &Notice) -> Event {
        let node = notice.node.as_str();
        let (api_version, kind, name, uid) = match &notice.target {
            // The kubelet uses the name as the uid, so `kubectl describe node` looks for that too.
            EventTarget::Node { uid } => {
                ("v1", "Node", node, if uid.is_empty() { node } else { uid })
            }
            EventTarget::Csr { name, uid } => (
                "certificates.k8s.io/v1",
                "CertificateSigningRequest",
                name.as_str(),
                uid.as_str(),
            ),
        };
        let about = ObjectReference {
            api_version: Some(api_version.into()),
            kind: Some(kind.into()),
            name: Some(name.into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        };
        let mut event = self.events.warning(
            fingerprint,
            about,
            notice.reason.into(),
            notice.message.clone(),
        );
        if let Some(write) = &notice.write {
            event.metadata.labels = Some(write.labels());
            event.metadata.annotations = Some(write.annotations());
        }
        event
    }
}
