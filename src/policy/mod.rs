//! Who owns which address. Pure and synchronous: it reads a [`Cluster`] and a [`Config`], and returns a [`Verdict`].
//!
//! Every question is a method of [`View`]. `docs/policy.md` has the rules in prose.

mod address;
mod admission;
mod client;
mod cluster;
pub mod config;
mod facts;
mod finding;
mod fix;
mod host;
mod index;
mod machine;
mod matching;
mod name;
mod networks;
mod node;
mod order;
mod ownership;
mod repair;
mod reserved;
mod seal;
mod serving;
mod stored;
mod taken;
mod verdict;
mod view;
mod violation;

pub use address::{Address, AddressType, Entry, Flaw, MAX_ADDRESSES};
pub use admission::{Admission, Write};
pub use cluster::Cluster;
pub use config::Config;
pub use facts::{Fact, Facts};
pub use finding::Finding;
pub use index::Topic;
pub use machine::{Machine, MachineApi, MachineId};
pub use matching::{Matched, Step};
pub use name::{DnsName, NodeName};
pub use networks::{Networks, is_usable};
pub use node::Node;
pub use repair::{Repair, Side};
pub(crate) use seal::Seal;
pub use serving::Served;
pub use stored::{StoredMachine, StoredNode};
pub use verdict::{Gate, Verdict, Voucher};
pub use view::View;
pub use violation::{Cause, Reason, Violation};
