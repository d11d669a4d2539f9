//! A host: one Machine, or the two under which OpenShift keeps it in both Machine APIs.

use std::net::IpAddr;

use itertools::{Itertools, chain};
use jiff::{SignedDuration, Timestamp};

use crate::policy::{
    cluster::{Hits, IndexKey, View},
    model::{
        Address, AddressSet, ClusterId, Machine, MachineApi, MachineId, Node, NodeName, ProviderId,
        domain, providers_agree, providers_conflict, short_name,
    },
};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub(super) view: &'a View<'a>,
    /// The copy whose addresses count.
    pub machine: &'a Machine,
    mirror: Option<&'a Machine>,
}

/// This cluster's hosts that have one of the keys, each once and in a fixed order.
pub fn hosts<'a, 'k>(
    view: &'a View<'a>,
    keys: impl IntoIterator<Item = IndexKey<'k>>,
) -> Hits<Host<'a>> {
    let cluster = view.own_cluster().id();
    let mut items = Vec::new();
    let mut has_many = false;
    for key in keys {
        for scope in [None, cluster].into_iter().dedup() {
            let machines = view.machines(scope, key);
            has_many |= machines.has_many;
            items.extend(
                machines
                    .items
                    .into_iter()
                    .map(|machine| Host::of(view, cluster, machine)),
            );
        }
    }
    items.sort_by_key(|host| host.id());
    items.dedup();
    Hits { items, has_many }
}

/// The hosts whose nodeRef is `name`.
pub(super) fn bound_to<'a>(view: &'a View<'a>, name: &NodeName) -> Vec<Host<'a>> {
    let found = hosts(view, [IndexKey::NodeRef(name)]);
    found.filter(|host| host.node() == Some(name)).items
}

impl<'a> Host<'a> {
    fn of(view: &'a View<'a>, cluster: Option<&ClusterId>, mut machine: &'a Machine) -> Self {
        let mirror_of = |machine: &Machine| mirror_of(view, cluster?, machine);
        let mut mirror = mirror_of(machine).filter(|other| mirror_of(other) == Some(machine));
        if let Some(other) = mirror {
            let openshift = if machine.id.api == MachineApi::OpenShift {
                machine
            } else {
                other
            };
            let usual = if openshift.addresses.is_empty() {
                MachineApi::ClusterApi
            } else {
                MachineApi::OpenShift
            };
            if other.id.api == openshift.authority.unwrap_or(usual) {
                mirror = Some(machine);
                machine = other;
            }
        }
        Self {
            view,
            machine,
            mirror,
        }
    }

    pub fn id(self) -> &'a MachineId {
        &self.machine.id
    }

    pub fn copies(self) -> impl Iterator<Item = &'a Machine> {
        chain([self.machine], self.mirror)
    }

    /// Its nodeRef.
    pub fn node(self) -> Option<&'a NodeName> {
        self.copies().find_map(|copy| copy.node.as_ref())
    }

    pub fn provider(self) -> Option<ProviderId<'a>> {
        self.copies().find_map(Machine::provider)
    }

    pub fn has_provider_of(self, node: &Node) -> bool {
        providers_agree(self.provider(), node.provider())
    }

    pub fn has_other_provider_than(self, node: &Node) -> bool {
        providers_conflict(self.provider(), node.provider())
    }

    /// A mirror that is made later does not make the host new.
    pub fn created(self) -> Option<Timestamp> {
        self.copies().filter_map(|copy| copy.created).min()
    }

    /// Whether `nodeClientCert.window` has yet to end for it.
    pub fn is_new(self) -> bool {
        let window = self.view.config.node_client_cert.window.try_into();
        !self
            .view
            .has_passed(window.unwrap_or(SignedDuration::MAX), self.created())
    }

    pub fn is_deleting(self) -> bool {
        self.machine.is_deleting
    }

    /// Whether a node may still match it by anything but nodeRef.
    pub fn is_unbound(self) -> bool {
        self.node().is_none() && !self.is_deleting()
    }

    pub fn is_joining(self) -> bool {
        self.is_unbound() && self.is_new()
    }

    pub(super) fn is_cluster_api(self) -> bool {
        self.mirror.is_none() && self.id().api == MachineApi::ClusterApi
    }

    pub fn addresses(self) -> AddressSet<'a> {
        self.machine
            .addresses
            .iter()
            .map(|(_, address)| address)
            .collect()
    }

    pub fn first_ip(self) -> Option<IpAddr> {
        self.machine.usable_ips().next()
    }

    pub fn has_ips(self) -> bool {
        self.first_ip().is_some()
    }

    /// How many of the Node's IPs it lists.
    pub fn ips_shared_with(self, node: &Node) -> usize {
        let listed = self.addresses();
        node.ips()
            .filter(|ip| listed.contains(&Address::Ip(*ip)))
            .count()
    }

    pub fn lists_an_ip_of(self, node: &Node) -> bool {
        self.ips_shared_with(node) > 0
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.machine
            .addresses
            .iter()
            .filter_map(|(_, address)| address.name())
    }

    pub fn lists_short_name(self, short: &str) -> bool {
        self.names().any(|name| short_name(name) == short)
    }

    /// The names that it lists, and the Machine's own name.
    pub fn aliases(self) -> impl Iterator<Item = &'a str> {
        self.names().chain([&*self.id().name])
    }

    /// Whether a node's name is one of the host's, with or without a domain.
    pub fn has_name(self, own: &str) -> bool {
        self.aliases().any(|name| {
            let may_differ = domain(name).is_none() || self.view.config.is_short_or_in_domains(own);
            name == own || may_differ && short_name(name) == short_name(own)
        })
    }
}

impl PartialEq for Host<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// The one Machine of the same name in the other API that can be the same host.
fn mirror_of<'a>(view: &View<'a>, cluster: &ClusterId, machine: &Machine) -> Option<&'a Machine> {
    let other_api = (machine.id.api == MachineApi::OpenShift).then_some(cluster);
    let mut others = view
        .machines(other_api, IndexKey::ObjectName(&machine.id.name))
        .items;
    others.retain(|other| {
        other.id.name == machine.id.name
            && !providers_conflict(other.provider(), machine.provider())
    });
    prefer(&mut others, |other| {
        providers_agree(other.provider(), machine.provider())
    });
    others.into_iter().exactly_one().ok()
}

/// Keeps only the better ones, if there are any.
pub(super) fn prefer<T>(items: &mut Vec<T>, is_better: impl Fn(&T) -> bool) {
    if items.len() > 1 && items.iter().any(&is_better) {
        items.retain(is_better);
    }
}
