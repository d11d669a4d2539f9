//! What all clusters of a fleet share.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    config_file::ParsedConfig,
    controller::{server::ControllerOptions, telemetry::EventQueue},
    k8s::{
        client::{FleetLimits, Key},
        fleet::Selection,
    },
    limits::FifoLimiter,
};

/// The `--fleet*` flags.
pub struct FleetOptions {
    pub selection: Selection,
    pub dials_kubelets: bool,
    /// In bytes, for the objects of all workload clusters together.
    pub memory_budget: usize,
    /// The namespace of each workload cluster that gets its Machines and config.
    pub publish_to: Option<String>,
}

pub struct FleetContext {
    pub options: FleetOptions,
    pub controllers: ControllerOptions,
    pub default_config: watch::Sender<Arc<ParsedConfig>>,
    pub events: EventQueue,
    pub limits: FleetLimits,
    pub reads: SecretReads,
    /// How long published data counts after a renewal. A change of leader must fit in it.
    pub published_lease: Duration,
}

/// Each kind of read has its own rate, so that no cluster's fault delays another's start.
pub struct SecretReads {
    /// A cluster's first read of its Secret.
    pub first: FifoLimiter,
    /// Of a Secret that does not exist yet.
    pub awaited: FifoLimiter,
    /// After a 401.
    pub rejected: FifoLimiter,
    /// In case of a change.
    pub routine: FifoLimiter,
}

/// The value of the `cluster` label in metrics and logs.
pub fn label(cluster: &Key) -> String {
    format!("{}/{}", cluster.namespace, cluster.name)
}
