//! `NodeExists`: the identity is in use, or the host has joined under another.

use super::{Cause, Finding, Words};
use crate::policy::{
    hosts::{self, Subject},
    model::NodeName,
};

pub fn test(subject: &Subject<'_>) -> Option<Cause> {
    let joined = || hosts::joined_as(subject.directory, subject.host.filter(|host| host.is_free())?);
    let node = subject.directory.records.node(subject.node.name.as_str()).or_else(joined)?;
    Some(Cause::NodeExists(node.name.clone()))
}

pub(super) fn words(_: Finding<'_>, existing: &NodeName) -> Words {
    Words::new(format!("Node {existing} exists"), "if the host was rebuilt, delete that Node")
}
