//! `extraAddresses` and `domains`: sources for the addresses that no Machine confirms.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    net::IpAddr,
};

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    patterns::{self, covering},
    subnets::{self, Subnets},
    suggestion::{DOMAINS, GRANTS, Suggestion},
    survey::{HostList, Survey, SurveyedHost, without_source},
    yaml::texts,
};
use crate::{
    commands::terminal::first_few,
    policy::{AddressType, Entry, Gate, Networks, Node, Reason, usual_subnet},
};

/// Of the IPs that only pending CSRs claim, in one range. Each cuts it into more pieces.
const MOST_HOLES: usize = 8;
/// Of grants for one node each. Nobody would keep a longer list up to date.
const MOST_EXACT: usize = 200;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum IpUse {
    /// The Machine is stale, or lacks this IP family.
    Primary,
    Secondary,
    External,
}

/// Grants the IPs that move between hosts, or that every host has.
pub fn shared_ips(survey: &Survey<'_>, draft: &mut Suggestion) {
    let on_nodes = survey.group_by(|host| host.ips());
    let mut on_machines = survey.group_by(|host| host.machine_internal_ips());
    let facts = survey.view().facts();
    // Several of the API server's IPs on hosts mean that the hosts' own are among them.
    let api_ips = facts.api_server_ips.iter();
    let has_own_ips = api_ips.filter(|ip| on_nodes.contains_key(ip)).count() > 1;

    for (ip, holders) in on_nodes {
        let machines = on_machines.remove(&ip).unwrap_or_default();
        let is_primary = holders.iter().any(|host| host.primary_ips.contains(&ip));
        let is_nobodys_own = machines.len() != 1 && !is_primary;
        let is_everywhere = holders.len() > 2 && 2 * holders.len() > survey.hosts.len();
        let is_endpoint = facts.api_server_ips.contains(&ip) && !(is_primary && has_own_ips);
        let what = if facts.vips.contains(&ip) {
            "one of OpenShift's VIPs"
        } else if is_endpoint && holders.iter().all(|host| could_be_vip(survey, host, ip)) {
            "the API endpoint"
        } else if is_nobodys_own && (are_control_plane(&holders) || are_control_plane(&machines)) {
            "on several control-plane hosts and first on none"
        } else if is_nobodys_own && is_everywhere {
            "on most hosts and first on none"
        } else {
            continue;
        };
        if holders.iter().any(|host| needs_grant(survey, host, ip)) {
            let grant = json!({"networks": [ip], "secondary": true, "shared": true});
            draft.add(
                GRANTS,
                for_each(next_holders(survey, &holders), grant),
                format!("{ip} is {what}, and is now on {}", first_few(holders)),
                "each of these nodes with a certificate for that IP",
            );
        }
        if !facts.vips.contains(&ip) && !is_everywhere && !machines.is_empty() {
            draft.vips.insert(ip);
        }
    }
}

fn are_control_plane(hosts: &HostList<'_>) -> bool {
    hosts.len() > 1 && hosts.iter().all(|host| host.is_control_plane)
}

/// The endpoint may just be the first control-plane host's own IP.
fn could_be_vip(survey: &Survey<'_>, host: &SurveyedHost<'_>, ip: IpAddr) -> bool {
    let is_beside = |other| other != ip && survey.subnets.of(other) == survey.subnets.of(ip);
    let could_move =
        survey.control_plane.len() != 1 && host.internal_ips().into_iter().any(is_beside);
    host.is_control_plane && (!host.primary_ips.contains(&ip) || could_move)
}

/// Whether a gate refuses it, and only for what a grant makes up for.
fn needs_grant(survey: &Survey<'_>, node: &Node, ip: IpAddr) -> bool {
    let is_it = |entry: &Entry| entry.ip() == Some(ip);
    let next = survey.next_certificate(node);
    let mut is_needed = next.iter().flat_map(without_source).any(is_it);
    let verdicts = next.into_iter().chain([survey.view().audit(node)]);
    for violation in verdicts.flat_map(|verdict| verdict.violations) {
        match violation.reason {
            _ if !violation.entry.iter().any(is_it) => {}
            Reason::NotPrimary => {}
            Reason::NotOnMachine | Reason::Taken => is_needed = true,
            _ => return false,
        }
    }
    is_needed
}

