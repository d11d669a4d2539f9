//! The parts of Kubernetes objects that are read, and how they become the policy's records.
//!
//! They deserialize from JSON only, as text or as a `serde_json::Value`.

mod facts;
mod labels;
mod machine;
mod node;

pub use facts::{FactObject, FactSource, Resource};
pub use machine::{CLUSTER_LABEL, MachineObject};
pub use node::{NodeAddress, NodeObject};
