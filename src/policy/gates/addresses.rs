//! Checks a Node's list of addresses.

use std::{collections::HashSet, net::IpAddr};

use super::{label, write::Write};
use crate::policy::{
    claims::{Claim, MatchedNode, Source, claim_to, source_of},
    cluster::{IndexKey, View},
    matching::{self, Step},
    model::{Address, Entry, Gate, Networks, Node, Position, PrimaryIps, Reason, is_usable},
    rules::{
        forbidden, machine,
        order::{self, Order},
        ownership::{Change, Contest},
    },
    verdict::{Verdict, Violation},
};

impl View<'_> {
    /// Everything that is wrong with a stored Node.
    pub fn audit(&self, stored: &Node) -> Verdict {
        let node = MatchedNode::lenient(self, stored);
        let entries = &stored.addresses;
        if self.config.exempts_node(node.name) {
            return Verdict::on(&node, Gate::Webhook);
        }
        let mut verdict = ListCheck::new(&node, None, entries).run();
        // A stored Node does not show what it had before. One that is Ready and lists only names is past waiting.
        if stored.is_ready
            && !entries.is_empty()
            && entries.iter().all(|entry| !entry.kind.is_for_ips())
        {
            verdict.violations.push(no_address(&node));
        }
        verdict
    }

    /// The networks on which the node's first InternalIP belongs. Empty if nothing says.
    pub fn primary_network(&self, node: &Node) -> Networks {
        order::primary_network(&MatchedNode::lenient(self, node), &[], &node.provided_ips)
    }
}

/// The node of a write, with what this write confirms.
pub fn written_node<'a>(view: &'a View<'a>, write: Write<'a>) -> MatchedNode<'a> {
    let mut node = match write.stored {
        Some(stored) => MatchedNode::lenient(view, stored),
        None => MatchedNode::strict(view, write.incoming),
    };
    if let Some(confirmed) = label::confirmed_by_write(view.config, write) {
        node.trusted = confirmed;
    }
    node
}

/// Only the violations that a write would add. A denied status write also loses the node's conditions.
pub fn new_violations(view: &View<'_>, write: Write<'_>) -> Verdict {
    let node = written_node(view, write);
    let incoming = ListCheck::new(&node, Some(write), &write.incoming.addresses);
    let mut verdict = incoming.run();
    if write.stored.is_none() || verdict.is_clean() {
        return verdict;
    }
    let stored = ListCheck::new(&node, Some(write), &node.node.addresses);
    let key = |violation: &Violation| {
        (
            violation.reason,
            violation.entry.clone().map(|entry| entry.value),
        )
    };
    let old: HashSet<_> = stored
        .run()
        .violations
        .iter()
        .chain(&stored.misplaced())
        .map(key)
        .collect();
    let stored_values: HashSet<_> = stored.entries.iter().map(|entry| &entry.value).collect();
    let gains_an_address = incoming
        .entries
        .iter()
        .any(|entry| !stored_values.contains(&entry.value) && !entry.is_name_of(node.name));
    let is_old = |violation: &Violation| {
        old.contains(&key(violation)) && (violation.entry.is_some() || !gains_an_address)
    };
    let tolerated: Vec<_> = verdict
        .violations
        .extract_if(.., |violation| is_old(violation))
        .collect();
    // An address that is only tolerated must not become the primary IP.
    for moved in incoming.misplaced() {
        let is_tolerated = tolerated
            .iter()
            .any(|old| old.entry == moved.entry && !view.config.warn_only.contains(&old.reason));
        if is_tolerated && !is_old(&moved) {
            verdict.violations.push(moved);
        }
    }
    verdict
}

/// The check of one list for one node.
pub struct ListCheck<'a> {
    node: &'a MatchedNode<'a>,
    /// `None` in an audit.
    write: Option<Write<'a>>,
    entries: &'a [Entry],
    /// What the Node has now. Empty on a CREATE.
    stored: &'a [Entry],
    /// The kubelet's `--node-ip`.
    provided_ips: &'a [IpAddr],
    /// Whether the list lacks a primary IP that the Node has now.
    gives_up_primary_ip: bool,
}

impl<'a> ListCheck<'a> {
    pub fn new(node: &'a MatchedNode<'a>, write: Option<Write<'a>>, entries: &'a [Entry]) -> Self {
        let is_create = write.is_some_and(|write| write.stored.is_none());
        let is_given_up = |old: &Entry| entries.iter().all(|entry| entry.typed_ip() != old.ip());
        Self {
            node,
            write,
            entries,
            stored: if is_create { &[] } else { &node.node.addresses },
            provided_ips: &write.map_or(node.node, |write| write.incoming).provided_ips,
            gives_up_primary_ip: node.primary_ips.entries().any(is_given_up),
        }
    }

