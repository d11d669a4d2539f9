//! Plain values that cannot be wrong: addresses, names, networks, and what is kept of Nodes and Machines.

mod address;
mod digest;
mod facts;
mod identity;
mod machine;
mod name;
mod networks;
mod node;
mod reason;

pub use address::{Address, AddressSet, AddressType, Entry, MAX_ADDRESSES};
pub use digest::AddressDigest;
pub use facts::{Fact, Facts};
pub use identity::{CLOCK_SKEW, Identity};
pub use machine::{ClusterId, Machine, MachineApi, MachineId, Role};
pub use name::{AddressError, DnsName, NodeName, domain, short_name};
pub use networks::{Networks, is_link_local, is_usable, special_use, usual_subnet};
pub use node::{Node, Position, PrimaryIps, ProviderId, providers_agree, providers_conflict};
pub use reason::{Gate, Reason};
