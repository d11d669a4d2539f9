//! Checks the SANs of a serving certificate.

use std::{collections::BTreeSet, net::IpAddr};

use itertools::Itertools;

use super::evidence::{DnsAnswers, Need};
use crate::policy::{
    claims::{MatchedNode, Source, source_of},
    cluster::View,
    model::{Address, Entry, Gate, Node, NodeName, Position, Reason, domain},
    rules::{forbidden, machine, ownership::Contest},
    verdict::{Verdict, Violation},
};

impl View<'_> {
    /// The verdict on a serving CSR, short of DNS and the renewal rule.
    pub fn serving(&self, name: &NodeName, sans: &[Entry]) -> Verdict {
        serving(self, name, sans, None).0
    }
}

/// The node must own every SAN.
pub fn serving(
    view: &View<'_>,
    name: &NodeName,
    sans: &[Entry],
    dns: Option<&DnsAnswers>,
) -> (Verdict, Option<Need>) {
    let unregistered = Node::named(name.clone());
    let node = MatchedNode::strict(view, view.node(name).unwrap_or(&unregistered));
    let mut verdict = Verdict::on(&node, Gate::Serving);
    for san in sans {
        match check(&node, san) {
            Ok(source) => verdict.accepted.push((san.clone(), source)),
            Err(violation) => verdict.violations.push(violation.of_entry(san)),
        }
    }
    if let Some(violation) =
        machine::provider_conflict(&node).or_else(|| missing_machine(&node, &verdict))
    {
        verdict.violations.insert(0, violation);
    } else if is_self_reported(&node, &verdict) {
        let settings = &view.config.nodes_without_machine;
        if !settings.name_regex.allows(name) {
            let problem = format!("the name {name} does not match nodesWithoutMachine.nameRegex");
            verdict.violations.insert(
                0,
                Violation::new(Reason::NameNotAllowed, problem, "rename the host"),
            );
        }
        if settings.resolve && verdict.is_clean() {
            match dns {
                Some(answers) => check_dns(&mut verdict, answers),
                None => return (verdict, Some(names_to_resolve(sans))),
            }
        }
    }
    (verdict, None)
}

/// [`Source::None`] for a SAN of a node with no Machine that nothing gives it, but that breaks no other rule.
pub(super) fn check(node: &MatchedNode<'_>, san: &Entry) -> Result<Source, Violation> {
    let address = forbidden::check(node, Gate::Serving, san)?;
    let is_stored = node.stored.contains(address);
    let mut source = source_of(node, address, is_stored);
    if !source.earns_a_certificate() {
        source = Source::None;
    }
    let mut position = node.primary_ips.position(address);
    // Until the Node has an IP, the Machine's first stands in for its primary IP.
    let listed_first = node.host.and_then(|host| host.first_ip());
    if node.primary_ips.first.is_none() && listed_first.is_some() && listed_first == address.ip() {
        position = Position::FirstOfFamily;
    }
    let contest = Contest::new(node, address, position);
    let allowed = address
        .ip()
        .map_or(Ok(()), |ip| forbidden::in_certificate(node, ip, is_stored));
    if source == Source::None && (node.host.is_some() || node.candidates.has_provider_conflict) {
        let mut violation = contest.not_its_own();
        if let Err(forbidden) = allowed {
            violation.is_renewable = false;
            violation.is_unsafe = true;
            violation.config_change = forbidden.config_change.and(violation.config_change);
        }
        return Err(violation);
    }
    allowed?;
    contest.at_approver(is_stored)?;
    Ok(source)
}

/// A trusted writer stands in for a Machine. So does `approveIn`, for a node with an IP of its own there.
fn missing_machine(node: &MatchedNode<'_>, verdict: &Verdict) -> Option<Violation> {
    if node.host.is_some() {
        return None;
    }
    let unchecked: Vec<_> = verdict.unchecked().collect();
    let is_approved_ip = |entry: &Entry| {
        // A node whose IP there is refused is told that, and not to get a Machine.
        let mut refused = verdict.violations.iter().map(Violation::address);
        entry.ip().is_some_and(|ip| node.is_in_approve_in(ip))
            && (refused.contains(&entry.address())
                || check(node, entry).is_ok_and(Source::earns_a_certificate))
    };
    let has_stand_in = node.candidates.single().is_some()
        || !node.trusted.is_empty()
        || node.node.addresses.iter().any(is_approved_ip);
    if unchecked.is_empty() && has_stand_in {
        return None;
    }
    Some(machine::missing(node, Gate::Serving, &unchecked))
}

/// Whether `approveIn` or `domains` is what lets a node with no Machine through.
fn is_self_reported(node: &MatchedNode<'_>, verdict: &Verdict) -> bool {
    let has_machine = node.candidates.single().is_some();
    !has_machine && node.trusted.is_empty()
        || verdict.accepted.iter().any(|(_, source)| match source {
            Source::ApproveIn => true,
            Source::Domain => !has_machine,
            Source::OwnName => !has_machine && domain(node.name).is_some(),
            _ => false,
        })
}

fn names_to_resolve(sans: &[Entry]) -> Need {
    let names = sans.iter().filter_map(|san| match san.address()? {
        Address::Name(name) => Some(name.clone()),
        Address::Ip(_) => None,
    });
    Need::Dns(names.sorted().dedup().collect())
}

/// Each name must resolve, and each IP must be among the answers.
fn check_dns(verdict: &mut Verdict, answers: &DnsAnswers) {
    let resolved: BTreeSet<_> = answers
        .values()
        .flatten()
        .map(IpAddr::to_canonical)
        .collect();
    verdict.accepted.retain(|(san, source)| {
        let (problem, fix) = match san.address() {
            _ if *source == Source::TrustedWriter => return true,
            Some(Address::Ip(ip)) if !resolved.contains(ip) => (
                "is not what the CSR's names resolve to",
                "correct the DNS record or the kubelet's --node-ip",
            ),
            Some(Address::Name(name)) if answers.get(name).is_none_or(Vec::is_empty) => {
                ("does not resolve", "add a DNS record for it")
            }
            _ => return true,
        };
        verdict
            .violations
            .push(Violation::new(Reason::NotInDNS, problem, fix).of_entry(san));
        false
    });
}
