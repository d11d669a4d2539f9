//! What the search for a Machine found.

use super::Host;
use crate::policy::model::MachineId;

/// A way to find a Machine, in the order in which they are tried.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "camelCase")]
pub enum Step {
    /// The Machine's nodeRef names the node.
    NodeRef,
    /// Both have the same providerID.
    #[strum(to_string = "providerID")]
    ProviderId,
    /// The node's name is one of the Machine's.
    Name,
    /// The Machine lists all the node's IPs.
    Addresses,
}

/// What the search for a Machine found.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Matched {
    /// The step that found candidates. Earlier ones found none, and later ones were not tried.
    pub step: Option<Step>,
    /// One for each candidate host. Two or more are ambiguous.
    pub candidates: Vec<MachineId>,
    /// The candidates and their mirrors.
    pub copies: Vec<MachineId>,
}

impl Matched {
    /// The node's Machine, if there is exactly one.
    pub fn machine(&self) -> Option<&MachineId> {
        self.candidates.first().filter(|_| self.candidates.len() == 1)
    }
}

/// [`Matched`], with the hosts at hand.
#[derive(Default)]
pub struct Found<'a> {
    pub step: Option<Step>,
    pub hosts: Vec<Host<'a>>,
}

impl<'a> Found<'a> {
    pub fn at(step: Step, hosts: Vec<Host<'a>>) -> Option<Self> {
        (!hosts.is_empty()).then_some(Self { step: Some(step), hosts })
    }

    pub fn single(&self) -> Option<Host<'a>> {
        self.hosts.first().copied().filter(|_| self.hosts.len() == 1)
    }

    /// The host, if it says enough to judge a Node's IPs by.
    pub fn informative(&self) -> Option<Host<'a>> {
        self.single().filter(|host| host.usable_ips().next().is_some())
    }

    pub fn matched(&self) -> Matched {
        let candidates = self.hosts.iter().map(|host| host.id().clone()).collect();
        let copies = self.hosts.iter().flat_map(|host| host.copies()).map(|copy| copy.id.clone()).collect();
        Matched { step: self.step, candidates, copies }
    }
}
