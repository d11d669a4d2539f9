//! What records can be found by.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::IpAddr,
};

use super::Record;
use crate::policy::model::{Address, Entry, MAX_ADDRESSES, StoredMachine, StoredNode, label};

/// Something that a record can be found by.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Mention<'a> {
    /// The object's own name.
    Called(&'a str),
    NodeRef(&'a str),
    Provider(&'a str),
    Address(&'a Address),
    /// The first label of one of its names.
    Label(&'a str),
    FirstIp(IpAddr),
}

/// Stands for something that a verdict looked up. A verdict can change only when a record with one of its topics does.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Topic(u64);

impl Mention<'_> {
    pub fn topic(self) -> Topic {
        Topic(BuildHasherDefault::<DefaultHasher>::default().hash_one(self))
    }
}

impl Record for StoredMachine {
    fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        let machine = &self.machine;
        let addresses = machine.addresses.iter().map(|(_, address)| address);
        let names = addresses.clone().filter_map(Address::name).chain([&*machine.id.name]);
        [Mention::Called(&machine.id.name)]
            .into_iter()
            .chain(machine.node.as_ref().map(|node| Mention::NodeRef(node.as_str())))
            .chain(machine.provider_id.as_deref().map(Mention::Provider))
            .chain(addresses.map(Mention::Address))
            .chain(names.map(|name| Mention::Label(label(name))))
    }
}

impl Record for StoredNode {
    fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        let node = &self.node;
        [Mention::Called(node.name.as_str()), Mention::Label(label(node.name.as_str()))]
            .into_iter()
            .chain(node.provider_id.as_deref().map(Mention::Provider))
            .chain(node.ips().next().map(Mention::FirstIp))
            .chain(node.addresses.iter().take(MAX_ADDRESSES).filter_map(Entry::address).map(Mention::Address))
    }
}
