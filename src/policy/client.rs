//! Judges a host's request for its first identity.

use jiff::{SignedDuration, Timestamp};

use super::{
    Address, AddressType, Cause, Entry, Gate, Node, NodeName, Step, Verdict, View, Violation,
    host::{Host, distinct},
    index::Mention,
    matching::{Found, prefer},
    name::{domain, label},
    ownership::Claimant,
};

/// The Machine and the CSR may have been stamped by different API servers.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);

impl<'a> View<'a> {
    /// Exactly one new Machine must be waiting for a node of this name. `asked` is when the CSR was made.
    pub fn client(&self, name: &NodeName, asked: Option<Timestamp>) -> Verdict {
        let (node, entry) = (Node::named(name.clone()), Entry::read(AddressType::InternalDNS, name.as_str()));
        let awaiting = || self.awaiting(name.as_str(), self.config.knows_domain_of(name.as_str()));
        let found = entry.address().and_then(|_| Found::at(Step::Name, awaiting())).unwrap_or_default();
        let bound = found.hosts.iter().find_map(|host| host.node());
        let claimant = Claimant { gate: Gate::Client, node: &node, host: found.single(), found };

        let lack = (claimant.host.is_none() && bound.is_none()).then(|| claimant.lack());
        let reserved = entry.address().and_then(|address| self.reserved(name, claimant.host, address));
        let registered =
            self.node(name.as_str()).or_else(|| self.joined_as(claimant.host.filter(|host| host.is_free())?));
        let causes = [
            registered.map(|node| Cause::NodeExists(node.name.clone())),
            bound.cloned().map(Cause::MachineBound),
            claimant.host.and_then(|host| self.outside_window(host, asked)),
        ];
        let reserved = reserved.map(|cause| Violation::of(&Entry { kind: AddressType::Hostname, ..entry }, cause));
        let violations = lack.map(Violation::from).into_iter().chain(reserved);
        Verdict {
            violations: violations.chain(causes.into_iter().flatten().map(Into::into)).collect(),
            ..claimant.verdict()
        }
    }

    /// Stricter than the step that finds a Node's Machine by name. Bound hosts come back only if no other fits.
    pub(super) fn awaiting(&self, own: &str, is_domain_known: bool) -> Vec<Host<'a>> {
        let names = |host: &Host<'a>| {
            host.addresses(|kind| matches!(kind, AddressType::Hostname | AddressType::InternalDNS))
                .filter_map(Address::name)
        };
        let may_differ = domain(own).is_none() || is_domain_known;
        let mut hosts = distinct(self.hosts(Mention::Label(label(own))));
        hosts.retain(|host| host.is_free() || host.node().is_some());
        hosts.retain(|host| names(host).any(|name| name == own || may_differ && label(name) == label(own)));
        prefer(&mut hosts, |host| !host.machine.is_deleting);
        prefer(&mut hosts, |host| names(host).any(|name| name == own));
        prefer(&mut hosts, |host| host.is_free());
        hosts
    }

    /// One host gets one identity, even in the moment before its nodeRef is set.
    fn joined_as(&self, host: Host<'a>) -> Option<&'a Node> {
        let is_this_host = |node: &&Node| match host.provider_id().zip(node.provider_id.as_deref()) {
            Some((hosts, nodes)) => hosts == nodes,
            // A like name alone may be a dead Node's, or another host's.
            None => {
                let has_other_ips = host.usable_ips().next().is_some()
                    && node.ips().next().is_some()
                    && !node.ips().any(|ip| host.lists(&ip.into()));
                node.is_ready && self.by_identity(node).is_some() && !has_other_ips
            }
        };
        self.claimants(host).find(is_this_host)
    }

    fn outside_window(&self, host: Host<'a>, asked: Option<Timestamp>) -> Option<Cause> {
        let window = self.config.node_client_cert.window;
        let delay = asked.zip(host.created()).map(|(asked, created)| asked.duration_since(created));
        let is_inside =
            |delay: SignedDuration| delay >= -CLOCK_SKEW && (delay.is_negative() || delay.unsigned_abs() <= window);
        (!delay.is_some_and(is_inside)).then_some(Cause::OutsideWindow { delay, window })
    }
}
