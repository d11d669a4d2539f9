//! Judges a Node's list of addresses, and a write that changes it.

use std::collections::HashSet;

use super::{Cause, Entry, Gate, MAX_ADDRESSES, Node, Verdict, View, Violation, Voucher, ownership::Claimant};

/// A CREATE of a Node, or an UPDATE of its status.
#[derive(Clone, Copy)]
pub struct Write<'n> {
    /// Who sends it.
    pub user: &'n str,
    /// `None` for a CREATE.
    pub stored: Option<&'n Node>,
    /// What would be stored.
    pub incoming: &'n Node,
}

/// The verdict on a write.
#[derive(Debug, PartialEq)]
pub struct Admission {
    /// Holds only the violations that the write would add.
    pub verdict: Verdict,
    /// Those that the stored list already has.
    pub tolerated: Vec<Violation>,
}

impl<'n> Write<'n> {
    /// False for a heartbeat.
    pub fn changes_addresses(&self) -> bool {
        self.stored.is_none_or(|stored| stored.addresses != self.incoming.addresses)
    }

    /// The Node to find a Machine by. A status write can forge its `spec`, so the stored one counts.
    pub(super) fn identity(&self) -> &'n Node {
        self.stored.unwrap_or(self.incoming)
    }
}

impl<'a> View<'a> {
    /// Everything that is wrong with a stored Node.
    pub fn audit(&self, node: &Node) -> Verdict {
        let claimant = self.claimant(Gate::Webhook, node);
        match self.config.exempts_node(&node.name) {
            true => claimant.verdict(),
            false => self.judge_list(&claimant, node, &node.addresses),
        }
    }

    /// Whether the webhook lets this write through unseen.
    pub fn exempts(&self, write: Write<'_>) -> bool {
        self.config.exempts_node(&write.incoming.name) || self.config.exempt_users.iter().any(|user| user == write.user)
    }

    /// A denied status write also loses the node's conditions, so only what is new counts against it.
    pub fn admit(&self, write: Write<'_>) -> Admission {
        let (claimant, incoming) = (self.claimant(Gate::Webhook, write.identity()), write.incoming);
        let mut verdict = self.judge_list(&claimant, incoming, &incoming.addresses);
        let Some(stored) = write.stored.filter(|_| !verdict.is_clean()) else {
            return Admission { verdict, tolerated: Vec::new() };
        };

        let mut before = self.judge_list(&claimant, incoming, &stored.addresses).violations;
        before.extend(self.misplaced(&claimant, incoming, &stored.addresses));
        let before: HashSet<_> = before.iter().map(Violation::identity).collect();
        let held: HashSet<_> = stored.addresses.iter().map(|entry| &entry.value).collect();
        let is_gained = |entry: &Entry| {
            !held.contains(&entry.value) && !entry.address().is_some_and(|address| address.is_name_of(&incoming.name))
        };
        let is_old = |violation: &Violation| match violation.entry {
            Some(_) => before.contains(&violation.identity()),
            None => before.contains(&violation.identity()) && !incoming.addresses.iter().any(is_gained),
        };
        let tolerated: Vec<_> = verdict.violations.extract_if(.., |violation| is_old(violation)).collect();

        // An address that was merely tolerated must not become the one that is dialled.
        let serious = || tolerated.iter().filter(|violation| !self.config.warn_only.contains(&violation.reason()));
        let is_tolerated = |moved: &Violation| serious().any(|violation| violation.entry == moved.entry);
        let moved = self.misplaced(&claimant, incoming, &incoming.addresses);
        verdict.violations.extend(moved.into_iter().filter(|moved| is_tolerated(moved) && !is_old(moved)));
        Admission { verdict, tolerated }
    }

    /// All violations in `entries`, with at most one for an entry.
    pub(super) fn judge_list(&self, claimant: &Claimant<'_, 'a>, writer: &Node, entries: &[Entry]) -> Verdict {
        let mut verdict = claimant.verdict();
        if entries.len() > MAX_ADDRESSES {
            verdict.violations.push(Cause::TooManyAddresses.into());
            return verdict;
        }
        let misplaced = self.misplaced(claimant, writer, entries);
        let mut follows_listed_ip = false;
        for entry in entries {
            let answer = self.admit_entry(claimant, entry, follows_listed_ip);
            follows_listed_ip |= entry.internal_ip().is_some() && answer == Ok(Voucher::Machine);
            let displaced = misplaced.iter().find(|violation| violation.entry.as_ref() == Some(entry));
            verdict.record(entry, answer.and_then(|voucher| displaced.map_or(Ok(voucher), |it| Err(it.cause.clone()))));
        }
        if claimant.host.is_none() && !self.config.nodes_without_machine.admit {
            verdict.violations.push(claimant.lack().into());
        }
        verdict
    }

    /// Every rule but the one about order.
    pub(super) fn admit_entry(
        &self,
        claimant: &Claimant<'_, 'a>,
        entry: &Entry,
        follows_listed_ip: bool,
    ) -> Result<Voucher, Cause> {
        let voucher = match (self.vouch(claimant, entry)?, claimant.host) {
            (Some(voucher), _) => voucher,
            (None, None) => Voucher::Nobody,
            (None, Some(host)) => {
                let is_unlisted_family =
                    entry.ip().is_some_and(|ip| host.usable_ips().all(|listed| listed.is_ipv4() != ip.is_ipv4()));
                (is_unlisted_family && follows_listed_ip)
                    .then_some(Voucher::UnlistedFamily)
                    .ok_or(Cause::NotOnMachine)?
            }
        };
        entry.ip().and_then(|ip| self.excluded(ip)).map_or(Ok(voucher), Err)
    }
}
