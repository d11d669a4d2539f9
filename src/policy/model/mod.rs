//! Plain values that cannot be wrong: addresses, names, networks, and what is kept of Nodes and Machines.

mod address;
mod facts;
mod machine;
mod name;
mod networks;
mod node;
mod reason;
mod seal;
mod stored;

pub use address::{Address, AddressType, Entry, Flaw, MAX_ADDRESSES};
pub use facts::{Fact, Facts};
pub use machine::{Machine, MachineApi, MachineId};
pub use name::{DnsName, NodeName};
pub(crate) use name::{domain, label};
pub use networks::{Networks, is_usable};
pub(crate) use networks::{is_link_local, special_use};
pub use node::Node;
pub use reason::{Gate, Reason};
pub(crate) use seal::Seal;
pub use stored::{StoredMachine, StoredNode};
