//! Finds a node's Machine. The first step that finds a candidate decides.

use super::{
    Address, MachineId, Node, View,
    host::{Host, distinct},
    index::Mention,
    name::{domain, label},
};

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
pub(super) struct Found<'a> {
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

impl<'a> View<'a> {
    pub(super) fn find_host(&self, node: &Node) -> Found<'a> {
        let by_addresses = || {
            let mut hosts = self.by_addresses(node);
            hosts.retain(|host| !self.claimants(*host).any(|other| other.name != node.name));
            Found::at(Step::Addresses, hosts)
        };
        self.by_identity(node).or_else(by_addresses).unwrap_or_default()
    }

    /// The stored Nodes for which `host` is a candidate, whether or not they contend for it. Some may come twice.
    pub(super) fn claimants(&self, host: Host<'a>) -> impl Iterator<Item = &'a Node> {
        let mentions: Vec<Mention<'a>> = match host.node() {
            Some(node) => vec![Mention::Called(node.as_str())],
            None => (host.provider_id().map(Mention::Provider).into_iter())
                .chain(host.aliases().map(|name| Mention::Label(label(name))))
                .chain(host.addresses(|_| true).filter_map(Address::ip).map(Mention::FirstIp))
                .collect(),
        };
        mentions.into_iter().flat_map(|mention| self.nodes(mention)).filter(move |node| {
            self.by_identity(node).map_or_else(|| self.by_addresses(node), |found| found.hosts).contains(&host)
        })
    }

    /// The first three steps.
    pub(super) fn by_identity(&self, node: &Node) -> Option<Found<'a>> {
        Found::at(Step::NodeRef, self.by_node_ref(node))
            .or_else(|| Found::at(Step::ProviderId, self.free(node, Mention::Provider(node.provider_id.as_deref()?))))
            .or_else(|| Found::at(Step::Name, self.by_name(node)))
    }

    fn by_node_ref(&self, node: &Node) -> Vec<Host<'a>> {
        let mut hosts = distinct(self.hosts(Mention::NodeRef(node.name.as_str())));
        hosts.retain(|host| host.node() == Some(&node.name) && !host.is_foreign_to(node));
        prefer(&mut hosts, |host| !host.machine.is_deleting);
        prefer(&mut hosts, |host| node.provider_id.is_some() && host.provider_id() == node.provider_id.as_deref());
        hosts
    }

    fn by_name(&self, node: &Node) -> Vec<Host<'a>> {
        let own = node.name.as_str();
        // A name that is an IP has no short form.
        if own.parse::<super::DnsName>().is_err() {
            return Vec::new();
        }
        let is_alike = |name: &str| {
            let one_is_short = domain(own).is_none() || domain(name).is_none();
            name == own || label(name) == label(own) && (one_is_short || self.config.knows_domain_of(own))
        };
        let mut hosts = self.free(node, Mention::Label(label(own)));
        hosts.retain(|host| host.aliases().any(is_alike));
        prefer(&mut hosts, |host| host.aliases().any(|name| name == own));
        hosts
    }

    fn by_addresses(&self, node: &Node) -> Vec<Host<'a>> {
        let Some(first) = node.ips().next() else { return Vec::new() };
        let mut hosts = self.free(node, Mention::Address(&first.into()));
        hosts.retain(|host| node.ips().all(|ip| host.lists(&ip.into())));
        hosts
    }

    fn free(&self, node: &Node, mention: Mention<'_>) -> Vec<Host<'a>> {
        distinct(self.hosts(mention).filter(|host| host.is_free() && !host.is_foreign_to(node)))
    }
}

/// Keeps only the better hosts, if there are any.
pub(super) fn prefer<'a>(hosts: &mut Vec<Host<'a>>, is_better: impl Fn(&Host<'a>) -> bool) {
    if hosts.iter().any(&is_better) {
        hosts.retain(is_better);
    }
}
