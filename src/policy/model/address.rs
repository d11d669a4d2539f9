//! Addresses as values, and the strict reading of a Node's entries and a CSR's SANs.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use derive_more::Display;

use super::{AddressError, DnsName};
use crate::text;

/// The most entries on a Node, and SANs in a CSR, that are looked at. A longer list is refused whole.
pub const MAX_ADDRESSES: usize = 4096;

pub type AddressSet<'a> = BTreeSet<&'a Address>;

/// An IP or a name, whatever its spelling.
#[derive(Clone, Debug, Display, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Address {
    /// Never an IPv4 address in IPv6 form.
    Ip(IpAddr),
    /// A host name.
    Name(DnsName),
}

/// What an entry claims to be.
#[derive(
    Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, strum::Display, strum::EnumString,
)]
pub enum AddressType {
    /// An IP that the cluster can reach.
    InternalIP,
    /// An IP that is reachable from outside.
    ExternalIP,
    /// A name, or on a Node an IP.
    Hostname,
    /// A name that resolves inside the cluster.
    InternalDNS,
    /// A name that resolves outside.
    ExternalDNS,
    /// A type that Kubernetes does not define. It is judged by its value.
    #[strum(to_string = "address")]
    Other,
    /// A subject alternative name.
    #[strum(to_string = "SAN")]
    San,
}

/// One item of a Node's `status.addresses`, or one SAN.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Entry {
    /// What it claims to be.
    pub kind: AddressType,
    /// The address, or what is wrong and a printable excerpt of the text.
    pub value: Result<Address, Box<(AddressError, String)>>,
}

impl AddressType {
    pub(crate) fn is_for_ips(self) -> bool {
        matches!(self, Self::InternalIP | Self::ExternalIP)
    }
}

impl From<IpAddr> for Address {
    fn from(ip: IpAddr) -> Self {
        Self::Ip(ip.to_canonical())
    }
}

impl Address {
    /// The IP, if it is one.
    pub fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Ip(ip) => Some(*ip),
            Self::Name(_) => None,
        }
    }

    /// The name, if it is one.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Ip(_) => None,
            Self::Name(name) => Some(name),
        }
    }

    pub(crate) fn is_name_of(&self, node: &str) -> bool {
        self.name() == Some(node)
    }
}

impl Entry {
    /// Reads an item of a Node's list. The text of a [`AddressType::San`] is a DNS name.
    pub fn read(kind: AddressType, text: &str) -> Self {
        let ip = || {
            AddressError::check_present(text)?;
            text.parse::<IpAddr>()
                .map(Address::from)
                .map_err(|_| AddressError::NotAnIp)
        };
        let name = || text.parse().map(Address::Name);
        let value = match kind {
            AddressType::InternalIP | AddressType::ExternalIP => ip(),
            AddressType::Hostname | AddressType::Other => ip().or_else(|_| name()),
            AddressType::InternalDNS | AddressType::ExternalDNS | AddressType::San => name(),
        };
        Self {
            kind,
            value: value.map_err(|error| Box::new((error, text::excerpt(text)))),
        }
    }

    /// An IP SAN.
    pub fn ip_san(ip: IpAddr) -> Self {
        Self {
            kind: AddressType::San,
            value: Ok(ip.into()),
        }
    }

    /// The address, unless the entry is malformed.
    pub fn address(&self) -> Option<&Address> {
        self.value.as_ref().ok()
    }

    /// The IP, whatever the type.
    pub fn ip(&self) -> Option<IpAddr> {
        self.address()?.ip()
    }

    /// The IP, if the type is InternalIP.
    pub fn internal_ip(&self) -> Option<IpAddr> {
        if self.kind == AddressType::InternalIP {
            self.ip()
        } else {
            None
        }
    }

    /// The IP, if the type is InternalIP or ExternalIP.
    pub(crate) fn typed_ip(&self) -> Option<IpAddr> {
        if self.kind.is_for_ips() {
            self.ip()
        } else {
            None
        }
    }

    /// Whether it is the entry that the webhook adds to make a cloud controller write the Node's list.
    pub(crate) fn is_refresh_of(&self, node: &str) -> bool {
        self.kind == AddressType::Other && self.is_name_of(node)
    }

    pub(crate) fn is_name_of(&self, node: &str) -> bool {
        self.address().and_then(Address::name) == Some(node)
    }

    /// The value alone, as printable text.
    pub fn text(&self) -> String {
        self.value
            .as_ref()
            .map_or_else(|malformed| malformed.1.clone(), Address::to_string)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Ok(address) => write!(f, "{} {address}", self.kind),
            Err(malformed) => write!(f, "{} \"{}\"", self.kind, malformed.1),
        }
    }
}