/// A control plane's VIP is for all of it, and for no worker.
fn next_holders(survey: &Survey<'_>, holders: &HostList<'_>) -> BTreeSet<String> {
    if !holders.iter().all(|host| host.is_control_plane) {
        return covering(holders);
    }
    let patterns = covering(&survey.control_plane);
    let is_covered_worker = |node: &Node| {
        let mut stems = patterns.iter().map(|it| it.trim_end_matches('*'));
        !node.is_control_plane && stems.any(|stem| node.name.starts_with(stem))
    };
    if survey.snapshot.cluster.nodes().any(is_covered_worker) {
        return survey
            .control_plane
            .iter()
            .map(ToString::to_string)
            .collect();
    }
    patterns
}

pub fn domains(survey: &Survey<'_>, draft: &mut Suggestion) {
    let wanted: HashSet<_> = survey
        .unconfirmed()
        .flat_map(|(host, entry)| own_domain(host, entry))
        .collect();
    // A node whose Machine lists the name needs no setting, but shows whose the domain is.
    let users = survey.group_by(|host| {
        let domains = host.addresses.iter().flat_map(|it| own_domain(host, it));
        domains.filter(|domain| wanted.contains(domain))
    });
    let peers = survey.peers();
    for (domain, hosts) in users {
        let support = peers.support(&hosts);
        if support.is_common {
            draft.add_domain(domain, format!("{support} put this after their short name"));
        } else {
            support.leave_open(draft, format!("have a name under {domain}"), DOMAINS);
        }
    }
}

/// Grants the names that a cloud makes up.
pub fn names(survey: &Survey<'_>, draft: &mut Suggestion) {
    let holders = survey.group_by(|host| {
        host.unconfirmed
            .iter()
            .filter(|entry| own_domain(host, entry).is_none())
            .filter_map(|entry| patterns::of_address(entry.address()?.name()?))
    });
    let peers = survey.peers();
    for (pattern, hosts) in holders {
        let support = peers.support(&hosts);
        if support.is_common {
            draft.add(
                GRANTS,
                for_each(covering(&hosts), json!({"names": [pattern]})),
                format!("{support} list a name of this form that nothing confirms"),
                "what these nodes report: each gets a certificate for any such name that it lists \
                 and no other host has",
            );
        } else {
            support.leave_open(draft, format!("list a name like {pattern}"), GRANTS);
        }
    }
}

/// The domain, if the entry is a short name of the host under one.
fn own_domain<'e>(host: &SurveyedHost<'_>, entry: &'e Entry) -> Option<&'e str> {
    let (label, domain) = entry.address()?.name()?.split_once('.')?;
    let listed = host.listed().filter_map(|(_, it)| it.name());
    let mut own = listed.chain([host.name.as_str()]);
    let is_own = own.any(|name| name.split('.').next() == Some(label));
    is_own.then_some(domain)
}

