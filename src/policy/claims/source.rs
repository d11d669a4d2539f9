//! What gives a node an address, and how strong a claim that makes.

use std::net::IpAddr;

use super::matched_node::{MatchedNode, is_gone};
use crate::policy::{
    cluster::{IndexKey, Phase},
    matching::{self, Host, Step},
    model::{Address, Node, Position, PrimaryIps, short_name},
};

/// What gives a node an address.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::Display)]
pub enum Source {
    /// The Machine lists it.
    #[strum(to_string = "listed on the Machine")]
    Machine,
    /// The Machine lists it with a domain.
    #[strum(to_string = "the short form of a name on the Machine")]
    ShortForm,
    /// The Node is called so.
    #[strum(to_string = "the node's own name")]
    OwnName,
    /// `domains` allows it.
    #[strum(to_string = "a short name of the node under one of domains")]
    Domain,
    /// `extraAddresses` allows it.
    #[strum(to_string = "granted by extraAddresses")]
    Grant,
    /// `extraAddresses` allows it, whoever else has it.
    #[strum(to_string = "granted by extraAddresses as shared")]
    SharedGrant,
    /// A name pattern in `extraAddresses` allows it.
    #[strum(to_string = "stored on the Node, and fits a pattern in extraAddresses")]
    Pattern,
    /// OpenShift's network plugin assigned it.
    #[strum(to_string = "an egress IP assigned to the node")]
    EgressIp,
    /// One of `trustedWriters` wrote it.
    #[strum(to_string = "written by one of trustedWriters")]
    TrustedWriter,
    /// `nodesWithoutMachine.approveIn` allows it.
    #[strum(to_string = "stored on the Node, and in nodesWithoutMachine.approveIn")]
    ApproveIn,
    /// The renewal rule allows it.
    #[strum(to_string = "already served by the kubelet")]
    Renewal,
    /// The Node is called so, under a domain that nothing confirms. That earns no certificate.
    #[strum(to_string = "the node's own name")]
    UnconfirmedName,
    /// OpenShift moves it between hosts. That earns no certificate.
    #[strum(to_string = "one of the cluster's VIPs")]
    Vip,
    /// The Machine says nothing about this IP family. That earns no certificate.
    #[strum(to_string = "unchecked, because the Machine lists no IP of its family")]
    UnlistedFamily,
    /// Nothing does.
    #[strum(to_string = "unchecked, because the node has no Machine")]
    None,
}

/// How strong a host's claim to an address is. The weakest comes first.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Claim {
    /// The Node stores it against its own Machine or label, and nothing permits that.
    None,
    /// The Node stores it, and a range permits that, or nothing says what the node should have.
    Claimed,
    /// An independent source has it, but the Node does not store it.
    Listed,
    /// The Node stores it, and an independent source agrees.
    Confirmed,
}

impl Claim {
    /// The claim of a host whose Machine lists an address. A joining host is about to store the address.
    pub(super) fn listed(is_joining: bool) -> Self {
        if is_joining {
            Self::Confirmed
        } else {
            Self::Listed
        }
    }
}

impl Source {
    pub(crate) fn earns_a_certificate(self) -> bool {
        !matches!(
            self,
            Self::UnconfirmedName | Self::Vip | Self::UnlistedFamily | Self::None
        )
    }
}

/// The first source that gives `node` the address. `is_stored` is also true for an address that is being written.
pub fn source_of(node: &MatchedNode<'_>, address: &Address, is_stored: bool) -> Source {
    // Whoever writes a joining host's IP matches its Machine by addresses, so that match confirms no other name.
    let is_foreign_name = address.name().is_some() && !address.is_name_of(node.name);
    if node.listed.contains(address)
        && !(is_foreign_name && node.candidates.step == Some(Step::Addresses))
    {
        return Source::Machine;
    }
    let by_name = || {
        address
            .name()
            .map_or(Source::None, |name| source_by_name(node, name))
    };
    // A Node that contradicts its Machine gains nothing beyond it.
    if node.candidates.has_provider_conflict {
        return by_name();
    }
    let grant = node.grants.of(address);
    match address {
        _ if grant.is_shared => Source::SharedGrant,
        Address::Ip(ip) if node.view.facts().egress_ips.get(ip) == Some(node.name) => {
            Source::EgressIp
        }
        _ if node.trusted.contains(address) => Source::TrustedWriter,
        // The cluster's VIPs lie in the nodes' subnet, but a range that covers that subnet does not mean them.
        Address::Ip(ip) if node.is_vip(*ip) && !grant.is_exact => Source::Vip,
        _ if grant.is_granted => Source::Grant,
        Address::Ip(ip) if is_stored && node.is_in_approve_in(*ip) => Source::ApproveIn,
        Address::Ip(ip) if node.host.is_some_and(|host| !lists_family_of(host, *ip)) => {
            Source::UnlistedFamily
        }
        Address::Ip(_) => Source::None,
        Address::Name(name) => match by_name() {
            source if !source.earns_a_certificate() && is_stored && fits_a_pattern(node, name) => {
                Source::Pattern
            }
            source => source,
        },
    }
}

