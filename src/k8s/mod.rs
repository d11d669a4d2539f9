//! The Kubernetes API: the client, the inventory, and the objects that both the controller and the commands read.

pub mod client;
pub mod csr;
pub mod denial;
pub mod flags;
pub mod fleet;
pub mod inventory;
pub(crate) mod node_lease;
pub mod published;
pub mod replica_status;
pub(crate) mod server_flags;