    /// All violations, with at most one for an entry.
    pub fn run(&self) -> Verdict {
        let node = self.node;
        let mut verdict = Verdict::on(node, Gate::Webhook);
        if let Some(violation) = forbidden::too_many(self.entries) {
            verdict.violations.push(violation);
            return verdict;
        }
        let mut misplaced = self.misplaced();
        if let Some(outside) = order::outside_primary_network(node, self.entries) {
            match self.write {
                // A Node that is outside already keeps reporting.
                Some(_) if PrimaryIps::of(self.stored).first.is_some() => {}
                // The cloud controller has lifted its taint by now, and a Node with no IP at all is worse.
                Some(write)
                    if write.stored.is_some() && !write.user.starts_with("system:node:") =>
                {
                    verdict.warnings.push(outside)
                }
                _ => misplaced.push(outside),
            }
        }
        let primary_ips = PrimaryIps::of(self.entries);
        let mut follows_listed_ip = false;
        for entry in self.entries {
            let mut warning = None;
            let checked = forbidden::check(node, Gate::Webhook, entry).and_then(|address| {
                self.check(
                    address,
                    primary_ips.position(address),
                    follows_listed_ip,
                    &mut warning,
                )
            });
            verdict
                .warnings
                .extend(warning.map(|warning| warning.of_entry(entry)));
            match checked {
                Err(violation) => verdict.violations.push(violation.of_entry(entry)),
                Ok(source) => {
                    follows_listed_ip |= entry.internal_ip().is_some() && source == Source::Machine;
                    match misplaced
                        .iter()
                        .find(|violation| violation.entry.as_ref() == Some(entry))
                    {
                        Some(violation) => verdict.violations.push(violation.clone()),
                        None => verdict.accepted.push((entry.clone(), source)),
                    }
                }
            }
        }
        let violations = &mut verdict.violations;
        // A providerID conflict comes first: it is the likelier cause of `Taken`, and no grant would help.
        if violations
            .iter()
            .any(|violation| violation.reason == Reason::Taken)
        {
            violations.splice(..0, machine::provider_conflict(node));
        }
        if !node.config.nodes_without_machine.admit && !self.has_machine() {
            violations.push(machine::missing(node, Gate::Webhook, &[]));
        }
        if !self.has_usable_ip(self.entries) && self.has_usable_ip(self.stored) {
            violations.push(no_address(node));
        }
        verdict
    }

    pub fn primary_network(&self) -> Networks {
        order::primary_network(self.node, self.entries, self.provided_ips)
    }

    /// What gives the node the address. `follows_listed_ip` is whether an InternalIP that the Machine lists comes before it.
    fn check(
        &self,
        address: &Address,
        position: Position,
        follows_listed_ip: bool,
        warning: &mut Option<Violation>,
    ) -> Result<Source, Violation> {
        let node = self.node;
        let ip = address.ip();
        let mut source = source_of(node, address, true);
        let is_against_machine = match source {
            Source::None if node.candidates.has_provider_conflict => node
                .candidates
                .hosts
                .iter()
                .all(|host| !host.addresses().contains(address)),
            // A match by addresses alone says nothing about names.
            Source::None => {
                node.host.is_some()
                    && (ip.is_some() || node.candidates.step != Some(Step::Addresses))
            }
            Source::UnlistedFamily => {
                !follows_listed_ip && !ip.is_some_and(|ip| self.provided_ips.contains(&ip))
            }
            _ => false,
        };
        let change = self.change(address, position);
        // No rival takes away a secondary address that the Node has a claim to, nor the node's own name.
        let is_kept = change == Change::Keeps
            && position == Position::Secondary
            && !is_against_machine
            && claim_to(node, address, true) > Claim::None;
        // OpenShift's VIPs move between hosts faster than Machines follow, so any Node may store one.
        let is_vip = ip.is_some_and(|ip| node.is_vip(ip));
        if !is_kept && !is_vip && !address.is_name_of(node.name) {
            let contest = Contest::new(node, address, position);
            if is_against_machine {
                return Err(contest.not_its_own());
            }
            *warning = contest.at_webhook(change)?;
        }
        if let Some(ip) = ip {
            forbidden::network(node.config, ip)?;
        }
        if source == Source::None && node.listed.contains(address) {
            source = Source::Machine;
        }
        Ok(source)
    }

    fn change(&self, address: &Address, position: Position) -> Change {
        if self.write.is_none_or(|write| write.stored.is_none()) {
            Change::Adds
        } else if self.node.stored.contains(address)
            && self.node.primary_ips.position(address) == position
        {
            Change::Keeps
        } else if self.gives_up_primary_ip {
            Change::Moves
        } else {
            Change::Adds
        }
    }

    fn misplaced(&self) -> Vec<Violation> {
        let is_allowed = |ip: IpAddr| {
            let address = &ip.into();
            let position = self
                .node
                .primary_ips
                .position(address)
                .max(Position::FirstOfFamily);
            forbidden::reserved_ip(self.node, ip).is_ok()
                && self.check(address, position, true, &mut None).is_ok()
        };
        let order = Order {
            node: self.node,
            entries: self.entries,
            stored: self.stored,
            provided_ips: self.provided_ips,
            primary: self.primary_network(),
            is_allowed: &is_allowed,
        };
        order.check()
    }

    /// Under Metal3 a Machine gets its addresses only after its Node exists, and nothing links the two before that.
    fn has_machine(&self) -> bool {
        let node = self.node;
        node.host.is_some()
            || node.pool().is_some()
            || matching::hosts(node.view, [IndexKey::AwaitsAddresses]).may_have(|host| {
                host.is_unbound() && !host.has_ips() && !host.has_other_provider_than(node.node)
            })
    }

    fn has_usable_ip(&self, entries: &[Entry]) -> bool {
        let mut ips = entries.iter().filter_map(Entry::typed_ip);
        ips.any(|ip| is_usable(ip) && forbidden::reserved_ip(self.node, ip).is_ok())
    }
}

fn no_address(node: &MatchedNode<'_>) -> Violation {
    let problem = format!(
        "the list leaves {} with no usable InternalIP or ExternalIP",
        node.name
    );
    Violation::new(
        Reason::NoAddress,
        problem,
        "check the cloud controller, or set the kubelet's --node-ip",
    )
}
