//! The rule `Taken`: somebody else has the address.

use super::{Address, Cause, Gate, View, host::Host, index::Mention, ownership::Claimant, violation::Holder};

impl<'a> View<'a> {
    /// For an address that the node's own Machine does not list.
    pub(super) fn taken(&self, claimant: &Claimant<'_, 'a>, address: &Address) -> Option<Cause> {
        let me = &claimant.node.name;
        let egress_node = address.ip().and_then(|ip| self.facts().egress_ips.get(&ip));
        // Hosts get renamed and IPs reused, and with no Machine to go by, a dead host must not keep a new one out.
        let only_live = claimant.gate == Gate::Webhook && claimant.host.is_none();

        let is_rival = |host: &Host<'a>| {
            // The Machine that this node had before it was rebuilt still lists its name.
            let is_former_self = address.is_name_of(me) && host.node() == Some(me);
            let is_live = || self.claimants(*host).any(|node| node.is_ready && node.name != *me);
            host.lists(address) && !claimant.found.hosts.contains(host) && !is_former_self && (!only_live || is_live())
        };
        if let Some(host) = self.hosts(Mention::Address(address)).find(is_rival) {
            return Some(Cause::Taken(Holder::Machine(host.id().clone())));
        }
        // What another Node merely claims counts for less than a node's own name or an assignment.
        if address.is_name_of(me) || egress_node == Some(me) {
            return None;
        }
        let namesake = address.name().and_then(|name| self.node(name)).filter(|node| node.is_ready || !only_live);
        let holder = || {
            let mut others = self.nodes(Mention::Address(address)).filter(|node| node.is_ready && node.name != *me);
            others.find(|node| self.find_host(node).informative().is_none())
        };
        (namesake.map(|node| Holder::NodeName(node.name.clone())))
            .or_else(|| holder().map(|node| Holder::Node(node.name.clone())))
            .or_else(|| egress_node.filter(|_| !only_live).cloned().map(Holder::Egress))
            .map(Cause::Taken)
    }
}
