//! Finds the Machine of a host that asks for its first client certificate, and so has nothing but a name.

use super::{
    candidates::{Candidates, Step},
    host::{Host, bound_to, hosts, prefer},
};
use crate::policy::{
    cluster::{Hits, IndexKey, Phase, View},
    config::NameSource,
    model::{AddressType, CLOCK_SKEW, DnsName, Identity, NodeName, domain, short_name},
};

/// A node name that is asked for, and how it may differ from a Machine's.
#[derive(Clone, Copy)]
pub struct NameQuery<'a, 'q> {
    pub view: &'a View<'a>,
    pub name: &'q NodeName,
    pub sources: &'q [NameSource],
    /// Whether a Machine may have the name under another domain.
    pub may_differ: bool,
}

impl<'a: 'q, 'q> NameQuery<'a, 'q> {
    pub fn new(view: &'a View<'a>, name: &'q NodeName) -> Self {
        Self {
            view,
            name,
            sources: &view.config.node_client_cert.name_sources,
            may_differ: view.config.is_short_or_in_domains(name),
        }
    }

    /// A Machine whose nodeRef holds the name comes first. Other bound hosts count only if no unbound one fits.
    pub fn find(self) -> Candidates<'a> {
        let by_name = self.by_name().unwrap_or_default();
        let mut bound = bound_to(self.view, self.name);
        bound.retain(|old| {
            !old.is_deleting()
                || by_name
                    .single()
                    .is_some_and(|new| !self.is_successor(new, *old))
        });
        Candidates::at(Step::Name, bound).unwrap_or(by_name)
    }

    /// A Machine that is being deleted makes way, but not for a host of the same short name in another domain.
    fn is_successor(self, new: Host<'a>, old: Host<'a>) -> bool {
        let own = self.name.as_str();
        let is_long_form =
            |name: &&str| domain(name).is_some() && short_name(name) == short_name(own);
        let old_names: Vec<_> = old.names().filter(is_long_form).collect();
        old_names.is_empty()
            || self
                .names(new)
                .any(|name| name == own || old_names.contains(&name))
    }

    fn by_name(self) -> Option<Candidates<'a>> {
        let own = self.name.as_str();
        // A name that is an IP has no short form.
        own.parse::<DnsName>().ok()?;
        let keys = |phase: Phase| {
            let mut keys = vec![IndexKey::Name(own, phase), IndexKey::ObjectName(own)];
            if self.may_differ {
                keys.push(IndexKey::ShortName(short_name(own), phase));
            }
            keys
        };
        let mut found = hosts(self.view, Phase::BOTH.map(keys).concat()).items;
        let is_exact = |host: &Host<'a>| self.names(*host).any(|name| name == own);
        let is_alike = |host: &Host<'a>| {
            self.names(*host)
                .any(|name| short_name(name) == short_name(own))
        };
        found.retain(|host| host.is_unbound() || host.node().is_some());
        found.retain(|host| is_exact(host) || self.may_differ && is_alike(host));
        prefer(&mut found, |host| !host.is_deleting());
        prefer(&mut found, is_exact);
        prefer(&mut found, |host| host.is_unbound());
        // Many hosts that are only alike lose to an exact name, as each of them would.
        let mut as_good = keys(Phase::Inactive);
        if found.iter().any(is_exact) {
            as_good = vec![IndexKey::Name(own, Phase::Inactive)];
        }
        let has_many = hosts(self.view, as_good).has_many;
        Candidates::among(
            Step::Name,
            Hits {
                items: found,
                has_many,
            },
        )
    }

    /// The host's names that can give an identity.
    fn names(self, host: Host<'a>) -> impl Iterator<Item = &'a str> {
        let listed = host.machine.addresses.iter().filter_map(|(kind, address)| {
            let source = match kind {
                AddressType::Hostname => NameSource::Hostname,
                AddressType::InternalDNS => NameSource::InternalDNS,
                _ => NameSource::ExternalDNS,
            };
            Some((source, address.name()?))
        });
        let all = listed.chain([(NameSource::MachineName, &*host.id().name)]);
        all.filter(move |(source, _)| self.sources.contains(source))
            .map(|(_, name)| name)
    }
}

/// The identities that were approved for this host.
pub fn identities_of(host: Host<'_>) -> Vec<&Identity> {
    let mut identities = naming_the_machine_of(host);
    for name in host.aliases() {
        identities.extend(
            host.view
                .identities(IndexKey::ShortName(short_name(name), Phase::Active)),
        );
    }
    identities.retain(|identity| is_for(identity, host));
    identities
}

fn naming_the_machine_of(host: Host<'_>) -> Vec<&Identity> {
    let copies = host.copies().map(|copy| copy.id.to_string());
    copies
        .flat_map(|id| host.view.identities(IndexKey::ObjectName(&id)))
        .collect()
}

/// Whether the client certificate of this new host went to another name.
pub(super) fn is_given_to_another(host: Host<'_>, name: &NodeName) -> bool {
    // A bound host is in doubt only on a record that names its Machine.
    if host.node().is_some() && naming_the_machine_of(host).is_empty() {
        return false;
    }
    let identities = identities_of(host);
    !identities.is_empty()
        && identities.iter().all(|identity| identity.node != *name)
        && host.is_new()
}

impl View<'_> {
    /// A copy of `identity` that names its Machine, and so can outlive its CSR. `None` once the host needs no such
    /// record.
    pub fn pin_identity(&self, identity: &Identity) -> Option<Identity> {
        let mut found = match &identity.machine {
            Some(machine) => hosts(self, [IndexKey::ObjectName(machine.rsplit('/').next()?)]).items,
            None => NameQuery::new(self, &identity.node).find().hosts,
        };
        found.retain(|host| identity.machine.is_some() || host.is_unbound());
        let host = found.into_iter().find(|host| is_for(identity, *host))?;
        if host.node() == Some(&identity.node) || !host.is_new() {
            return None;
        }
        Some(Identity {
            key: format!("{}/{}", host.id(), identity.node).into(),
            node: identity.node.clone(),
            machine: Some(host.id().to_string().into()),
            machine_uid: Some(host.machine.uid.clone()),
            created: None,
        })
    }
}

fn is_for(identity: &Identity, host: Host<'_>) -> bool {
    let is_this_name = match &identity.machine {
        Some(machine) => host.copies().any(|copy| copy.id.to_string() == **machine),
        // Other approvers do not record the Machine, so the node's name must tell.
        None => NameQuery::new(host.view, &identity.node).find().single() == Some(host),
    };
    // It may have been for an earlier Machine of this name.
    let is_this_machine = match (&identity.machine_uid, identity.created, host.created()) {
        (Some(uid), ..) => host.copies().any(|copy| copy.uid == *uid),
        (None, Some(asked), Some(created)) => asked.duration_since(created) >= -CLOCK_SKEW,
        _ => true,
    };
    is_this_name && is_this_machine
}
