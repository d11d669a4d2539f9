//! The smallest addition to the config that would allow a violation.

use std::{collections::BTreeSet, fmt::Display, net::IpAddr};

use super::{Address, Cause, Entry, Finding, Gate, NodeName, View, name::domain, violation::Exclusion};
use crate::text;

impl View<'_> {
    /// One line of YAML. `None` if no addition would help.
    pub fn fix(&self, finding: Finding<'_>) -> Option<String> {
        let (node, entry) = (&finding.verdict.node, finding.violation.entry.as_ref());
        let address = entry.and_then(Entry::address);
        match (&finding.violation.cause, finding.verdict.gate) {
            (Cause::NotOnMachine, _) => match self.missing_domain(finding, entry?) {
                Some(domain) => Some(format!("domains: [{domain}]")),
                None => Some(self.grant(node, &[address?], false)),
            },
            (Cause::Taken(_), _) => Some(self.grant(node, &[address?], true)),
            (Cause::Excluded(Exclusion::NotAllowed(_)), _) => {
                Some(format!("networks: {{allowed: {}}}", quoted([address?])))
            }
            (Cause::NoMachine | Cause::AmbiguousMachine, Gate::Webhook) => {
                Some("nodesWithoutMachine: {admit: true}".into())
            }
            (_, Gate::Webhook) => Some(format!("warnOnly: [{}]", finding.violation.reason())),
            (Cause::NoMachine, Gate::Serving) => self.without_machine(finding),
            (Cause::NoMachine, Gate::Client) => {
                let would_match = matches!(self.awaiting(node.as_str(), true)[..], [host] if host.is_free());
                let domain = domain(node.as_str()).filter(|_| would_match)?;
                Some(format!("domains: [{domain}]"))
            }
            (Cause::OutsideWindow { delay: Some(delay), .. }, _) if delay.is_positive() => {
                Some(format!("nodeClientCert: {{window: {}m}}", delay.as_mins() + 1))
            }
            _ => None,
        }
    }

    fn missing_domain<'e>(&self, finding: Finding<'_>, entry: &'e Entry) -> Option<&'e str> {
        finding.new_domain(entry).filter(|_| !self.config.knows_domain_of(&entry.text()))
    }

    /// `approveIn` needs one of the Node's IPs, and covers only those. Other SANs need a domain or a grant.
    fn without_machine(&self, finding: Finding<'_>) -> Option<String> {
        let node = self.node(finding.verdict.node.as_str())?;
        let claimant = self.claimant(Gate::Serving, node);
        let (mut ips, mut domains, mut others) = (BTreeSet::<IpAddr>::new(), BTreeSet::new(), Vec::new());
        for san in finding.verdict.unvouched() {
            match (san.ip().filter(|ip| self.is_approvable(node, *ip)), self.missing_domain(finding, san)) {
                (Some(ip), _) => _ = ips.insert(ip),
                (_, Some(domain)) => _ = domains.insert(domain),
                _ => others.extend(san.address()),
            }
        }
        if ips.is_empty() && !self.is_trusted_without_machine(&claimant) {
            let mut untaken = node.addresses.iter().filter(|entry| self.vouch(&claimant, entry).is_ok());
            ips.insert(untaken.find_map(Entry::ip)?);
        }
        let settings = [
            (!ips.is_empty()).then(|| format!("nodesWithoutMachine: {{approveIn: {}}}", quoted(ips))),
            (!domains.is_empty()).then(|| format!("domains: [{}]", text::list(domains))),
            (!others.is_empty()).then(|| self.grant(&node.name, &others, false)),
        ];
        let mut settings: Vec<_> = settings.into_iter().flatten().collect();
        if settings.len() > 1 { Some(format!("{{{}}}", settings.join(", "))) } else { settings.pop() }
    }

    fn grant(&self, node: &NodeName, addresses: &[&Address], is_taken: bool) -> String {
        let (ips, names): (Vec<&Address>, Vec<_>) = addresses.iter().partition(|address| address.ip().is_some());
        let lists = [("networks", ips), ("names", names)].into_iter().filter(|(_, list)| !list.is_empty());
        let lists = text::list(lists.map(|(key, list)| format!("{key}: {}", quoted(list))));
        let is_shared = is_taken || addresses.iter().any(|address| self.grantee(node, address).is_some());
        format!("extraAddresses: [{{nodes: \"{node}\", {lists}{}}}]", if is_shared { ", shared: true" } else { "" })
    }
}

fn quoted(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", text::list(items.into_iter().map(|item| format!("\"{item}\""))))
}
