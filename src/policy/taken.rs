//! The rule `Taken`: somebody else has the address.

use super::{
    Address, Cause, Gate, Node, NodeName, View, host::Host, index::Mention, ownership::Claimant, violation::Holder,
};

impl<'a> View<'a> {
    /// For an address that the node's own Machine does not list.
    pub(super) fn taken(&self, claimant: &Claimant<'_, 'a>, address: &Address, is_granted: bool) -> Option<Cause> {
        let me = &claimant.node.name;
        let egress_node = address.ip().and_then(|ip| self.facts().egress_ips.get(&ip));
        // Hosts get renamed and IPs reused, and with no Machine to go by, a dead host must not keep a new one out.
        let only_live = claimant.gate == Gate::Webhook && claimant.host.is_none();

        let is_rival = |host: &Host<'a>| {
            // Its name is also on the Machine that it had before it was rebuilt, and in other clusters.
            let is_elsewhere = || claimant.found.single().is_some_and(|own| own.is_in_another_cluster_than(*host));
            let is_namesake = address.is_name_of(me) && (host.node() == Some(me) || is_elsewhere());
            let is_live = || self.claimants(*host).any(|node| node.is_ready && node.name != *me);
            host.lists(address) && !claimant.found.hosts.contains(host) && !is_namesake && (!only_live || is_live())
        };
        if let Some(host) = self.hosts(Mention::Address(address)).find(is_rival) {
            return Some(Cause::Taken(Holder::Machine(host.id().clone())));
        }
        // What another Node merely claims counts for less than a node's own name or an assignment.
        if address.is_name_of(me) || egress_node == Some(me) {
            return None;
        }
        let namesake = address.name().and_then(|name| self.node(name)).filter(|node| node.is_ready || !only_live);
        let holder = || self.ready_holders(me, address).find(|node| self.find_host(node).informative().is_none());
        // A grant or `approveIn` does not say whose an IP is. The webhook lets it move, and a certificate waits for that.
        let heeds_grantees = claimant.gate == Gate::Serving && (is_granted || claimant.host.is_none());
        let grantee = || heeds_grantees.then(|| self.grantee(me, address)).flatten();
        (namesake.map(|node| Holder::NodeName(node.name.clone())))
            .or_else(|| holder().or_else(grantee).map(|node| Holder::Node(node.name.clone())))
            .or_else(|| egress_node.filter(|_| !only_live).cloned().map(Holder::Egress))
            .map(Cause::Taken)
    }

    /// Another Ready Node that stores the address, and is granted it.
    pub(super) fn grantee(&self, me: &NodeName, address: &Address) -> Option<&'a Node> {
        self.ready_holders(me, address).find(|node| self.config.grants(&node.name, address).next().is_some())
    }

    fn ready_holders(&self, me: &NodeName, address: &Address) -> impl Iterator<Item = &'a Node> {
        self.nodes(Mention::Address(address)).filter(move |node| node.is_ready && node.name != *me)
    }
}
