//! One process for all workload clusters of a Cluster API management cluster.
//!
//! The roster follows the Clusters and gives each a steward. A steward reads its cluster's kubeconfig and config, and
//! keeps a session: the same duties that a single server has. One watch feeds every
//! session its own Machines.

mod access;
mod complaints;
mod config;
mod kubeconfig;
mod machines;
mod member;
mod overview;
mod roster;
mod serve;
mod session;
mod steward;
mod trouble;

pub use config::config_of;
pub use kubeconfig::{connect, connect_with};
pub use member::{Member, Selection, get_cluster, list_clusters};
pub(crate) use serve::{Fleet, serve};
pub use trouble::Trouble;
