//! The Kubernetes API: the client, the inventory, and the objects that both the controller and the commands read.

pub mod client;
pub mod csr;
pub(crate) mod denial;
pub(crate) mod flags;
pub(crate) mod fleet;
pub mod inventory;
pub(crate) mod node_lease;
pub(crate) mod published;
pub mod replica_status;
pub(crate) mod server_flags;
