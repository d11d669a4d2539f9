//! The settings, as `docs/configuration.md` describes them. A value that exists is valid.

use std::{fmt, time::Duration};

use glob::Pattern;
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, de::Error};

use super::{Address, DnsName, Networks, NodeName, Reason, name};

/// The config file.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// What the webhook does about a violation.
    pub mode: Mode,
    /// Reasons that the webhook only warns about.
    pub warn_only: Vec<Reason>,
    /// Whether CSRs are approved.
    pub approver: ApproverMode,
    /// The cluster's networks.
    pub networks: NetworkRules,
    /// Suffixes that a node may put after its short name.
    pub domains: Vec<DnsName>,
    /// What nodes own beyond their Machines.
    pub extra_addresses: Vec<Grant>,
    /// How a node with no Machine is treated.
    pub nodes_without_machine: NodesWithoutMachine,
    /// Names that no node may have.
    pub reserved_names: Vec<Glob>,
    /// Users whose writes the webhook lets through.
    pub exempt_users: Vec<String>,
    /// Nodes whose writes the webhook lets through.
    pub exempt_nodes: Vec<Glob>,
    /// A host's first certificate. Go ignores the case of keys, and HyperShift relies on it.
    #[serde(alias = "nodeclientcert", alias = "NodeClientCert")]
    pub node_client_cert: NodeClientCert,
}

/// What the webhook does with a write that has a bad address.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Mode {
    /// Denies it.
    #[default]
    Enforce,
    /// Stores it without the bad addresses.
    Repair,
    /// Stores it with a warning.
    Warn,
}

/// What the approver does with a good CSR.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum ApproverMode {
    /// Approves it.
    #[default]
    Active,
    /// Logs and counts it.
    DryRun,
    /// Nothing.
    Disabled,
}

/// `networks`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkRules {
    /// Where the first InternalIP belongs.
    pub primary: Networks,
    /// If not empty, where every IP must be.
    pub allowed: Networks,
    /// Where no IP may be.
    pub excluded: Networks,
    /// Adds to the discovered Service network.
    pub service: Networks,
}

/// An item of `extraAddresses`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    nodes: Glob,
    #[serde(default)]
    networks: Networks,
    #[serde(default)]
    names: Vec<DnsName>,
    /// Whether several hosts may have the address.
    #[serde(default)]
    pub shared: bool,
}

/// `nodesWithoutMachine`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NodesWithoutMachine {
    /// Whether the webhook lets such a node in.
    pub admit: bool,
    /// Where its stored IPs are approved.
    pub approve_in: Networks,
}

/// `nodeClientCert`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct NodeClientCert {
    /// Leaves client CSRs alone.
    #[serde(alias = "Disabled")]
    pub disabled: bool,
    /// How long after its Machine a host may ask.
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    /// Users and groups that may ask.
    pub requesters: Vec<String>,
}

/// A shell pattern for names, in which case does not matter.
#[derive(Clone, Debug, PartialEq)]
pub struct Glob(Pattern);

impl Default for NodesWithoutMachine {
    fn default() -> Self {
        Self { admit: true, approve_in: Networks::default() }
    }
}

impl Default for NodeClientCert {
    fn default() -> Self {
        let bootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
        Self { disabled: false, window: Duration::from_hours(2), requesters: vec![bootstrapper.into()] }
    }
}

impl Config {
    /// Whether the webhook lets a violation of this kind through with a warning.
    pub fn only_warns(&self, reason: Reason) -> bool {
        self.mode == Mode::Warn || self.warn_only.contains(&reason)
    }

    /// Whether the webhook and the audit leave this node alone.
    pub fn exempts_node(&self, node: &NodeName) -> bool {
        self.exempt_nodes.iter().any(|glob| glob.matches(node.as_str()))
    }

    /// Whether `name` is one label followed by one of `domains`.
    pub(super) fn knows_domain_of(&self, name: &str) -> bool {
        self.domains.iter().any(|known| Some(known.as_str()) == name::domain(name))
    }

    /// The widest grant of `address` to `node`.
    pub(super) fn grant(&self, node: &NodeName, address: &Address) -> Option<&Grant> {
        let covers = |grant: &&Grant| match address {
            Address::Ip(ip) => grant.networks.contains(*ip),
            Address::Name(name) => grant.names.contains(name),
        };
        let grants = self.extra_addresses.iter().filter(covers).filter(|grant| grant.nodes.matches(node.as_str()));
        grants.max_by_key(|grant| grant.shared)
    }
}

impl NodeClientCert {
    /// Whether a client CSR from this requester is nodevet's business.
    pub fn covers(&self, user: &str, groups: &[String]) -> bool {
        !self.disabled && self.requesters.iter().any(|requester| requester == user || groups.contains(requester))
    }
}

impl Glob {
    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}

/// Reads a duration as Go writes it, such as `137s` or `1m30s`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let text = if text == "0" { "0s" } else { text };
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("is not a duration such as 90s, 15m or 1h30m")
}

/// Reads a string and checks it in one step, so that an error points at the string's own line.
fn checked<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    deserializer: D,
    check: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    check(&text).map_err(|problem| D::Error::custom(format!("`{}` {problem}", crate::text::excerpt(&text))))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    checked(deserializer, parse_duration)
}

impl<'de> Deserialize<'de> for Glob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| match text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase() {
            name if name.is_empty() => Err("is empty".to_owned()),
            name => Pattern::new(&name).map(Self).map_err(|error| format!("is not a pattern: {}", error.msg)),
        })
    }
}

impl<'de> Deserialize<'de> for DnsName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| match text.contains('*') {
            true => Err("is a pattern, but a plain name is needed".to_owned()),
            // People write a suffix with its dot.
            false => text.strip_prefix('.').unwrap_or(text).parse().map_err(|flaw: super::Flaw| flaw.to_string()),
        })
    }
}

impl<'de> Deserialize<'de> for Networks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Network(#[serde(deserialize_with = "network")] ipnet::IpNet);
        fn network<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ipnet::IpNet, D::Error> {
            checked(deserializer, |text| Networks::read(text).ok_or("is not a CIDR or an IP address"))
        }
        Ok(Vec::<Network>::deserialize(deserializer)?.into_iter().map(|network| network.0).collect())
    }
}
