//! The rules that both gates share: whether a node owns an address, and who says so.

use super::{
    Address, Cause, Entry, Gate, Node, Verdict, View, Voucher,
    host::Host,
    index::Mention,
    matching::Found,
    name::{domain, label},
};

/// A node that wants addresses, and what was found of its Machine.
pub(super) struct Claimant<'n, 'a> {
    pub gate: Gate,
    pub node: &'n Node,
    pub found: Found<'a>,
    /// The host that it is judged by.
    pub host: Option<Host<'a>>,
}

impl Claimant<'_, '_> {
    /// A verdict with nothing in it yet.
    pub fn verdict(&self) -> Verdict {
        Verdict { matched: self.found.matched(), ..Verdict::new(self.gate, self.node.name.clone()) }
    }

    /// Why it has no host.
    pub fn lack(&self) -> Cause {
        if self.found.hosts.len() > 1 { Cause::AmbiguousMachine } else { Cause::NoMachine }
    }
}

impl<'a> View<'a> {
    pub(super) fn claimant<'n>(&self, gate: Gate, node: &'n Node) -> Claimant<'n, 'a> {
        let found = self.find_host(node);
        let host = if gate == Gate::Webhook { found.informative() } else { found.single() };
        Claimant { gate, node, found, host }
    }

    /// Applies `Malformed`, `Reserved` and `Taken`. `None` means that nobody vouches for the entry or objects to it.
    pub(super) fn vouch(&self, claimant: &Claimant<'_, 'a>, entry: &Entry) -> Result<Option<Voucher>, Cause> {
        let address = entry.value.as_ref().map_err(|malformed| Cause::Malformed(malformed.0))?;
        let (me, is_webhook) = (&claimant.node.name, claimant.gate == Gate::Webhook);
        if let Some(cause) = self.reserved(me, claimant.found.single(), address) {
            return Err(cause);
        }
        if claimant.found.single().is_some_and(|host| host.lists(address)) {
            return Ok(Some(Voucher::Machine));
        }
        let is_egress = address.ip().is_some_and(|ip| self.facts().egress_ips.get(&ip) == Some(me));
        let vip = address.ip().filter(|ip| self.facts().vips.contains(ip));
        // The cluster's VIPs lie in the nodes' subnet, but granting that does not mean them.
        let grant = (self.config.grants(me, address))
            .filter(|grant| grant.shared || vip.is_none_or(|vip| grant.singles_out(vip)))
            .max_by_key(|grant| grant.shared);
        // These move between hosts faster than Machines follow.
        let floating = (grant.is_some_and(|grant| grant.shared).then_some(Voucher::SharedGrant))
            .or((is_webhook && vip.is_some()).then_some(Voucher::Vip))
            .or((is_webhook && is_egress).then_some(Voucher::EgressIp));
        if floating.is_some() {
            return Ok(floating);
        }
        if let Some(cause) = self.taken(claimant, address, grant.is_some()) {
            return Err(cause);
        }
        Ok((grant.map(|_| Voucher::Grant))
            .or(is_egress.then_some(Voucher::EgressIp))
            .or_else(|| self.derived_name(claimant, address)))
    }

    /// Names that follow from the node's own, or from its Machine's.
    fn derived_name(&self, claimant: &Claimant<'_, 'a>, address: &Address) -> Option<Voucher> {
        let (name, own) = (address.name()?, claimant.node.name.as_str());
        let shares_label =
            |name: &str, aliases: &mut dyn Iterator<Item = &str>| aliases.map(label).any(|known| known == label(name));
        // A node picks its name, so it could pick any site's.
        let is_own_name_sound = claimant.gate == Gate::Webhook
            || domain(own).is_none()
            || self.config.knows_domain_of(own)
            || claimant.host.is_some_and(|host| shares_label(own, &mut host.aliases()));
        if name == own {
            return is_own_name_sound.then_some(Voucher::OwnName);
        }
        let is_machines_label = claimant.host.is_some_and(|host| shares_label(name, &mut host.names()));
        let voucher = match domain(name) {
            None if is_machines_label => Voucher::ShortForm,
            Some(_) if self.config.knows_domain_of(name) => {
                (is_machines_label || is_own_name_sound && label(own) == label(name)).then_some(Voucher::Domain)?
            }
            _ => return None,
        };
        (own == label(name) || !self.is_contested(claimant, label(name))).then_some(voucher)
    }

    /// Whether another host goes by this short name too.
    fn is_contested(&self, claimant: &Claimant<'_, 'a>, short: &str) -> bool {
        let me = &claimant.node.name;
        let is_rival = |host: Host<'a>| {
            Some(host) != claimant.host && host.node() != Some(me) && host.names().any(|name| label(name) == short)
        };
        // A renamed host leaves a dead Node behind, which is no other host.
        let is_other_host =
            |node: &Node| node.is_ready || self.find_host(node).hosts.iter().any(|host| Some(*host) != claimant.host);
        self.hosts(Mention::Label(short)).any(is_rival)
            || self.nodes(Mention::Label(short)).any(|node| node.name != *me && is_other_host(node))
    }
}
