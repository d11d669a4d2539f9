//! Finds a node's Machine. The first step that finds a candidate decides.

use super::{Directory, Found, Host, Step, prefer};
use crate::policy::{
    cluster::Mention,
    model::{Address, DnsName, Node, domain, label},
};

pub fn find<'a>(directory: &Directory<'a>, node: &Node) -> Found<'a> {
    let by_addresses = || {
        let mut hosts = by_addresses(directory, node);
        hosts.retain(|host| !claimants(directory, *host).any(|other| other.name != node.name));
        Found::at(Step::Addresses, hosts)
    };
    by_identity(directory, node).or_else(by_addresses).unwrap_or_default()
}

/// The stored Nodes for which `host` is a candidate, whether or not they contend for it. Some may come twice.
pub fn claimants<'a>(directory: &Directory<'a>, host: Host<'a>) -> impl Iterator<Item = &'a Node> {
    let mentions: Vec<Mention<'a>> = match host.node() {
        Some(node) => vec![Mention::Called(node.as_str())],
        None => (host.provider_id().map(Mention::Provider).into_iter())
            .chain(host.aliases().map(|name| Mention::Label(label(name))))
            .chain(host.addresses(|_| true).filter_map(Address::ip).map(Mention::FirstIp))
            .collect(),
    };
    mentions.into_iter().flat_map(|mention| directory.records.nodes(mention)).filter(move |node| {
        by_identity(directory, node).map_or_else(|| by_addresses(directory, node), |found| found.hosts).contains(&host)
    })
}

/// The first three steps.
pub(super) fn by_identity<'a>(directory: &Directory<'a>, node: &Node) -> Option<Found<'a>> {
    Found::at(Step::NodeRef, by_node_ref(directory, node))
        .or_else(|| Found::at(Step::ProviderId, free(directory, node, Mention::Provider(node.provider_id.as_deref()?))))
        .or_else(|| Found::at(Step::Name, by_name(directory, node)))
}

fn by_node_ref<'a>(directory: &Directory<'a>, node: &Node) -> Vec<Host<'a>> {
    let mut hosts = directory.hosts(Mention::NodeRef(node.name.as_str()));
    hosts.retain(|host| host.node() == Some(&node.name) && !host.is_foreign_to(node));
    prefer(&mut hosts, |host| !host.machine.is_deleting);
    prefer(&mut hosts, |host| node.provider_id.is_some() && host.provider_id() == node.provider_id.as_deref());
    hosts
}

fn by_name<'a>(directory: &Directory<'a>, node: &Node) -> Vec<Host<'a>> {
    let own = node.name.as_str();
    // A name that is an IP has no short form.
    if own.parse::<DnsName>().is_err() {
        return Vec::new();
    }
    let is_alike = |name: &str| {
        let one_is_short = domain(own).is_none() || domain(name).is_none();
        name == own || label(name) == label(own) && (one_is_short || directory.config.knows_domain_of(own))
    };
    let mut hosts = free(directory, node, Mention::Label(label(own)));
    hosts.retain(|host| host.aliases().any(is_alike));
    prefer(&mut hosts, |host| host.aliases().any(|name| name == own));
    hosts
}

fn by_addresses<'a>(directory: &Directory<'a>, node: &Node) -> Vec<Host<'a>> {
    let Some(first) = node.ips().next() else { return Vec::new() };
    let mut hosts = free(directory, node, Mention::Address(&first.into()));
    hosts.retain(|host| node.ips().all(|ip| host.lists(&ip.into())));
    hosts
}

fn free<'a>(directory: &Directory<'a>, node: &Node, mention: Mention<'_>) -> Vec<Host<'a>> {
    let mut hosts = directory.hosts(mention);
    hosts.retain(|host| host.is_free() && !host.is_foreign_to(node));
    hosts
}
