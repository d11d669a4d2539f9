//! Judges the SANs of a serving certificate.

use std::collections::BTreeSet;

use crate::policy::{
    hosts::{Directory, Subject},
    model::{Address, Entry, Gate, Networks, Node, NodeName},
    rules::{self, AddressRule, Place, Verdict, no_machine, not_on_machine, reserved, taken},
    witnesses::Voucher,
};

const RULES: &[AddressRule] = &[reserved::test, taken::test, not_on_machine::test];

pub fn serving(directory: &Directory<'_>, name: &NodeName, sans: &[Entry]) -> Verdict {
    let unregistered = Node::named(name.clone());
    let subject = Subject::of(directory, Gate::Serving, directory.records.node(name.as_str()).unwrap_or(&unregistered));
    let mut verdict = Verdict::on(&subject);
    sans.iter().for_each(|san| verdict.record(san, rules::judge(&subject, RULES, san, Place::default())));
    let is_covered = || is_taken_at_its_word(&subject) && verdict.unvouched().next().is_none() && verdict.is_clean();
    if let Some(lack) = no_machine::test(&subject).filter(|_| !is_covered()) {
        verdict.violations.insert(0, lack.into());
    }
    verdict
}

/// `approveIn` applies to a node that has no candidate at all, and an IP of its own there.
pub(super) fn is_taken_at_its_word(subject: &Subject<'_>) -> bool {
    let networks = &subject.config.nodes_without_machine.approve_in;
    subject.found.hosts.is_empty() && undisputed(subject).filter_map(Entry::ip).any(|ip| networks.contains(ip))
}

/// The stored entries to which no rule objects.
pub(super) fn undisputed<'a>(subject: &Subject<'a>) -> impl Iterator<Item = &'a Entry> {
    subject.node.addresses.iter().filter(|entry| rules::judge(subject, RULES, entry, Place::default()).is_ok())
}

/// What a kubelet was seen to serve, under a certificate that was verified to be this node's.
#[derive(Clone, Debug, Default)]
pub struct Served {
    /// That certificate's SANs.
    pub sans: Vec<Entry>,
    /// The node's egress IPs and ranges under OpenShift SDN.
    pub egress: Networks,
}

impl Served {
    /// Clears a verdict that lacks only a witness, if `sans` are what the kubelet serves.
    pub(crate) fn renew(&self, mut verdict: Verdict, sans: &[Entry]) -> Verdict {
        let [asked, held] = [sans, &self.sans].map(|sans| sans.iter().map(Entry::address).collect::<BTreeSet<_>>());
        let is_egress =
            |address: &Option<&Address>| address.and_then(Address::ip).is_some_and(|ip| self.egress.contains(ip));
        // Egress IPs come and go, so a node that has any may also give up an IP.
        let may_go =
            |address: &Option<&Address>| !self.egress.is_empty() && address.is_some_and(|it| it.ip().is_some());
        if verdict.is_renewable() && asked.difference(&held).all(is_egress) && held.difference(&asked).all(may_go) {
            verdict.violations.clear();
            verdict.vouched = sans.iter().map(|san| (san.clone(), Voucher::Renewal)).collect();
        }
        verdict
    }
}
