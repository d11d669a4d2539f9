//! What is kept of a Node.

use std::net::IpAddr;

use jiff::Timestamp;

use super::{Address, AddressDigest, AddressType, Entry, MAX_ADDRESSES, NodeName};

/// `spec.providerID`. Azure's and vSphere's controllers disagree on its case.
pub type ProviderId<'a> = unicase::Ascii<&'a str>;

/// Whether both are known, and are one host's.
pub fn providers_agree(one: Option<ProviderId<'_>>, other: Option<ProviderId<'_>>) -> bool {
    one.is_some() && one == other
}

/// Whether both are known, and are two hosts'.
pub fn providers_conflict(one: Option<ProviderId<'_>>, other: Option<ProviderId<'_>>) -> bool {
    one.is_some() && other.is_some() && one != other
}

/// The fields of a Node that nodevet reads. A heartbeat changes none of them.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Node {
    /// Its name.
    pub name: NodeName,
    /// Tells it from an earlier Node of that name.
    pub uid: Box<str>,
    /// When it was made.
    pub created: Option<Timestamp>,
    /// `spec.providerID`.
    pub provider_id: Option<Box<str>>,
    /// `status.addresses`, in order.
    pub addresses: Box<[Entry]>,
    /// The label that records a trusted writer's addresses.
    pub digest: Option<AddressDigest>,
    /// The kubelet's `--node-ip`.
    pub provided_ips: Box<[IpAddr]>,
    /// Whether it has a control-plane role label.
    pub is_control_plane: bool,
    /// Whether its Ready condition is true.
    pub is_ready: bool,
    /// Whether its kubelet is still starting, so that it has never been Ready.
    pub is_starting: bool,
    /// When it stopped being Ready. `None` if it is Ready, or does not say.
    pub not_ready_since: Option<Timestamp>,
    /// Where its kubelet listens.
    pub kubelet_port: Option<u16>,
}

impl Node {
    /// A node of which only the name is known.
    pub fn named(name: NodeName) -> Self {
        Self {
            name,
            uid: Box::default(),
            created: None,
            provider_id: None,
            addresses: Box::default(),
            digest: None,
            provided_ips: Box::default(),
            is_control_plane: false,
            is_ready: false,
            is_starting: false,
            not_ready_since: None,
            kubelet_port: None,
        }
    }

    pub(crate) fn provider(&self) -> Option<ProviderId<'_>> {
        self.provider_id.as_deref().map(ProviderId::new)
    }

    /// Its IPs, whatever their type.
    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses
            .iter()
            .take(MAX_ADDRESSES)
            .filter_map(Entry::ip)
    }

    /// The IP that the API server connects to.
    pub fn first_internal_ip(&self) -> Option<IpAddr> {
        self.addresses.iter().find_map(Entry::internal_ip)
    }
}

/// Where an address stands in a Node's list.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Position {
    /// It is a name, or any other IP.
    Secondary,
    /// It is the primary IP of the other IP family.
    FirstOfFamily,
    /// It is the primary IP.
    First,
}

impl Position {
    pub fn is_primary(self) -> bool {
        self != Self::Secondary
    }
}

/// The entries at which a Node is reached: its first InternalIP, or else ExternalIP, or else a Hostname that is an IP.
#[derive(Clone, Copy)]
pub struct PrimaryIps<'a> {
    pub first: Option<&'a Entry>,
    other_family: Option<&'a Entry>,
}

impl<'a> PrimaryIps<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let first_where = |is_wanted: &dyn Fn(IpAddr) -> bool| {
            let kinds = [
                AddressType::InternalIP,
                AddressType::ExternalIP,
                AddressType::Hostname,
            ];
            kinds.into_iter().find_map(|kind| {
                entries
                    .iter()
                    .find(|entry| entry.kind == kind && entry.ip().is_some_and(is_wanted))
            })
        };
        let first = first_where(&|_| true);
        let is_v4 = first.and_then(Entry::ip).is_some_and(|ip| ip.is_ipv4());
        Self {
            first,
            other_family: first_where(&|ip| ip.is_ipv4() != is_v4),
        }
    }

    pub fn entries(self) -> impl Iterator<Item = &'a Entry> {
        self.first.into_iter().chain(self.other_family)
    }

    /// The one in the same family as `ip`.
    pub fn in_family_of(self, ip: IpAddr) -> Option<IpAddr> {
        self.entries()
            .filter_map(Entry::ip)
            .find(|primary| primary.is_ipv4() == ip.is_ipv4())
    }

    pub fn position(self, address: &Address) -> Position {
        if self.first.and_then(Entry::address) == Some(address) {
            Position::First
        } else if self.other_family.and_then(Entry::address) == Some(address) {
            Position::FirstOfFamily
        } else {
            Position::Secondary
        }
    }
}
