//! All that is worked out about a node before its addresses are judged.

use std::{cell::OnceCell, net::IpAddr};

use ipnet::IpNet;

use super::{Directory, Found, Host, find};
use crate::policy::{
    config::{Config, Grant},
    model::{Address, Facts, Gate, Networks, Node, is_usable},
};

/// A node that wants addresses, with its host, its primary network and its grants.
pub struct Subject<'a> {
    pub directory: &'a Directory<'a>,
    pub config: &'a Config,
    pub facts: &'a Facts,
    pub gate: Gate,
    pub node: &'a Node,
    pub found: Found<'a>,
    /// The host that it is judged by.
    pub host: Option<Host<'a>>,
    /// Where its first InternalIP belongs. Empty if nothing says.
    pub primary: Networks,
    /// A config may hold a grant for each node, and most nodes need none.
    grants: OnceCell<Vec<&'a Grant>>,
}

impl<'a> Subject<'a> {
    pub fn of(directory: &'a Directory<'a>, gate: Gate, node: &'a Node) -> Self {
        Self::with(directory, gate, node, find(directory, node)).providing(&node.provided_ips)
    }

    pub fn with(directory: &'a Directory<'a>, gate: Gate, node: &'a Node, found: Found<'a>) -> Self {
        let host = if gate == Gate::Webhook { found.informative() } else { found.single() };
        let (config, facts, (primary, grants)) = (directory.config, directory.records.facts(), Default::default());
        Self { directory, config, facts, gate, node, found, host, primary, grants }
    }

    /// Goes by this `--node-ip`.
    pub fn providing(self, ips: &[IpAddr]) -> Self {
        let provided = ips.iter().copied().filter(|ip| is_usable(*ip)).map(IpNet::from).collect();
        let choices = [&self.config.networks.primary, &provided, &self.facts.machine_networks];
        Self { primary: choices.into_iter().find(|it| !it.is_empty()).cloned().unwrap_or_default(), ..self }
    }

    /// Whether its one Machine lists the address.
    pub fn lists(&self, address: &Address) -> bool {
        self.found.single().is_some_and(|host| host.lists(address))
    }

    pub fn grants(&self) -> impl Iterator<Item = &'a Grant> {
        let own = || self.config.extra_addresses.iter().filter(|grant| grant.is_for(&self.node.name)).collect();
        self.grants.get_or_init(own).iter().copied()
    }

    pub fn is_vip(&self, address: &Address) -> bool {
        address.ip().is_some_and(|ip| self.facts.vips.contains(&ip))
    }
}
