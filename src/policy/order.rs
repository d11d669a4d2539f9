//! The rule `NotPrimary`: the first InternalIP is the one that gets dialled.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Address, AddressType, Cause, Entry, Networks, Node, View, Violation, networks, ownership::Claimant};

impl<'a> View<'a> {
    /// At most one violation for each IP family. `writer` has the `--node-ip` to go by.
    pub(super) fn misplaced(&self, claimant: &Claimant<'_, 'a>, writer: &Node, entries: &[Entry]) -> Vec<Violation> {
        let primary = self.primary(writer);
        let is_vip = |ip: IpAddr| self.facts().vips.contains(&ip);
        // Never ask for an address that would itself be refused.
        let could_lead = |ip: &IpAddr| {
            let entry = Entry { kind: AddressType::InternalIP, value: Ok(Address::Ip(*ip)) };
            !is_vip(*ip) && self.admit_entry(claimant, &entry, true).is_ok()
        };
        let on_machine =
            || claimant.host.into_iter().flat_map(|host| host.addresses(|kind| kind == AddressType::InternalIP));
        let listed = || entries.iter().filter_map(Entry::internal_ip);

        let check = |is_v4: bool| {
            let in_family = |ip: &IpAddr| ip.is_ipv4() == is_v4;
            let entry = entries.iter().find(|entry| entry.internal_ip().is_some_and(|ip| in_family(&ip)))?;
            let first = entry.ip()?;
            let due = || {
                let known = listed().chain(on_machine().filter_map(Address::ip));
                known.filter(in_family).filter(|ip| primary.contains(*ip)).find(could_lead)
            };
            let cause = if is_vip(first) {
                let better = due().or_else(|| listed().filter(in_family).find(could_lead));
                // A VIP of a second family displaces nothing if the host has no other address there.
                (better.is_some() || listed().next() == Some(first)).then_some(Cause::VipFirst { better })?
            } else if primary.contains(first) {
                return None;
            } else {
                Cause::NotPrimary { better: due()?, primary: primary.clone() }
            };
            Some(Violation::of(entry, cause))
        };
        [true, false].into_iter().filter_map(check).collect()
    }

    /// The networks on which the node's first InternalIP belongs. Empty if nothing says.
    pub fn primary(&self, node: &Node) -> Networks {
        let provided =
            node.provided_ips.iter().copied().filter(|ip| networks::is_usable(*ip)).map(IpNet::from).collect();
        let choices = [&self.config.networks.primary, &provided, &self.facts().machine_networks];
        choices.into_iter().find(|networks| !networks.is_empty()).cloned().unwrap_or_default()
    }
}
