//! Which Machine is this node's? The two Machine APIs and their mirrors are known here alone.

mod candidates;
mod host;
mod identity;
mod steps;

pub use candidates::{Candidates, Matched, Step};
pub use host::{Host, hosts};
pub use identity::{NameQuery, identities_of};
pub use steps::{all_but, find, find_unless_namesake, joined_as, nodes_of};
