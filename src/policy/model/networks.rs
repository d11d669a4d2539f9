//! Sets of IP networks.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
    sync::Arc,
};

use ipnet::{IpNet, Ipv4Net};

use crate::text;

/// How many a message names.
const MAX_SHOWN: usize = 16;

/// Some CIDRs. A lookup and a clone cost about the same with five or with five thousand.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Networks(Arc<NetworkIndex>);

#[derive(Clone, Debug, Default, Eq, PartialEq)]
struct NetworkIndex {
    list: Vec<IpNet>,
    /// Where each first appears in the list.
    positions: BTreeMap<IpNet, usize>,
    prefix_lengths: BTreeSet<u8>,
}

impl Networks {
    /// Reads one CIDR or bare IP. IPv4 in IPv6 form becomes IPv4, as it does in an address.
    pub fn read(text: &str) -> Option<IpNet> {
        let network = text
            .parse::<IpNet>()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
            .ok()?
            .trunc();
        match (network.addr().to_canonical(), network) {
            (IpAddr::V4(ip), IpNet::V6(_)) => Some(
                Ipv4Net::new(ip, network.prefix_len().checked_sub(96)?)
                    .ok()?
                    .into(),
            ),
            _ => Some(network),
        }
    }

    /// The first network that holds `ip`.
    pub fn find(&self, ip: IpAddr) -> Option<IpNet> {
        let lengths = self.0.prefix_lengths.iter();
        let around = lengths.filter_map(|length| IpNet::new(ip, *length).ok());
        let positions = around.filter_map(|network| self.0.positions.get(&network.trunc()));
        positions.min().map(|position| self.0.list[*position])
    }

    /// Whether one of them holds `ip`.
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.find(ip).is_some()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.list.is_empty()
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = IpNet> {
        self.0.list.iter().copied()
    }

    /// Whether one of them is this IP alone.
    pub(crate) fn has_exactly(&self, ip: IpAddr) -> bool {
        self.0.positions.contains_key(&ip.into())
    }

    pub(crate) fn extend(&mut self, networks: impl IntoIterator<Item = IpNet>) {
        let index = Arc::make_mut(&mut self.0);
        for network in networks {
            index
                .positions
                .entry(network.trunc())
                .or_insert(index.list.len());
            index.prefix_lengths.insert(network.prefix_len());
            index.list.push(network);
        }
    }
}

impl FromIterator<IpNet> for Networks {
    fn from_iter<I: IntoIterator<Item = IpNet>>(networks: I) -> Self {
        let mut all = Self::default();
        all.extend(networks);
        all
    }
}

impl fmt::Display for Networks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shortest = |network: &IpNet| {
            if network.prefix_len() == network.max_prefix_len() {
                network.addr().to_string()
            } else {
                network.to_string()
            }
        };
        let list = &self.0.list;
        f.write_str(&text::list(list.iter().take(MAX_SHOWN).map(shortest)))?;
        if list.len() > MAX_SHOWN {
            write!(f, " and {} more", list.len() - MAX_SHOWN)?;
        }
        Ok(())
    }
}

pub fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

/// What an IP is, if it can belong to no host.
pub fn special_use(ip: IpAddr) -> Option<&'static str> {
    match ip {
        _ if ip.is_loopback() => Some("a loopback address"),
        _ if ip.is_unspecified() => Some("the unspecified address"),
        _ if ip.is_multicast() => Some("a multicast address"),
        IpAddr::V4(ip) if ip.is_broadcast() => Some("the broadcast address"),
        _ => None,
    }
}

/// Whether another host could reach a host there.
pub fn is_usable(ip: IpAddr) -> bool {
    !is_link_local(ip) && special_use(ip).is_none()
}

/// The likely subnet of an IP. A Node does not give its prefix lengths.
pub fn usual_subnet(ip: IpAddr) -> IpNet {
    IpNet::new(ip, if ip.is_ipv4() { 24 } else { 64 }).map_or(ip.into(), |network| network.trunc())
}
