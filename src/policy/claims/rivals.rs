//! Finds the other hosts that have a claim to an address.

use std::cmp::Reverse;

use super::{
    matched_node::{MatchedNode, is_gone},
    source::{Claim, claim_to},
};
use crate::policy::{
    cluster::{IndexKey, Phase},
    matching::{self, Host},
    model::{Address, MachineId, NodeName, Position},
};

/// Another host, by the object that an operator would look at.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder<'a> {
    /// The Node stores the address, or has it as its name or its egress IP.
    Node(&'a NodeName),
    /// Only the Machine lists it.
    Machine(&'a MachineId),
    /// Too many to look at.
    Many,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HostState {
    /// Its Node is Ready or starting, or its Machine is new and not bound yet.
    Up,
    /// It may be rebooting.
    Down,
    Gone,
}

/// Another host's claim to an address.
pub struct Rival<'a> {
    pub holder: Holder<'a>,
    pub claim: Claim,
    pub state: HostState,
    /// Until a host has a Node with an IP, any IP of its Machine may become its primary IP.
    pub position: Position,
    /// Whether its Node stores the address.
    pub is_stored: bool,
    /// Whether a grant to it covers the address.
    pub is_granted: bool,
}

/// Every other host that has `address`, with or without a claim to it. The one to name in a message comes first.
pub fn rivals<'a>(node: &MatchedNode<'a>, address: &Address) -> Vec<Rival<'a>> {
    let view = node.view;
    let keys = Phase::BOTH.map(|phase| IndexKey::of(address, phase));
    let hosts = matching::hosts(view, keys);
    let has_many_hosts = hosts.has_many;
    let [ready, not_ready] = keys.map(|key| view.nodes(key));
    let mut others = [ready.items, not_ready.items].concat();
    let mut position_among_many = Position::Secondary;
    match address {
        Address::Name(name) => others.extend(view.node(name)),
        Address::Ip(ip) => {
            others.extend(
                view.facts()
                    .egress_ips
                    .get(ip)
                    .and_then(|name| view.node(name)),
            );
            // Among many Nodes, those that are reached at the IP must still be seen.
            if ready.has_many || not_ready.has_many {
                let [ready, not_ready] =
                    Phase::BOTH.map(|phase| view.nodes(IndexKey::PrimaryIp(*ip, phase)));
                if ready.has_many {
                    position_among_many = Position::First;
                }
                others.extend(ready.and(not_ready).items);
            }
        }
    }

    let mut rivals = Vec::new();
    for host in hosts
        .filter(|host| !node.candidates.hosts.contains(host))
        .items
    {
        let mut its_nodes = node.nodes_of_rival(host);
        let has_node = !its_nodes.is_empty();
        its_nodes.retain(|other| node.match_rival(other).candidates.single() == Some(host));
        if its_nodes.is_empty() {
            rivals.extend(machine_as_rival(node, host, address, has_node));
        }
        others.extend(its_nodes);
    }
    if has_many_hosts || ready.has_many {
        rivals.push(Rival {
            holder: Holder::Many,
            claim: Claim::listed(ready.has_many),
            state: HostState::Up,
            position: position_among_many,
            is_stored: ready.has_many,
            is_granted: false,
        });
    }
    for other in matching::all_but(node.name, others) {
        rivals.push(node_as_rival(node, &node.match_rival(other), address));
    }
    rivals.sort_by_key(|rival| (rival.state == HostState::Gone, Reverse(rival.claim)));
    rivals
}

fn node_as_rival<'a>(
    node: &MatchedNode<'a>,
    other: &MatchedNode<'a>,
    address: &Address,
) -> Rival<'a> {
    let machine = other.candidates.single();
    let state = if other.node.is_ready || machine.is_some_and(Host::is_joining) {
        HostState::Up
    // A trusted writer that gives the requester the IP has taken it from a host that is down.
    } else if node.trusted.contains(address)
        || machine.is_some_and(Host::is_deleting)
        || is_gone(node.view, other.node, node.node)
    {
        HostState::Gone
    } else if other.node.is_starting {
        HostState::Up
    } else {
        HostState::Down
    };
    let is_stored = other.stored.contains(address);
    let is_only_listed =
        other.listed.contains(address) && !is_stored && !address.is_name_of(other.name);
    let mut rival = Rival {
        holder: match machine {
            Some(host) if is_only_listed => Holder::Machine(host.id()),
            _ => Holder::Node(other.name),
        },
        claim: claim_to(other, address, is_stored),
        state,
        position: other.primary_ips.position(address),
        is_stored,
        is_granted: other.grants.of(address).is_granted,
    };
    if rival.claim == Claim::Listed {
        let mut is_joining = machine.is_some_and(Host::is_unbound);
        if let Some(ip) = address.ip()
            && other.primary_ips.first.is_none()
        {
            rival.position = Position::FirstOfFamily;
            // A bound Machine may be stale. It keeps only its first IP, and only from a node with another primary IP.
            is_joining |= state != HostState::Gone
                && machine.and_then(Host::first_ip) == Some(ip)
                && node
                    .primary_ips
                    .in_family_of(ip)
                    .is_some_and(|own| own != ip);
        }
        rival.claim = Claim::listed(is_joining);
    }
    rival
}

/// `has_node` is whether a Node matches it among other Machines.
fn machine_as_rival<'a>(
    node: &MatchedNode<'_>,
    host: Host<'a>,
    address: &Address,
    has_node: bool,
) -> Option<Rival<'a>> {
    // The Machine that this node had before it was rebuilt.
    let is_former_self = host.node() == Some(node.name);
    if is_former_self && address.is_name_of(node.name) {
        return None;
    }
    let state = if host.is_joining() {
        HostState::Up
    } else if is_former_self || host.is_deleting() || !host.is_new() {
        HostState::Gone
    } else {
        HostState::Down
    };
    let has_begun_to_join =
        host.is_joining() && (has_node || !matching::identities_of(host).is_empty());
    Some(Rival {
        holder: Holder::Machine(host.id()),
        claim: Claim::listed(has_begun_to_join),
        state,
        position: Position::FirstOfFamily,
        is_stored: false,
        is_granted: true,
    })
}
