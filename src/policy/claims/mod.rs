//! Which addresses a node can lay claim to, and how strongly.

mod matched_node;
mod rivals;
mod source;

pub use matched_node::{MatchedNode, label_fits};
pub use rivals::{Holder, HostState, Rival, rivals};
pub use source::{Claim, Source, claim_to, source_of};
