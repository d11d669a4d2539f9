//! What the process needs to know of its work, whether that is one cluster or a fleet.

use std::{fmt, sync::Arc};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    config_file::ParsedConfig,
    controller::telemetry::Metrics,
    k8s::{client::Connection, replica_status::Report},
};

pub trait ServerRole: Send + Sync {
    /// Those whose tasks the process cannot do without.
    fn connections(&self) -> &[Connection];

    /// Puts a changed config file in force.
    fn configure(&self, config: ParsedConfig);

    /// Why the replica is not ready. This must never wait for a cluster's inventory.
    fn obstacle(&self) -> Option<&'static str>;

    /// Whether the replica could do a leader's work now. This must never wait for a cluster's inventory.
    fn is_healthy(&self) -> bool;

    fn render_metrics(&self) -> Result<String, fmt::Error>;

    /// Fills in what only the role knows.
    fn describe(&self, report: &mut Report);
}

/// The running process, as its listeners, probes and status report see it.
#[derive(Clone)]
pub struct RunningServer {
    pub role: Arc<dyn ServerRole>,
    /// The cluster that has the Lease.
    pub home: Connection,
    pub metrics: Arc<Metrics>,
    pub is_leader: watch::Receiver<bool>,
    /// From then on it is not ready, and each answer asks the client to connect anew, and so to find another replica.
    pub leaving: CancellationToken,
}
