//! `NotPrimary`: the API server connects to the first InternalIP, so the right one must come first.

use std::net::IpAddr;

use ipnet::IpNet;
use itertools::{Itertools, chain};

use crate::policy::{
    claims::MatchedNode,
    model::{Address, AddressType, Entry, Networks, PrimaryIps, Reason, is_usable, usual_subnet},
    verdict::{ConfigChange, Related, Violation},
};

/// The order of one list of addresses.
pub struct Order<'o, 'a> {
    pub node: &'o MatchedNode<'a>,
    pub entries: &'o [Entry],
    /// What the Node has now. Empty on a CREATE.
    pub stored: &'a [Entry],
    /// The kubelet's `--node-ip`.
    pub provided_ips: &'a [IpAddr],
    pub primary: Networks,
    /// Whether the other rules would let this IP be first.
    pub is_allowed: &'o dyn Fn(IpAddr) -> bool,
}

/// Where the node's first InternalIP belongs: the first source that covers one of its IPs. Empty if nothing says.
pub fn primary_network(
    node: &MatchedNode<'_>,
    entries: &[Entry],
    provided_ips: &[IpAddr],
) -> Networks {
    let machine_networks = &node.view.facts().machine_networks;
    let machine_ips = || node.host.iter().flat_map(|host| host.machine.usable_ips());
    // A wrong --node-ip is the very fault to catch, so it yields to a machine network that the host is on.
    let corrected = |ip: &IpAddr| {
        let mut same_family = machine_ips().filter(|own| own.is_ipv4() == ip.is_ipv4());
        match same_family.find_map(|own| machine_networks.find(own)) {
            Some(network) if !machine_networks.contains(*ip) => network,
            _ => IpNet::from(*ip),
        }
    };
    let node_ips = provided_ips
        .iter()
        .filter(|ip| is_usable(**ip))
        .map(corrected)
        .collect();
    let known = || {
        chain!(
            machine_ips(),
            node.node.ips(),
            entries.iter().filter_map(Entry::ip)
        )
    };
    let sources = [&node.config.networks.primary, &node_ips, machine_networks];
    let given = sources.into_iter().filter(|networks| !networks.is_empty());
    given
        .find_or_first(|networks| known().any(|ip| networks.contains(ip)))
        .cloned()
        .unwrap_or_default()
}

/// For a node with no Machine that has IPs, and none of them in `networks.primary`.
pub fn outside_primary_network(node: &MatchedNode<'_>, entries: &[Entry]) -> Option<Violation> {
    let primary = &node.config.networks.primary;
    let first = PrimaryIps::of(entries).first?;
    if node.host.is_some()
        || primary.is_empty()
        || entries
            .iter()
            .filter_map(Entry::typed_ip)
            .chain(first.ip())
            .any(|ip| primary.contains(ip))
    {
        return None;
    }
    let problem = format!("is first, and the node has no IP on the primary network {primary}");
    let violation = Violation::new(
        Reason::NotPrimary,
        problem,
        "set the kubelet's --node-ip to the host's IP on that network",
    );
    Some(
        violation
            .of_entry(first)
            .allowed_by(ConfigChange::Primary(usual_subnet(first.ip()?))),
    )
}

impl Order<'_, '_> {
    /// At most one violation for each IP family.
    pub fn check(&self) -> Vec<Violation> {
        let primary_ips = PrimaryIps::of(self.entries);
        let check = |entry: &Entry| {
            let ip = entry.ip()?;
            let mut violation = None;
            if entry.kind == AddressType::InternalIP {
                violation = self.vip_first(ip).or_else(|| self.off_primary_network(ip));
            }
            violation = violation.or_else(|| self.secondary_first(ip));
            if Some(entry) == primary_ips.first && entry.kind.is_for_ips() {
                violation = violation
                    .or_else(|| self.primary_ip_lost(ip))
                    .or_else(|| self.first_ip_displaced(ip));
            }
            Some(violation?.of_entry(entry))
        };
        primary_ips.entries().filter_map(check).collect()
    }

    fn vip_first(&self, first: IpAddr) -> Option<Violation> {
        if !self.node.is_vip(first) {
            return None;
        }
        let better = self
            .ip_on_primary_network(first)
            .or_else(|| self.best_of(self.internal_ips(), first));
        // A VIP of a second family displaces nothing if the host has no other IP there.
        if better.is_none() && self.internal_ips().next() != Some(first) {
            return None;
        }
        Some(not_primary(
            "is first, but it is a VIP that moves between hosts",
            better,
        ))
    }

    fn off_primary_network(&self, first: IpAddr) -> Option<Violation> {
        if self.primary.is_empty() || self.primary.contains(first) {
            return None;
        }
        Some(self.wrong_network(first, self.ip_on_primary_network(first)?))
    }

    fn secondary_first(&self, first: IpAddr) -> Option<Violation> {
        if !self.is_secondary(first) {
            return None;
        }
        let others = self
            .internal_ips()
            .chain(self.known_ips().into_iter().map(|(_, ip)| ip));
        let better = self
            .ip_on_primary_network(first)
            .or_else(|| self.best_of(others, first));
        // With no Machine, a grant of the whole subnet also covers the node's own IP: the one that it came with.
        let came_with = PrimaryIps::of(self.stored).in_family_of(first);
        let is_its_own = came_with.is_none_or(|ip| ip == first)
            || self.node.trusted.contains(&Address::Ip(first));
        if better.is_none() && self.node.host.is_none() && is_its_own {
            return None;
        }
        Some(not_primary(
            "is first, but it is granted only as a secondary IP",
            better,
        ))
    }

