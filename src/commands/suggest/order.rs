//! Where hosts are on two subnets, which of them belongs first.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use itertools::Itertools;

use super::{
    suggestion::Suggestion,
    survey::{HostList, Survey},
};
use crate::commands::terminal::first_few;

/// So many hosts that are on one subnet alone make it a pool's home, whatever others do.
const SETTLED: usize = 3;

/// One of two subnets.
struct SubnetVote<'s> {
    subnet: IpNet,
    /// The hosts that are on both, and put this one first.
    voters: &'s HostList<'s>,
    /// The voters, and the hosts of their pools that are only on this one. The lists are not
    /// joined, so that a large pool is not walked for each pair.
    backers: Vec<&'s HostList<'s>>,
}

/// Finds the subnets that belong second, and suspects the hosts that put them first.
///
/// Returns whether the order needs a setting: hosts disagree already, or one could put a wrong IP
/// first with nothing to object.
pub fn vote(survey: &Survey<'_>, draft: &mut Suggestion) -> bool {
    let subnet_of = |ip: &_| survey.subnets.of(*ip);
    let by_pool = survey.group_by(|host| {
        let subnets = host.primary_ips.iter().map(subnet_of);
        subnets.map(|subnet| (subnet, &host.name_pattern))
    });
    let mut is_needed = false;
    // For two subnets, the hosts that are on both and put the one or the other first.
    let mut pairs: BTreeMap<_, [HostList<'_>; 2]> = BTreeMap::new();
    for host in &survey.hosts {
        for primary in &host.primary_ips {
            let own = subnet_of(primary);
            let mut others: BTreeSet<_> = host.internal_ips().iter().map(subnet_of).collect();
            others.retain(|it| *it != own && it.addr().is_ipv4() == primary.is_ipv4());
            is_needed =
                is_needed || !others.is_empty() && survey.view().primary_network(host).is_empty();
            for other in others {
                let voters = pairs.entry([own.min(other), own.max(other)]).or_default();
                voters[usize::from(own > other)].push(host);
            }
        }
    }
    for (subnets, voters) in &pairs {
        let pools: BTreeSet<_> = voters.iter().flatten().map(|it| &it.name_pattern).collect();
        let mut sides = [0, 1].map(|index| SubnetVote {
            subnet: subnets[index],
            voters: &voters[index],
            backers: pools
                .iter()
                .filter_map(|pool| by_pool.get(&(subnets[index], pool)))
                .collect(),
        });
        if sides
            .iter()
            .all(|it| it.size() >= it.voters.len() + SETTLED)
        {
            for side in &mut sides {
                side.backers = vec![side.voters];
            }
        }
        is_needed |= sides.iter().all(|side| side.size() > 0);
        match &sides {
            [winner, loser] | [loser, winner] if winner.beats(loser) => winner.win(loser, draft),
            _ => {
                draft.secondary_subnets.extend(subnets);
                let [these, those] = sides.map(|side| {
                    let names = first_few(side.backers.iter().copied().flatten());
                    format!("{} nodes put {} first ({names})", side.size(), side.subnet)
                });
                draft.leave_open(format!(
                    "the evidence is split: {these}, and {those}; set networks.primary to the one \
                     on which `nodevet check` reaches them"
                ));
            }
        }
    }
    is_needed
}

impl SubnetVote<'_> {
    fn size(&self) -> usize {
        self.backers.iter().map(|hosts| hosts.len()).sum()
    }

    /// By more than two to one, and not by its voters alone over a whole pool of another name.
    fn beats(&self, other: &Self) -> bool {
        let theirs = other
            .voters
            .iter()
            .map(|it| &it.name_pattern)
            .all_equal_value();
        let is_another_pool = other.size() > 2
            && theirs.is_ok_and(|pool| self.voters.iter().all(|it| it.name_pattern != *pool));
        self.size() > 2 * other.size() && !(is_another_pool && self.size() == self.voters.len())
    }

    fn win(&self, loser: &Self, draft: &mut Suggestion) {
        // One host's second NIC says nothing against a subnet in which others live.
        if self.size() > 1 {
            draft.secondary_subnets.insert(loser.subnet);
        }
        let how = format!(
            "its primary IP is in {}, while that of {} of {} similar nodes is in {}",
            loser.subnet,
            self.size(),
            self.size() + loser.size(),
            self.subnet
        );
        for host in loser.backers.iter().copied().flatten() {
            draft.suspects.insert(host.name.clone(), how.clone());
        }
    }
}
