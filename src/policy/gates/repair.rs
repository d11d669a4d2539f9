//! Makes a clean list out of a bad one, by dropping and moving entries and never by adding one.

use std::{collections::HashSet, net::IpAddr};

use itertools::Itertools;

use super::{
    addresses::{ListCheck, written_node},
    write::Write,
};
use crate::policy::{
    cluster::View,
    model::{Entry, MAX_ADDRESSES, Networks, Node, Reason},
    verdict::{Related, Verdict, Violation},
};

/// Dropping an entry can change which Machine a new Node matches. A few rounds settle any real list.
const MAX_ROUNDS: usize = 8;

/// Which of a write's two lists.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Side {
    /// The one that the write carries.
    Incoming,
    /// The one that the Node has.
    Stored,
}

/// What to store instead.
#[derive(Debug, PartialEq)]
pub struct Repair {
    /// The list to take entries from.
    pub side: Side,
    /// Their positions in it, in their new order.
    pub keep: Vec<usize>,
}

impl Repair {
    pub(super) fn keep_stored(stored: &Node) -> Self {
        Self {
            side: Side::Stored,
            keep: (0..stored.addresses.len()).collect(),
        }
    }

    /// Picks the repaired list out of the write's two, in whatever form the caller has them.
    pub fn apply<T: Clone>(&self, stored: &[T], incoming: &[T]) -> Vec<T> {
        let list = match self.side {
            Side::Incoming => incoming,
            Side::Stored => stored,
        };
        self.keep
            .iter()
            .filter_map(|position| list.get(*position))
            .cloned()
            .collect()
    }

    pub(super) fn entries(&self, write: Write<'_>) -> Vec<Entry> {
        self.apply(
            write.stored.map_or(&[], |stored| &stored.addresses),
            &write.incoming.addresses,
        )
    }
}

/// The repair, and what is wrong with the incoming list. `None` if the list is good, or cannot be made better.
pub fn repair(view: &View<'_>, write: Write<'_>) -> Option<(Repair, Verdict)> {
    let incoming = &write.incoming.addresses;
    let node = written_node(view, write);
    let verdict = ListCheck::new(&node, Some(write), incoming).run();
    if verdict
        .violations
        .iter()
        .all(|violation| view.config.only_warns(violation.reason))
    {
        return None;
    }

    let clean_with_an_ip = |side: Side, list: &[Entry]| {
        let (keep, is_clean) = clean_up(view, write, list, (0..list.len()).collect());
        let has_ip = keep.iter().any(|position| list[*position].ip().is_some());
        (is_clean && has_ip).then_some(Repair { side, keep })
    };
    let repair = clean_with_an_ip(Side::Incoming, incoming).unwrap_or_else(|| match write.stored {
        // A later webhook would take a changed list for this writer's own.
        Some(stored) if write.confirms_addresses(view.config) => Repair::keep_stored(stored),
        Some(stored) => {
            clean_with_an_ip(Side::Stored, &stored.addresses).unwrap_or(Repair::keep_stored(stored))
        }
        None => {
            let names = incoming.iter().positions(|entry| entry.ip().is_none());
            Repair {
                side: Side::Incoming,
                keep: clean_up(view, write, incoming, names.collect()).0,
            }
        }
    });
    if repair.entries(write) == **incoming {
        None
    } else {
        Some((repair, verdict))
    }
}

/// Drops and moves the entries at `keep`. Returns what is left, and whether that is clean.
fn clean_up(
    view: &View<'_>,
    write: Write<'_>,
    list: &[Entry],
    mut keep: Vec<usize>,
) -> (Vec<usize>, bool) {
    if list.len() > MAX_ADDRESSES {
        return (Vec::new(), false);
    }
    for _ in 0..MAX_ROUNDS {
        let addresses = keep
            .iter()
            .map(|position| list[*position].clone())
            .collect();
        let incoming = &Node {
            addresses,
            ..write.incoming.clone()
        };
        let attempt = Write { incoming, ..write };
        let mut node = written_node(view, attempt);
        node.trusted = written_node(view, write).trusted;
        let check = ListCheck::new(&node, Some(attempt), &incoming.addresses);
        let mut violations = check.run().violations;
        violations.retain(|violation| !view.config.only_warns(violation.reason));
        if violations.is_empty() {
            return (keep, true);
        }

        let before = keep.clone();
        for violation in &violations {
            move_better_ip_up(list, &mut keep, violation);
        }
        if keep == before {
            let wrong = violations
                .iter()
                .filter(|violation| violation.reason != Reason::NotPrimary);
            let wrong: HashSet<_> = wrong.flat_map(|violation| &violation.entry).collect();
            keep.retain(|position| !wrong.contains(&list[*position]));
        }
        if keep == before {
            drop_misplaced_family(&check.primary_network(), list, &mut keep, &violations);
        }
        if keep == before {
            break;
        }
    }
    (keep, false)
}

/// Moves the better IP, if the list has it, in front of the misplaced one.
fn move_better_ip_up(list: &[Entry], keep: &mut [usize], violation: &Violation) {
    let Some(Related::FirstIp(better)) = violation.related else {
        return;
    };
    let misplaced = keep
        .iter()
        .position(|position| Some(&list[*position]) == violation.entry.as_ref());
    let better = keep
        .iter()
        .position(|position| list[*position].internal_ip() == Some(better));
    if let (Some(misplaced), Some(better)) = (misplaced, better)
        && misplaced < better
    {
        keep[misplaced..=better].rotate_right(1);
    }
}

/// For a family whose right IP is not in the list. The IP that is first afterwards must be known to be good.
fn drop_misplaced_family(
    primary: &Networks,
    list: &[Entry],
    keep: &mut Vec<usize>,
    violations: &[Violation],
) {
    let families: HashSet<_> = violations
        .iter()
        .filter_map(|violation| Some(violation.address()?.ip()?.is_ipv4()))
        .collect();
    let is_misplaced = |ip: IpAddr| families.contains(&ip.is_ipv4());
    let ips: Vec<_> = keep
        .iter()
        .filter_map(|position| list[*position].internal_ip())
        .collect();
    let next = ips.iter().find(|ip| !is_misplaced(**ip));
    if next.is_some_and(|ip| ips.first() == Some(ip) || primary.contains(*ip)) {
        keep.retain(|position| !list[*position].internal_ip().is_some_and(is_misplaced));
    }
}
