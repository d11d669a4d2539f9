//! One process for all workload clusters of a Cluster API management cluster.
//!
//! The `registry` watches the Clusters and starts a `worker` for each. A worker reads its cluster's kubeconfig and
//! config, and keeps a `session`: the same controllers that a single server has. One watch gives every session its own
//! `machines`. A session's `publisher` writes them into the cluster, for the webhook there.

mod condition;
mod context;
mod machine_events;
mod machines;
mod overview;
mod publisher;
mod registry;
mod serve;
mod session;
mod worker;

pub use context::FleetOptions;
pub use serve::serve;
