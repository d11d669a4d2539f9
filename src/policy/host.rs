//! A host: one Machine, or two that mirror each other in the two APIs.

use std::net::IpAddr;

use jiff::Timestamp;

use super::{Address, AddressType, Machine, MachineApi, MachineId, Node, NodeName, View, index::Mention, networks};

#[derive(Clone, Copy)]
pub(super) struct Host<'a> {
    /// The copy whose addresses count.
    pub machine: &'a Machine,
    mirror: Option<&'a Machine>,
}

impl<'a> View<'a> {
    pub(super) fn host_of(&self, machine: &'a Machine) -> Host<'a> {
        let is_mutual = |other: &&Machine| self.mirror_of(other).is_some_and(|back| back.id == machine.id);
        let Some(other) = self.mirror_of(machine).filter(is_mutual) else { return Host { machine, mirror: None } };
        let (openshift, cluster_api) =
            if machine.id.api == MachineApi::OpenShift { (machine, other) } else { (other, machine) };
        match openshift.authority {
            Some(MachineApi::ClusterApi) => Host { machine: cluster_api, mirror: Some(openshift) },
            None if openshift.addresses.is_empty() => Host { machine: cluster_api, mirror: Some(openshift) },
            _ => Host { machine: openshift, mirror: Some(cluster_api) },
        }
    }

    /// The one namesake in the other API that can be the same host.
    fn mirror_of(&self, machine: &Machine) -> Option<&'a Machine> {
        let namesakes = self.machines(Mention::Called(&machine.id.name));
        let mut fitting: Vec<_> = namesakes
            .filter(|other| other.id.api != machine.id.api)
            .filter(|other| !conflict(other.provider_id.as_deref(), machine.provider_id.as_deref()))
            .collect();
        if fitting.len() > 1 {
            fitting.retain(|other| other.provider_id.is_some() && other.provider_id == machine.provider_id);
        }
        fitting.pop().filter(|_| fitting.is_empty())
    }
}

impl<'a> Host<'a> {
    pub fn id(self) -> &'a MachineId {
        &self.machine.id
    }

    pub fn copies(self) -> impl Iterator<Item = &'a Machine> {
        [self.machine].into_iter().chain(self.mirror)
    }

    pub fn node(self) -> Option<&'a NodeName> {
        self.copies().find_map(|copy| copy.node.as_ref())
    }

    pub fn provider_id(self) -> Option<&'a str> {
        self.copies().find_map(|copy| copy.provider_id.as_deref())
    }

    /// A mirror that is made later does not make the host new.
    pub fn created(self) -> Option<Timestamp> {
        self.copies().filter_map(|copy| copy.created).min()
    }

    /// Whether a node may still find it by anything but nodeRef.
    pub fn is_free(self) -> bool {
        self.node().is_none() && !self.machine.is_deleting
    }

    /// A management cluster also holds other clusters' Machines, whose nodes may have the same names.
    pub fn is_foreign_to(self, node: &Node) -> bool {
        self.is_cluster_api() && conflict(self.provider_id(), node.provider_id.as_deref())
    }

    /// Cluster API keeps a cluster's Machines in one namespace.
    pub fn is_in_another_cluster_than(self, other: Self) -> bool {
        self.is_cluster_api() && other.is_cluster_api() && self.id().namespace != other.id().namespace
    }

    fn is_cluster_api(self) -> bool {
        self.copies().all(|copy| copy.id.api == MachineApi::ClusterApi)
    }

    pub fn lists(self, address: &Address) -> bool {
        self.addresses(|_| true).any(|listed| listed == address)
    }

    pub fn addresses(self, is_wanted: fn(AddressType) -> bool) -> impl Iterator<Item = &'a Address> {
        self.machine.addresses.iter().filter(move |(kind, _)| is_wanted(*kind)).map(|(_, address)| address)
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.addresses(|_| true).filter_map(Address::name)
    }

    /// What it lists, and the Machine's own name.
    pub fn aliases(self) -> impl Iterator<Item = &'a str> {
        self.names().chain([&*self.id().name])
    }

    pub fn usable_ips(self) -> impl Iterator<Item = IpAddr> {
        self.addresses(|_| true).filter_map(Address::ip).filter(|ip| networks::is_usable(*ip))
    }
}

impl PartialEq for Host<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// Each host once, in a fixed order.
pub(super) fn distinct<'a>(hosts: impl Iterator<Item = Host<'a>>) -> Vec<Host<'a>> {
    let mut hosts: Vec<_> = hosts.collect();
    hosts.sort_by_key(|host| host.id());
    hosts.dedup();
    hosts
}

fn conflict(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}
