//! Finds the Machine of a host that asks for its first identity, and has no Node yet.

use super::{Directory, Host, claimants, matching::by_identity, prefer};
use crate::policy::{
    cluster::Mention,
    model::{Address, AddressType, Node, domain, label},
};

/// Stricter than the step that finds a Node's Machine by name. Bound hosts come back only if no other fits.
pub fn awaiting<'a>(directory: &Directory<'a>, own: &str, is_domain_known: bool) -> Vec<Host<'a>> {
    let names = |host: &Host<'a>| {
        host.addresses(|kind| matches!(kind, AddressType::Hostname | AddressType::InternalDNS))
            .filter_map(Address::name)
    };
    let may_differ = domain(own).is_none() || is_domain_known;
    let mut hosts = directory.hosts(Mention::Label(label(own)));
    hosts.retain(|host| host.is_free() || host.node().is_some());
    hosts.retain(|host| names(host).any(|name| name == own || may_differ && label(name) == label(own)));
    prefer(&mut hosts, |host| !host.machine.is_deleting);
    prefer(&mut hosts, |host| names(host).any(|name| name == own));
    prefer(&mut hosts, |host| host.is_free());
    hosts
}

/// The Node that a host already runs as, in the moment before its nodeRef is set.
pub fn joined_as<'a>(directory: &Directory<'a>, host: Host<'a>) -> Option<&'a Node> {
    let is_this_host = |node: &&Node| match host.provider_id().zip(node.provider_id.as_deref()) {
        Some((hosts, nodes)) => hosts == nodes,
        // A like name alone may be a dead Node's, or another host's.
        None => {
            let has_other_ips = host.usable_ips().next().is_some()
                && node.ips().next().is_some()
                && !node.ips().any(|ip| host.lists(&ip.into()));
            node.is_ready && by_identity(directory, node).is_some() && !has_other_ips
        }
    };
    claimants(directory, host).find(is_this_host)
}
