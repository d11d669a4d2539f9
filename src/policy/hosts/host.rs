//! A host: one Machine, or two that mirror each other in the two APIs.

use std::net::IpAddr;

use jiff::Timestamp;

use crate::policy::model::{Address, AddressType, Machine, MachineApi, MachineId, Node, NodeName, is_usable};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    /// The copy whose addresses count.
    pub machine: &'a Machine,
    pub(super) mirror: Option<&'a Machine>,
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
        self.addresses(|_| true).filter_map(Address::ip).filter(|ip| is_usable(*ip))
    }
}

impl PartialEq for Host<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

pub(super) fn conflict(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}
