//! `MachineBound`: the Machine has its node already.

use super::{Cause, Finding, Words};
use crate::policy::{hosts::Subject, model::NodeName};

pub fn test(subject: &Subject<'_>) -> Option<Cause> {
    subject.found.hosts.iter().find_map(|host| host.node()).cloned().map(Cause::MachineBound)
}

pub(super) fn words(finding: Finding<'_>, bound: &NodeName) -> Words {
    let problem = format!("Machine {} is bound to Node {bound}", finding.machines());
    Words::new(problem, "replace the Machine, or check the CSR and approve it by hand")
}
