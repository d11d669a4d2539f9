//! Judges the SANs of a serving certificate.

use std::{collections::BTreeSet, net::IpAddr};

use super::{Address, Cause, Entry, Gate, Networks, Node, NodeName, Verdict, View, Voucher, ownership::Claimant};

/// What a kubelet was seen to serve, under a certificate that was verified to be this node's.
#[derive(Clone, Debug, Default)]
pub struct Served {
    /// That certificate's SANs.
    pub sans: Vec<Entry>,
    /// The node's egress IPs and ranges under OpenShift SDN.
    pub egress: Networks,
}

impl<'a> View<'a> {
    /// The node must own every SAN.
    pub fn serving(&self, name: &NodeName, sans: &[Entry]) -> Verdict {
        let unregistered = Node::named(name.clone());
        let claimant = self.claimant(Gate::Serving, self.node(name.as_str()).unwrap_or(&unregistered));
        let mut verdict = claimant.verdict();
        let mut is_covered = claimant.host.is_some() || self.is_trusted_without_machine(&claimant);
        for san in sans {
            match self.vouch(&claimant, san).transpose() {
                Some(answer) => verdict.record(san, answer),
                None if claimant.host.is_some() => verdict.record(san, Err(Cause::NotOnMachine)),
                None if self.is_in_approved_network(claimant.node, san) => verdict.record(san, Ok(Voucher::ApproveIn)),
                None => {
                    verdict.record(san, Ok(Voucher::Nobody));
                    is_covered = false;
                }
            }
        }
        if claimant.host.is_none() && !(is_covered && verdict.is_clean()) {
            verdict.violations.insert(0, claimant.lack().into());
        }
        verdict
    }

    /// The fallback: a kubelet may have again what it already serves, unless that is reserved or now another's.
    pub fn renewal(&self, name: &NodeName, sans: &[Entry], served: &Served) -> Verdict {
        let mut verdict = self.serving(name, sans);
        let [asked, held] = [sans, &served.sans].map(|sans| sans.iter().map(Entry::address).collect::<BTreeSet<_>>());
        let is_egress =
            |address: &Option<&Address>| address.and_then(Address::ip).is_some_and(|ip| served.egress.contains(ip));
        // Egress IPs come and go, so a node that has any may also give up an IP.
        let may_go =
            |address: &Option<&Address>| !served.egress.is_empty() && address.is_some_and(|it| it.ip().is_some());
        if verdict.is_renewable() && asked.difference(&held).all(is_egress) && held.difference(&asked).all(may_go) {
            verdict.violations.clear();
            verdict.vouched = sans.iter().map(|san| (san.clone(), Voucher::Renewal)).collect();
        }
        verdict
    }

    /// `approveIn` applies to a node that has no candidate at all, and an IP of its own there.
    pub(super) fn is_trusted_without_machine(&self, claimant: &Claimant<'_, 'a>) -> bool {
        let networks = &self.config.nodes_without_machine.approve_in;
        let is_inside = |entry: &&Entry| entry.ip().is_some_and(|ip| networks.contains(ip));
        claimant.found.hosts.is_empty()
            && claimant.node.addresses.iter().filter(is_inside).any(|entry| self.vouch(claimant, entry).is_ok())
    }

    fn is_in_approved_network(&self, node: &Node, san: &Entry) -> bool {
        let networks = &self.config.nodes_without_machine.approve_in;
        san.ip().is_some_and(|ip| networks.contains(ip) && self.is_approvable(node, ip))
    }

    /// Whether `approveIn` can cover the IP. A VIP is stored on whichever node holds it, but is the cluster's.
    pub(super) fn is_approvable(&self, node: &Node, ip: IpAddr) -> bool {
        !self.facts().vips.contains(&ip) && node.ips().any(|stored| stored == ip)
    }
}