/// Grants the IPs that many nodes list and their Machines do not.
pub fn ranges(survey: &Survey<'_>, draft: &mut Suggestion) {
    let claimed = claimed_only_by_csrs(survey);
    let peers = survey.peers();
    let mut public = Vec::new();
    let mut granted = HashSet::new();
    for ((subnet, usage), held) in by_range(survey) {
        let (hosts, ips): (Vec<_>, Vec<_>) = held.iter().copied().unzip();
        let nodes = covering(&hosts);
        if granted.contains(&(subnet, nodes.clone())) {
            continue;
        }
        // Only nodes that run enough pods have second IPs. In their own subnet, that risks little.
        let is_at_home = usage == IpUse::Secondary
            && hosts
                .iter()
                .all(|host| host.primary_ips.iter().any(|ip| subnet.contains(ip)));
        let support = peers.support(&hosts);
        if !(support.is_common || support.is_notable && is_at_home) {
            if usage == IpUse::External {
                public.extend(held);
            } else {
                let what = format!("list an IP in {subnet} that nothing confirms");
                support.leave_open(draft, what, GRANTS);
            }
            continue;
        }
        granted.insert((subnet, nodes.clone()));

        let mut evidence = format!("{support} list an IP here that no Machine lists");
        let holes = subnets::inside(&claimed, subnet);
        let named = first_few(&holes);
        if holes.len() > MOST_HOLES {
            draft.leave_open(format!(
                "nodes need {subnet}, but pending CSRs claim {named} there, which no node lists; \
                 delete those CSRs, and ask again"
            ));
            continue;
        }
        if !holes.is_empty() {
            evidence += &format!(". It leaves out {named}, which only a pending CSR claims");
        }
        let networks = survey.subnets.to_apply(subnet, ips, GRANTS, draft);
        let mut grant = json!({"networks": texts(subnets::without(networks, &claimed))});
        let mut trusts = String::from("these nodes with any IP here that no other host has");
        let never_first = held.iter().all(|(host, ip)| {
            let mut primary = host.primary_ips.iter();
            primary.any(|it| it != ip && it.is_ipv4() == ip.is_ipv4())
        });
        if never_first {
            grant["secondary"] = true.into();
            trusts += ", but never as their primary IP";
        }
        draft.add(GRANTS, for_each(nodes, grant), evidence, &trusts);
    }

    // Public IPs come from anywhere, so no range is narrow.
    let support = peers.support(&public.iter().map(|(host, _)| *host).collect());
    if support.is_common {
        if public.len() <= MOST_EXACT {
            let grants = public
                .iter()
                .map(|(host, ip)| json!({"nodes": host.name.as_str(), "networks": [ip]}));
            let evidence = format!("{support} have an ExternalIP, and these share no subnet");
            let trusts = "each node with the one IP that it lists today";
            draft.add(GRANTS, grants.collect(), evidence, trusts);
        }
        draft.leave_open(
            "the next node's ExternalIP cannot be foreseen; grant your provider's ranges, or set \
             trustedWriters",
        );
    }
}

/// The unconfirmed IPs with their hosts.
fn by_range<'s>(
    survey: &'s Survey<'_>,
) -> BTreeMap<(IpNet, IpUse), Vec<(&'s SurveyedHost<'s>, IpAddr)>> {
    // Pods' IPs may be strewn over a range of their own, so there is a second guess for those.
    let is_stray = |ip: &IpAddr| ip.is_ipv4() && survey.subnets.of(*ip) == usual_subnet(*ip);
    let internal = survey.unconfirmed().filter_map(|(_, it)| it.internal_ip());
    let strays = internal.filter(is_stray).map(|ip| (ip, BTreeSet::new()));
    let strays = Subnets::guess(&Networks::default(), strays);
    let mut ranges: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (host, entry) in survey.unconfirmed() {
        let Some(ip) = entry.ip() else { continue };
        let key = match entry.kind {
            _ if host.primary_ips.contains(&ip) => (survey.subnets.of(ip), IpUse::Primary),
            AddressType::ExternalIP => (survey.subnets.of(ip), IpUse::External),
            _ if is_stray(&ip) => (strays.of(ip), IpUse::Secondary),
            _ => (survey.subnets.of(ip), IpUse::Secondary),
        };
        ranges.entry(key).or_default().push((host, ip));
    }
    ranges
}

/// The IPs that pending CSRs ask for, and that no host has.
fn claimed_only_by_csrs(survey: &Survey<'_>) -> BTreeSet<IpAddr> {
    let mut claimed = BTreeSet::new();
    for csr in survey.snapshot.csrs.values() {
        if csr.gate == Gate::Serving {
            let verdict = csr.verdict(&survey.view());
            let refused = verdict.violations.iter().flat_map(|it| &it.entry);
            claimed.extend(refused.chain(verdict.unchecked()).filter_map(Entry::ip));
        }
    }
    let on_nodes = survey.snapshot.cluster.nodes().flat_map(Node::ips);
    let on_machines = survey.hosts.iter().flat_map(|it| it.machine_internal_ips());
    for ip in on_nodes.chain(on_machines) {
        claimed.remove(&ip);
    }
    claimed
}

/// A copy of `grant` for each pattern of node names.
fn for_each(patterns: BTreeSet<String>, mut grant: Value) -> Value {
    let mut grants = Vec::new();
    for pattern in patterns {
        grant["nodes"] = pattern.into();
        grants.push(grant.clone());
    }
    grants.into()
}
