//! Everything that the policy knows about a cluster, indexed.

mod index;
mod keys;
mod own_cluster;
mod store;
mod view;

pub use index::Hits;
pub use keys::{DependencyKey, IndexKey, Phase};
pub use own_cluster::OwnCluster;
pub use store::{Cluster, Overlay};
pub use view::View;