    /// The list has lost its IP on the primary network, and another family or type would take over.
    fn primary_ip_lost(&self, first: IpAddr) -> Option<Violation> {
        if self.typed_ips().any(|ip| self.primary.contains(ip)) {
            return None;
        }
        let mut stored = self.stored.iter().filter_map(Entry::internal_ip);
        let is_still_its_own = |ip: IpAddr| self.node.host.is_none() || self.is_listed(ip);
        let lost = stored.find(|ip| {
            self.primary.contains(*ip) && is_still_its_own(*ip) && self.could_be_first(*ip)
        })?;
        Some(self.wrong_network(first, lost))
    }

    fn first_ip_displaced(&self, first: IpAddr) -> Option<Violation> {
        let kept = self.stored.iter().find_map(Entry::internal_ip)?;
        if !self.node.config.networks.keep_first || kept == first {
            return None;
        }
        let is_still_there =
            self.is_listed(kept) || self.entries.iter().any(|entry| entry.ip() == Some(kept));
        if !is_still_there || !self.could_be_first(kept) || self.off_primary_network(kept).is_some()
        {
            return None;
        }
        Some(not_primary(
            format!("is first, but networks.keepFirst holds that place for {kept}"),
            Some(kept),
        ))
    }

    /// The node's IP on the primary network, in the family of `first`.
    fn ip_on_primary_network(&self, first: IpAddr) -> Option<IpAddr> {
        let mut known = self.known_ips();
        // A cloud controller lists a public `--node-ip` as the ExternalIP that it is, beside the host's InternalIP.
        if self.node.host.is_none() || known.contains(&(AddressType::InternalIP, first)) {
            known.retain(|(kind, ip)| {
                *kind != AddressType::ExternalIP || !self.is_public_node_ip(*ip)
            });
        }
        let all = self
            .internal_ips()
            .chain(known.into_iter().map(|(_, ip)| ip));
        self.best_of(all.filter(|ip| self.primary.contains(*ip)), first)
    }

    fn is_public_node_ip(&self, ip: IpAddr) -> bool {
        !self.node.config.networks.primary.contains(ip)
            && self.provided_ips.contains(&ip)
            && self.typed_ips().contains(&ip)
    }

    fn internal_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.entries.iter().filter_map(Entry::internal_ip)
    }

    fn typed_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.entries.iter().filter_map(Entry::typed_ip)
    }

    /// The IPs of its Machine, or with no Machine those of its stored Node.
    fn known_ips(&self) -> Vec<(AddressType, IpAddr)> {
        match self.node.host {
            Some(host) => {
                let listed = host.machine.addresses.iter();
                listed
                    .filter_map(|(kind, address)| Some((*kind, address.ip()?)))
                    .collect()
            }
            None => self
                .stored
                .iter()
                .filter_map(|entry| Some((entry.kind, entry.typed_ip()?)))
                .collect(),
        }
    }

    fn best_of(&self, mut ips: impl Iterator<Item = IpAddr>, first: IpAddr) -> Option<IpAddr> {
        ips.find(|ip| ip.is_ipv4() == first.is_ipv4() && self.could_be_first(*ip))
    }

    fn could_be_first(&self, ip: IpAddr) -> bool {
        !self.node.is_vip(ip) && !self.is_secondary(ip) && (self.is_allowed)(ip)
    }

    /// A trusted writer says whose an IP is, and not that it may be first.
    fn is_secondary(&self, ip: IpAddr) -> bool {
        !self.is_listed(ip) && self.node.grants.of(&ip.into()).is_secondary
    }

    fn is_listed(&self, ip: IpAddr) -> bool {
        self.node.listed.contains(&Address::Ip(ip))
    }

    fn wrong_network(&self, first: IpAddr, better: IpAddr) -> Violation {
        let problem = format!(
            "is first, but the node's primary network is {}",
            self.primary
        );
        let mut violation = not_primary(problem, Some(better));
        // Only the stored Node says that the host has the old IP.
        let may_be_renumbered =
            self.node.host.is_none() && self.entries.iter().all(|entry| entry.ip() != Some(better));
        if may_be_renumbered && self.node.config.networks.primary.contains(better) {
            let subnet = usual_subnet(first);
            violation.fix = format!(
                "if the host was renumbered, add its new subnet ({subnet}) to networks.primary; if not, {}",
                violation.fix
            );
            violation = violation.allowed_by(ConfigChange::Primary(subnet));
        }
        violation
    }
}

fn not_primary(problem: impl Into<String>, better: Option<IpAddr>) -> Violation {
    let target = better.map_or("the host's own IP".into(), |ip| ip.to_string());
    let mut violation = Violation::new(
        Reason::NotPrimary,
        problem,
        format!("set the kubelet's --node-ip to {target}"),
    );
    violation.related = better.map(Related::FirstIp);
    violation
}
