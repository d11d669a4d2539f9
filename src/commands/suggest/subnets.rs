//! Guesses the subnets: /24 or /64, unless hosts are strewn over more.
//!
//! A wider guess only groups hosts as evidence. Settings get no more of it than is in use.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    iter::successors,
    net::IpAddr,
};

use ipnet::IpNet;
use itertools::Itertools;

use super::suggestion::Suggestion;
use crate::policy::{Networks, usual_subnet};

pub struct Subnets {
    /// Those that the cluster itself names.
    known: Networks,
    /// The known ones, the /24s of second NICs, and the wider guesses. The first that fits counts.
    all: Networks,
}

/// The /24 of a host's primary IP, and that of each of its other IPs.
type Blocks = (IpNet, Vec<IpNet>);

/// How many IPs each /24 has.
type Spread = HashMap<IpNet, usize>;

impl Subnets {
    /// Each host has its primary IPv4 address, and all its IPs.
    pub fn guess(
        known: &Networks,
        hosts: impl Iterator<Item = (IpAddr, BTreeSet<IpAddr>)>,
    ) -> Self {
        let blocks = hosts.map(|(primary, ips)| {
            let others = ips.into_iter().filter(|ip| *ip != primary);
            (usual_subnet(primary), others.map(usual_subnet).collect())
        });
        let hosts = blocks.collect_vec();
        let second_nics = second_nics(&hosts);
        let mut regions: HashMap<_, Vec<_>> = HashMap::new();
        for (own, mut others) in hosts {
            if !second_nics.contains(&own) {
                others.retain(|it| !second_nics.contains(it) && region(*it) == region(own));
                regions.entry(region(own)).or_default().push((own, others));
            }
        }
        let wide = regions.values().filter_map(|hosts| wider_subnet(hosts));
        Self {
            known: known.clone(),
            all: known.iter().chain(second_nics).chain(wide).collect(),
        }
    }

    pub fn of(&self, ip: IpAddr) -> IpNet {
        self.all.find(ip).unwrap_or(usual_subnet(ip))
    }

    /// What of `subnet` may go into the setting `key`. Of a wider guess, that is the /24s of `ips`.
    pub fn to_apply(
        &self,
        subnet: IpNet,
        ips: impl IntoIterator<Item = IpAddr>,
        key: &str,
        draft: &mut Suggestion,
    ) -> BTreeSet<IpNet> {
        if subnet == usual_subnet(subnet.addr()) || self.known.contains(subnet.addr()) {
            return [subnet].into();
        }
        draft.leave_open(format!(
            "{key} has only the /24s that are in use, so a node in another would be refused; if \
             they are parts of one subnet, such as {subnet}, put that in their place"
        ));
        let in_use = ips.into_iter().filter(|ip| subnet.contains(ip));
        in_use.map(usual_subnet).collect()
    }
}

/// The /24s in which most hosts have an IP, and few their primary one. They are no part of a wider
/// subnet, even if they lie inside it.
fn second_nics(hosts: &[Blocks]) -> HashSet<IpNet> {
    let residents = hosts.iter().counts_by(|(own, _)| own);
    let mut visitors = hosts.iter().flat_map(visited).counts();
    visitors.retain(|block, count| {
        let residents = residents.get(block).unwrap_or(&0);
        *count > 1 && 3 * *count > 2 * hosts.len() && *count > 2 * residents
    });
    visitors.into_keys().collect()
}

/// The /24s in which a host has an IP, but not its primary one.
fn visited((own, others): &Blocks) -> impl Iterator<Item = IpNet> {
    others.iter().copied().dedup().filter(move |it| it != own)
}

/// For the hosts whose primary IP is in one /16.
fn wider_subnet(hosts: &[Blocks]) -> Option<IpNet> {
    let own = hosts.iter().map(|(own, _)| *own);
    let primary = own.clone().counts();
    let all = own.chain(hosts.iter().flat_map(|(_, others)| others.clone()));
    let all = all.counts();
    // Hosts that are first in each other's second /24s are in one subnet, not on several NICs.
    let visited = hosts.iter().flat_map(visited).unique();
    let mixed = visited.filter(|it| primary.contains_key(it)).count();
    let is_mixed = primary.len() >= 3 && 2 * mixed > primary.len();
    if is_even(&primary) && (is_mixed || is_sparse(&all)) {
        return cover(all.keys());
    }
    if is_sparse(&primary) {
        return cover(primary.keys());
    }
    // Busy /24s that fill most of a range take in the stragglers between them.
    let busy = primary.keys().filter(|it| primary[it] > 1);
    let range = cover(busy.clone())?;
    let busy = busy.count();
    let inside = primary.keys().filter(|it| range.contains(*it)).count();
    let is_filled = 2 * inside >= 1 << (24 - range.prefix_len());
    (busy >= 3 && inside > busy && is_filled).then_some(range)
}

/// No /24 has more than half of the IPs.
fn is_even(spread: &Spread) -> bool {
    2 * spread.values().max().unwrap_or(&0) <= spread.values().sum()
}

/// The share of IPs that are alone in their /24 is about the chance that the next one is too.
fn is_sparse(spread: &Spread) -> bool {
    let alone = spread.values().filter(|count| **count == 1).count();
    alone >= 2 && 3 * alone >= spread.values().sum() && is_even(spread)
}

/// Its /16.
fn region(block: IpNet) -> Option<IpNet> {
    Some(IpNet::new(block.addr(), 16).ok()?.trunc())
}

/// The smallest network that holds all `blocks`.
fn cover<'b>(blocks: impl Iterator<Item = &'b IpNet>) -> Option<IpNet> {
    let (first, last) = blocks.minmax().into_option()?;
    successors(Some(*first), IpNet::supernet).find(|network| network.contains(last))
}

/// Those of `ips` that are in `network`.
pub fn inside(ips: &BTreeSet<IpAddr>, network: IpNet) -> Vec<IpAddr> {
    let range = network.network()..=network.broadcast();
    ips.range(range).copied().collect()
}

/// `networks` without `holes`, in the fewest pieces.
pub fn without(networks: impl IntoIterator<Item = IpNet>, holes: &BTreeSet<IpAddr>) -> Vec<IpNet> {
    let mut pieces = Vec::new();
    for network in networks {
        if inside(holes, network).is_empty() {
            pieces.push(network);
        } else if let Ok(halves) = network.subnets(network.prefix_len() + 1) {
            pieces.extend(without(halves, holes));
        }
    }
    pieces
}
