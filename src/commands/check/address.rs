//! Names the likely right address of a node that cannot be reached, and where to set it.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use ipnet::IpNet;
use itertools::Itertools;

use super::diagnosis::{CheckResult, NodeCheck};
use crate::{
    commands::{denials::Denials, snapshot::Snapshot},
    policy::{self, Config, Node, usual_subnet},
};

const WHERE: &str = "(docs/recipes.md says where)";

pub struct AddressAdviser<'a> {
    snapshot: &'a Snapshot,
    denials: &'a Denials,
    /// The primary IPs of the nodes that were not found unreachable.
    in_use: HashSet<IpAddr>,
    /// The subnet with the most of them.
    busiest: Option<IpNet>,
    /// That one, and those in which a call reached its node.
    usual_subnets: HashSet<IpNet>,
    /// Where a node's kubelet answered a call that was meant for another.
    found_at: HashMap<String, String>,
}

impl<'a> AddressAdviser<'a> {
    pub fn new(snapshot: &'a Snapshot, denials: &'a Denials, checks: &[NodeCheck]) -> Self {
        let results: HashMap<_, _> = checks.iter().map(|it| (&*it.name, it.result)).collect();
        let mut in_use = Vec::new();
        let mut usual_subnets = HashSet::new();
        for node in snapshot.cluster.nodes() {
            match (node.first_internal_ip(), results.get(node.name.as_str())) {
                // A node that was left out may be unreachable too.
                (Some(ip), None) => in_use.push(ip),
                (Some(ip), Some(result)) if !is_about_address(*result) => {
                    in_use.push(ip);
                    usual_subnets.insert(usual_subnet(ip));
                }
                _ => {}
            }
        }
        let counts = in_use.iter().copied().counts_by(usual_subnet);
        let busiest = counts.keys().copied().max_by_key(|it| (counts[it], *it));
        usual_subnets.extend(busiest);
        let answers = checks
            .iter()
            .filter_map(|it| it.answered_by.clone().zip(it.address.clone()));
        Self {
            snapshot,
            denials,
            in_use: in_use.into_iter().collect(),
            busiest,
            usual_subnets,
            found_at: answers.collect(),
        }
    }

    pub fn advise(&self, check: &NodeCheck, node: &Node, config: &Config) -> String {
        // The webhook may be keeping the right IP off the Node.
        let sent = self
            .denials
            .of(&check.name)
            .into_iter()
            .flat_map(|it| &it.addresses);
        if let Some(ip) = sent
            .flat_map(|it| it.parse())
            .find(|ip| !node.ips().contains(ip))
        {
            return format!(
                "the node reports {ip}, which nodevet refuses (see below): if the host has moved, \
                 add its new subnet {} to the config, or correct its Machine",
                usual_subnet(ip)
            );
        }
        if check.result == CheckResult::NoAddress && node.ips().any(policy::is_usable) {
            return "start the API server's --kubelet-preferred-address-types with the type of \
                    the Node's IP, as in InternalIP,ExternalIP,Hostname"
                .into();
        }
        if let Some(ip) = self.found_at.get(&check.name) {
            return format!("its kubelet answers at {ip}: restart it with --node-ip={ip} {WHERE}");
        }

        let view = self.snapshot.view(config);
        let primary = view.primary_network(node);
        let matched = view.audit(node).matched;
        let machine = matched
            .machine()
            .and_then(|id| self.snapshot.cluster.machine(id));
        let on_machine = machine.iter().flat_map(|machine| &machine.addresses);
        let on_machine = on_machine
            .filter_map(|(_, address)| address.ip())
            .collect_vec();
        let is_usual = |ip| self.usual_subnets.contains(&usual_subnet(ip));

        let current = check.address.as_ref().and_then(|it| it.parse().ok());
        let is_unreachable = check.result == CheckResult::Unreachable;
        let looks_right = is_unreachable && current.is_some_and(is_usual);
        let is_stale =
            current.is_some_and(|ip| !on_machine.is_empty() && !on_machine.contains(&ip));
        let known = on_machine.iter().chain(&node.provided_ips).copied();
        let likely = known
            .chain(node.ips())
            .filter(|ip| Some(*ip) != current && !self.in_use.contains(ip))
            .filter(|ip| primary.contains(*ip) || is_usual(*ip))
            .min_by_key(|ip| !primary.contains(*ip));
        let set_it = "set the kubelet's --node-ip to this host's IP in";
        let firewall = format!(
            "check that the kubelet runs, and that no firewall keeps the API server from port {}",
            node.kubelet_port.unwrap_or(10250)
        );
        match (likely, self.busiest) {
            (Some(ip), _) if !looks_right || is_stale => {
                format!(
                    "its address is probably {ip}: restart its kubelet with --node-ip={ip} {WHERE}"
                )
            }
            _ if looks_right && !node.is_ready => {
                "the Node is not Ready: start the host and its kubelet, or delete the Node".into()
            }
            _ if looks_right => firewall,
            _ if !primary.is_empty() && current.is_none_or(|ip| !primary.contains(ip)) => {
                format!("it is not on its primary network: {set_it} {primary} {WHERE}")
            }
            (_, Some(subnet)) if is_unreachable => {
                format!(
                    "most nodes are in {subnet}: {set_it} {subnet} {WHERE}; if it has none, {firewall}"
                )
            }
            (_, Some(subnet)) => format!("{set_it} {subnet} {WHERE}"),
            _ if is_unreachable => firewall,
            _ => format!("{set_it} a network that the API server can reach {WHERE}"),
        }
    }
}

/// Whether the result means that the Node's address may be wrong.
pub fn is_about_address(result: CheckResult) -> bool {
    use CheckResult::{NoAddress, Unreachable, WrongKubelet};
    matches!(result, Unreachable | WrongKubelet | NoAddress)
}
