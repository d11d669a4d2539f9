//! `Taken`: somebody else has the address.

use super::{Cause, Claim, Finding, Widening, Words};
use crate::policy::{
    cluster::Mention,
    hosts::{self, Host, Subject},
    model::{Address, Gate, MachineId, Node, NodeName},
    witnesses::Voucher,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Machine(MachineId),
    NodeName(NodeName),
    Node(NodeName),
    Egress(NodeName),
}

pub fn test(subject: &Subject<'_>, claim: &Claim<'_>) -> Option<Cause> {
    match claim.voucher {
        Voucher::Machine | Voucher::SharedGrant | Voucher::Vip => None,
        Voucher::EgressIp if subject.gate == Gate::Webhook => None,
        _ => holder(subject, claim).map(Cause::Taken),
    }
}

fn holder(subject: &Subject<'_>, claim: &Claim<'_>) -> Option<Holder> {
    let (directory, me, address) = (subject.directory, &subject.node.name, claim.address);
    let egress_node = address.ip().and_then(|ip| subject.facts.egress_ips.get(&ip));
    // Hosts get renamed and IPs reused, and with no Machine to go by, a dead host must not keep a new one out.
    let only_live = subject.gate == Gate::Webhook && subject.host.is_none();

    let is_rival = |host: &Host<'_>| {
        // Its name is also on the Machine that it had before it was rebuilt, and in other clusters.
        let is_elsewhere = || subject.found.single().is_some_and(|own| own.is_in_another_cluster_than(*host));
        let is_namesake = address.is_name_of(me) && (host.node() == Some(me) || is_elsewhere());
        let is_live = || hosts::claimants(directory, *host).any(|node| node.is_ready && node.name != *me);
        host.lists(address) && !subject.found.hosts.contains(host) && !is_namesake && (!only_live || is_live())
    };
    if let Some(host) = directory.hosts(Mention::Address(address)).into_iter().find(is_rival) {
        return Some(Holder::Machine(host.id().clone()));
    }
    // What another Node merely claims counts for less than a node's own name or an assignment.
    if address.is_name_of(me) || egress_node == Some(me) {
        return None;
    }
    let namesake = address.name().and_then(|name| directory.records.node(name)).filter(|it| it.is_ready || !only_live);
    let holder = || ready_holders(subject, address).find(|node| hosts::find(directory, node).informative().is_none());
    // A grant or `approveIn` does not say whose an IP is. The webhook lets it move, and a certificate waits for that.
    let heeds_grantees = subject.gate == Gate::Serving && (claim.voucher == Voucher::Grant || subject.host.is_none());
    let grantee = || heeds_grantees.then(|| grantee(subject, address)).flatten();
    (namesake.map(|node| Holder::NodeName(node.name.clone())))
        .or_else(|| holder().or_else(grantee).map(|node| Holder::Node(node.name.clone())))
        .or_else(|| egress_node.filter(|_| !only_live).cloned().map(Holder::Egress))
}

/// Another Ready Node that stores the address, and is granted it.
pub fn grantee<'a>(subject: &Subject<'a>, address: &Address) -> Option<&'a Node> {
    ready_holders(subject, address).find(|node| subject.config.grants(&node.name, address).next().is_some())
}

fn ready_holders<'a>(subject: &Subject<'a>, address: &Address) -> impl Iterator<Item = &'a Node> {
    let holders = subject.directory.records.nodes(Mention::Address(address));
    holders.into_iter().filter(|node| node.is_ready && node.name != subject.node.name)
}

pub(super) fn words(finding: Finding<'_>, holder: &Holder) -> Words {
    let problem = match holder {
        Holder::Machine(machine) => format!("belongs to Machine {machine}"),
        Holder::NodeName(_) => "is another Node's name".into(),
        Holder::Node(other) => format!("is held by Node {other}"),
        Holder::Egress(other) => format!("is an egress IP of Node {other}"),
    };
    Words::new(problem, "drop it, or grant it in extraAddresses as shared")
        .or(finding.address().cloned().map(Widening::SharedGrant))
}
