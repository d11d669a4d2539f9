//! The Machines and the config that a fleet publishes into a workload cluster, for the webhook there.
//!
//! The data is ConfigMaps in one namespace: the config, the Machines in parts of a bounded size, and an index that is
//! written last and holds the digest of all others. A Lease says that the fleet still keeps them current.

mod error;
mod format;
mod part;
mod read;

pub use error::PublishedError;
pub use format::{ConfigMapObject, DataMaps, Encoder, Publication, source};
pub use part::PoolMember;
pub use read::{LEASE, LeaseObject, lease_source, read};