/// The one ranking that both gates use.
pub fn claim_to(node: &MatchedNode<'_>, address: &Address, is_stored: bool) -> Claim {
    let is_own_name = address.is_name_of(node.name);
    let source = source_of(node, address, is_stored);
    if !is_own_name && is_copied(node, address, source) || is_misplaced(node, address, source) {
        return Claim::None;
    }
    let is_independent = match source {
        Source::Machine
        | Source::ShortForm
        | Source::EgressIp
        | Source::TrustedWriter
        | Source::SharedGrant => true,
        Source::Grant => node.grants.of(address).is_exact,
        Source::OwnName | Source::Domain => machine_has_its_short_name(node),
        _ => false,
    };
    let is_held = is_stored || is_own_name;
    // Whether anything besides the node itself says what its addresses are.
    let is_described = node.host.is_some()
        || node.node.digest.is_some() && !node.config.trusted_writers.is_empty();
    if is_held && is_independent {
        Claim::Confirmed
    } else if is_held && (source != Source::None || !is_described) {
        Claim::Claimed
    } else if is_independent && !(source == Source::Machine && has_moved_on(node, address)) {
        Claim::Listed
    } else {
        Claim::None
    }
}

/// Whether the node has the address only by the providerID of an older Node.
fn is_copied(node: &MatchedNode<'_>, address: &Address, source: Source) -> bool {
    node.original.is_some_and(|original| match source {
        Source::Machine | Source::ShortForm => node.candidates.step == Some(Step::ProviderId),
        Source::TrustedWriter => true,
        _ => {
            address.ip().is_none()
                || PrimaryIps::of(&original.addresses)
                    .position(address)
                    .is_primary()
        }
    })
}

/// Whether it is the Node's primary IP against its Machine, and granted only as a secondary IP.
fn is_misplaced(node: &MatchedNode<'_>, address: &Address, source: Source) -> bool {
    source == Source::Grant
        && node.host.is_some()
        && node.primary_ips.position(address) == Position::First
        && node.grants.of(address).is_secondary
}

/// Whether the Ready Node has a permitted primary IP that its Machine does not list, so that the Machine is stale.
fn has_moved_on(node: &MatchedNode<'_>, listed: &Address) -> bool {
    let Some(primary) = listed.ip().and_then(|ip| node.primary_ips.in_family_of(ip)) else {
        return false;
    };
    let primary = &primary.into();
    let source = source_of(node, primary, true);
    let is_permitted = source.earns_a_certificate() && !is_misplaced(node, primary, source);
    node.node.is_ready && source != Source::Machine && is_permitted
}

fn lists_family_of(host: Host<'_>, ip: IpAddr) -> bool {
    host.machine
        .usable_ips()
        .any(|listed| listed.is_ipv4() == ip.is_ipv4())
}

/// A pattern says what names look like, and not whose they are. So it leaves out another Node's name under any domain.
fn fits_a_pattern(node: &MatchedNode<'_>, name: &str) -> bool {
    node.grants.has_pattern_for(name)
        && node
            .view
            .node(short_name(name))
            .is_none_or(|other| other.name == *node.name)
}

fn machine_has_its_short_name(node: &MatchedNode<'_>) -> bool {
    let mut names = node.candidates.single().into_iter().flat_map(Host::aliases);
    names.any(|name| short_name(name) == short_name(node.name))
}

/// The source of a name that follows from the node's own, or from its Machine's.
fn source_by_name(node: &MatchedNode<'_>, name: &str) -> Source {
    let own = node.name.as_str();
    let short = short_name(name);
    // A node picks its name, so it could pick any site's.
    let is_own_name_confirmed =
        node.config.is_short_or_in_domains(own) || machine_has_its_short_name(node);
    if name == own {
        return if is_own_name_confirmed {
            Source::OwnName
        } else {
            Source::UnconfirmedName
        };
    }
    let is_ours = short == short_name(own);
    let is_listed = (is_ours || node.candidates.step != Some(Step::Addresses))
        && node
            .candidates
            .single()
            .is_some_and(|host| host.lists_short_name(short));
    let source = if name == short && is_listed {
        Source::ShortForm
    } else if node.config.knows_domain_of(name) && (is_listed || is_ours && is_own_name_confirmed) {
        Source::Domain
    } else {
        return Source::None;
    };
    if own != short && is_short_name_of_another(node, short) {
        Source::None
    } else {
        source
    }
}

fn is_short_name_of_another(node: &MatchedNode<'_>, short: &str) -> bool {
    let view = node.view;
    let key = |phase: Phase| IndexKey::ShortName(short, phase);
    let is_other_host = |host: &Host<'_>| Some(*host) != node.candidates.single();
    // A renamed host leaves a dead Node behind, which is no other host.
    let is_other_node = |other: &&Node| {
        other.name != *node.name
            && (!is_gone(view, other, node.node)
                || matching::find(view, other).hosts.iter().any(is_other_host))
    };
    matching::hosts(view, Phase::BOTH.map(key)).may_have(|host| {
        is_other_host(host) && host.node() != Some(node.name) && host.lists_short_name(short)
    }) || view.all_nodes(key).may_have(is_other_node)
}
