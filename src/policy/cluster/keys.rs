//! The keys under which records are indexed, and on which verdicts depend.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    net::IpAddr,
    sync::Arc,
};

use crate::policy::model::{
    Address, ClusterId, Entry, Identity, MAX_ADDRESSES, Machine, MachineId, Node, NodeName,
    PrimaryIps, ProviderId, short_name,
};

/// A lookup that would find more records says only that there are many. A verdict then costs the same in any size of
/// cluster, and no change among those records wakes it.
const MAX_HITS: usize = 16;

/// Something that a record can be found by.
#[derive(Clone, Copy, Hash)]
pub enum IndexKey<'a> {
    /// The object's own name.
    ObjectName(&'a str),
    NodeRef(&'a str),
    NodeRefAndProvider(&'a str, ProviderId<'a>),
    /// Finds Nodes, and Machines that have no nodeRef.
    Provider(ProviderId<'a>),
    Ip(IpAddr, Phase),
    Name(&'a str, Phase),
    /// The first label of any of its names.
    ShortName(&'a str, Phase),
    PrimaryIp(IpAddr, Phase),
    /// Finds Machines that have neither a nodeRef nor an IP yet.
    AwaitsAddresses,
}

/// The two phases are indexed apart, so that many dead Nodes or bound Machines do not hide the one that matters.
#[derive(Clone, Copy, Hash)]
pub enum Phase {
    /// A Machine with a nodeRef, or a Ready Node.
    Active,
    Inactive,
}

/// Keeps the keys of one kind of record, and of one cluster's Machines, apart from all others.
#[derive(Clone, Copy, Hash)]
pub(super) enum Scope<'a> {
    Nodes,
    Machines(Option<&'a ClusterId>),
    AllMachines,
    Identities,
}

/// The hash of something that a verdict looked up. A verdict can change only when a record with one of its keys does.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct DependencyKey(u64);

impl Phase {
    pub const BOTH: [Self; 2] = [Self::Active, Self::Inactive];

    fn active_if(is_active: bool) -> Self {
        if is_active {
            Self::Active
        } else {
            Self::Inactive
        }
    }
}

impl<'a> IndexKey<'a> {
    pub fn of(address: &'a Address, phase: Phase) -> Self {
        match address {
            Address::Ip(ip) => Self::Ip(*ip, phase),
            Address::Name(name) => Self::Name(name, phase),
        }
    }

    /// The lowest bit says whether a lookup must return every record, however many there are.
    pub(super) fn within(self, scope: Scope<'_>) -> DependencyKey {
        let is_unlimited = matches!(
            self,
            Self::ObjectName(_) | Self::NodeRef(_) | Self::NodeRefAndProvider(..)
        );
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((scope, self));
        DependencyKey(hash << 1 | u64::from(is_unlimited))
    }
}

impl DependencyKey {
    /// Which Cluster API cluster the Nodes belong to.
    pub(super) const OWN_CLUSTER: Self = Self(1);

    /// How many records a lookup returns at most.
    pub(super) fn limit(self) -> usize {
        if self.0 & 1 == 0 {
            MAX_HITS
        } else {
            usize::MAX
        }
    }
}

/// A Machine, a Node or an identity.
pub(super) trait Indexed: PartialEq {
    type Id: Ord + Clone;

    fn id(&self) -> &Self::Id;
    fn keys(&self) -> BTreeSet<DependencyKey>;
}

impl Indexed for Machine {
    type Id = MachineId;

    fn id(&self) -> &MachineId {
        &self.id
    }

    fn keys(&self) -> BTreeSet<DependencyKey> {
        let node = self.node.as_deref();
        let phase = Phase::active_if(node.is_some());
        let mut keys = vec![
            IndexKey::ObjectName(&self.id.name),
            IndexKey::ShortName(short_name(&self.id.name), phase),
        ];
        keys.extend(
            node.map(IndexKey::NodeRef)
                .or(self.provider().map(IndexKey::Provider)),
        );
        for (_, address) in &self.addresses {
            keys.push(IndexKey::of(address, phase));
            keys.extend(
                address
                    .name()
                    .map(|name| IndexKey::ShortName(short_name(name), phase)),
            );
        }
        if node.is_none() && !self.is_deleting && self.usable_ips().next().is_none() {
            keys.push(IndexKey::AwaitsAddresses);
        }

        let cluster = self.cluster_id();
        let keys = keys
            .into_iter()
            .map(|key| key.within(Scope::Machines(cluster.as_ref())));
        let binding = node
            .zip(self.provider())
            .map(|(node, id)| IndexKey::NodeRefAndProvider(node, id));
        keys.chain(binding.map(|key| key.within(Scope::AllMachines)))
            .collect()
    }
}

impl Indexed for Node {
    type Id = NodeName;

    fn id(&self) -> &NodeName {
        &self.name
    }

    fn keys(&self) -> BTreeSet<DependencyKey> {
        let name = &self.name;
        let phase = Phase::active_if(self.is_ready);
        let primary = PrimaryIps::of(&self.addresses).first.and_then(Entry::ip);
        let addresses = self
            .addresses
            .iter()
            .take(MAX_ADDRESSES)
            .filter_map(Entry::address);

        let mut keys = vec![
            IndexKey::ObjectName(name),
            IndexKey::ShortName(short_name(name), phase),
        ];
        keys.extend(self.provider().map(IndexKey::Provider));
        keys.extend(primary.map(|ip| IndexKey::PrimaryIp(ip, phase)));
        keys.extend(addresses.map(|address| IndexKey::of(address, phase)));
        keys.into_iter()
            .map(|key| key.within(Scope::Nodes))
            .collect()
    }
}

impl Indexed for Identity {
    type Id = Arc<str>;

    fn id(&self) -> &Arc<str> {
        &self.key
    }

    fn keys(&self) -> BTreeSet<DependencyKey> {
        let key = match &self.machine {
            Some(machine) => IndexKey::ObjectName(machine),
            None => IndexKey::ShortName(short_name(&self.node), Phase::Active),
        };
        [key.within(Scope::Identities)].into()
    }
}
