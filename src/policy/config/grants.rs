//! `extraAddresses`, indexed so that a lookup costs the same with five grants or five thousand.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};

use super::values::{Glob, checked, dns_name, glob, or_default};
use crate::policy::model::{Address, DnsName, Networks};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// An item of `extraAddresses`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Grant {
    nodes: Glob,
    #[serde(default, deserialize_with = "or_default")]
    networks: Networks,
    #[serde(default, deserialize_with = "or_default")]
    names: BTreeSet<GrantedName>,
    #[serde(default, deserialize_with = "or_default")]
    shared: bool,
    #[serde(default, deserialize_with = "or_default")]
    secondary: bool,
}

/// Patterns sort first, so that a search for them need not pass the exact names.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum GrantedName {
    /// With `/` for each dot, so that a wildcard stops there.
    Pattern(Glob),
    Exact(DnsName),
}

/// All grants, by the nodes that they are for. Those that differ only in their addresses are merged.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Vec<Grant>")]
pub struct Grants {
    by_name: BTreeMap<String, Vec<Grant>>,
    by_pattern: BTreeMap<String, Vec<Grant>>,
}

/// The grants to one node.
pub struct NodeGrants<'a>(Vec<&'a Grant>);

/// What the grants to one node say about one address.
pub struct Granted {
    /// A grant has a network around this IP, or this very name.
    pub is_granted: bool,
    /// A grant is of this one address, and not only of a range around it.
    pub is_exact: bool,
    /// Other hosts may have it too.
    pub is_shared: bool,
    /// It is granted, but only by `secondary` grants.
    pub is_secondary: bool,
}

impl Grants {
    pub(crate) fn to(&self, node: &str) -> NodeGrants<'_> {
        let matching = self
            .by_pattern
            .values()
            .flatten()
            .filter(|grant| grant.nodes.matches(node));
        NodeGrants(
            self.by_name
                .get(node)
                .into_iter()
                .flatten()
                .chain(matching)
                .collect(),
        )
    }
}

impl NodeGrants<'_> {
    pub fn of(&self, address: &Address) -> Granted {
        let covers = |grant: &&&Grant| match address {
            Address::Ip(ip) => grant.networks.contains(*ip),
            Address::Name(name) => grant.names.contains(&GrantedName::Exact(name.clone())),
        };
        let grants: Vec<_> = self.0.iter().filter(covers).collect();
        Granted {
            is_granted: !grants.is_empty(),
            is_exact: grants
                .iter()
                .any(|grant| address.ip().is_none_or(|ip| grant.networks.has_exactly(ip))),
            is_shared: grants.iter().any(|grant| grant.shared),
            is_secondary: !grants.is_empty() && grants.iter().all(|grant| grant.secondary),
        }
    }

    pub fn has_pattern_for(&self, name: &str) -> bool {
        let path = name.replace('.', "/");
        self.0.iter().any(|grant| {
            let mut matches = grant.names.iter().map_while(|name| match name {
                GrantedName::Pattern(pattern) => Some(pattern.matches(&path)),
                GrantedName::Exact(_) => None,
            });
            matches.any(|is_match| is_match)
        })
    }
}

impl From<Vec<Grant>> for Grants {
    fn from(list: Vec<Grant>) -> Self {
        let mut all = Self::default();
        for grant in list {
            let nodes = grant.nodes.as_str();
            let index = if nodes.contains(WILDCARDS) {
                &mut all.by_pattern
            } else {
                &mut all.by_name
            };
            let known = index.entry(nodes.into()).or_default();
            match known
                .iter_mut()
                .find(|it| it.shared == grant.shared && it.secondary == grant.secondary)
            {
                Some(alike) => {
                    alike.networks.extend(grant.networks.iter());
                    alike.names.extend(grant.names);
                }
                None => known.push(grant),
            }
        }
        all
    }
}

impl<'de> Deserialize<'de> for GrantedName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| {
            if text.contains(WILDCARDS) {
                glob(&text.trim_end_matches('.').replace('.', "/")).map(Self::Pattern)
            } else {
                dns_name(text).map(Self::Exact)
            }
        })
    }
}
