//! The questions that the policy answers. Each runs a short list of rules.

mod admission;
mod client;
mod evidence;
mod fix;
mod renewal;
mod repair;
mod request;
mod review;
mod ruling;
mod serving;
mod write;

pub use admission::{Admission, admit, audit};
pub use client::client;
pub use evidence::{Answer, Evidence, Need};
pub use fix::fix;
pub use renewal::Served;
pub use repair::{Repair, Side, repair};
pub use request::{Request, request};
pub use review::{Review, Route, review};
pub use ruling::{Action, Ruling};
pub use serving::serving;
pub use write::{Seals, Write};

use super::{
    hosts::Directory,
    model::{Node, Seal, Testimony},
    witnesses::trusted_writer,
};

/// The label on the stored Node of that name. A digest holds the uid, so another Node's would not fit.
pub fn seal_on<'a>(directory: &Directory<'a>, node: &Node) -> Option<&'a Seal> {
    let is_wanted = !directory.config.trusted_writers.is_empty();
    is_wanted.then(|| directory.records.stored_node(node.name.as_str()))??.seal.as_ref()
}

fn recorded<'n>(directory: &Directory<'_>, node: &'n Node) -> Testimony<'n> {
    trusted_writer::recorded(directory.config, node, seal_on(directory, node))
}
