//! Who owns which address. The policy is pure: it reads a [`Cluster`] and a [`Config`], and returns a [`Verdict`].
//!
//! `docs/policy.md` has the rules in prose. A [`View`] is the way in:
//!
//! | Question | Method |
//! |---|---|
//! | May this write to a Node be stored? | [`View::review_write`] |
//! | May this CSR be approved? | [`View::review_csr`] |
//! | May this bootstrap token ask for this name? | [`View::review_join`] |
//! | What is wrong with this stored Node? | [`View::audit`] |
//!
//! Each module uses only those listed before it:
//!
//! | Module | Answers |
//! |---|---|
//! | `model`, `config`, `cluster` | What is known? |
//! | `matching` | Which Machine is this node's? |
//! | `claims` | Which source gives it this address, and how strong is that claim? |
//! | `verdict`, `rules` | What is wrong with this address? |
//! | `gates` | What does the webhook or the approver do about it? |

mod claims;
mod cluster;
pub mod config;
mod gates;
mod matching;
mod model;
mod rules;
mod verdict;

pub use claims::Source;
pub use cluster::{Cluster, DependencyKey, Overlay, View};
pub use config::Config;
pub use gates::{
    Action, Admission, CacheState, DnsAnswers, Evidence, Need, Repair, Request, Reread, Route,
    Served, Side, Write,
};
pub use matching::{Matched, Step};
pub use model::{
    Address, AddressDigest, AddressError, AddressType, DnsName, Entry, Fact, Facts, Gate, Identity,
    MAX_ADDRESSES, Machine, MachineApi, MachineId, Networks, Node, NodeName, Reason, Role,
    is_usable, usual_subnet,
};
pub use verdict::{ConfigChange, Related, Verdict, Violation};
