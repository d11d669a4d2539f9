//! What the search for a node's Machine found.

use itertools::Itertools;

use super::host::Host;
use crate::policy::{cluster::Hits, model::MachineId};

/// A way to find a Machine, in the order in which they are tried.
#[derive(
    Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, strum::Display, strum::VariantArray,
)]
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

/// The Machines that a node matches.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Matched {
    /// The step that found candidates. Earlier steps found none, and later ones were not tried.
    pub step: Option<Step>,
    /// One for each host. Two or more are ambiguous, and so is a step that found too many to list.
    pub candidates: Vec<MachineId>,
    /// The candidates and their mirrors.
    pub copies: Vec<MachineId>,
    /// The uid of the one candidate. Empty unless there is exactly one.
    pub uid: Box<str>,
}

impl Matched {
    /// The node's Machine, if there is exactly one.
    pub fn machine(&self) -> Option<&MachineId> {
        self.candidates.iter().exactly_one().ok()
    }
}

/// [`Matched`], with the hosts at hand.
#[derive(Default)]
pub struct Candidates<'a> {
    pub step: Option<Step>,
    pub hosts: Vec<Host<'a>>,
    /// The Machines with the node's nodeRef have another providerID than its Node.
    pub has_provider_conflict: bool,
}

impl<'a> Candidates<'a> {
    /// `None` if the step found nothing.
    pub(super) fn at(step: Step, items: Vec<Host<'a>>) -> Option<Self> {
        Self::among(
            step,
            Hits {
                items,
                has_many: false,
            },
        )
    }

    /// Too many hosts to look at are a step with no hosts.
    pub(super) fn among(step: Step, hits: Hits<Host<'a>>) -> Option<Self> {
        if hits.items.is_empty() && !hits.has_many {
            return None;
        }
        Some(Self {
            step: Some(step),
            hosts: if hits.has_many {
                Vec::new()
            } else {
                hits.items
            },
            has_provider_conflict: false,
        })
    }

    pub fn is_ambiguous(&self) -> bool {
        self.step.is_some() && self.hosts.len() != 1
    }

    pub fn single(&self) -> Option<Host<'a>> {
        self.hosts.iter().copied().exactly_one().ok()
    }

    pub fn matched(&self) -> Matched {
        let copies = self.hosts.iter().flat_map(|host| host.copies());
        Matched {
            step: self.step,
            uid: self
                .single()
                .map(|host| host.machine.uid.clone())
                .unwrap_or_default(),
            candidates: self.hosts.iter().map(|host| host.id().clone()).collect(),
            copies: copies.map(|copy| copy.id.clone()).collect(),
        }
    }
}
