//! The settings, as `docs/configuration.md` describes them. A value that exists is valid.

mod values;

use std::{net::IpAddr, time::Duration};

use glob::Pattern;
use serde::Deserialize;
pub use values::parse_duration;
use values::{admit, or_default, requesters, window};

use super::{Address, DnsName, Networks, NodeName, Reason, name};

/// The config file.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// What the webhook does about a violation.
    #[serde(deserialize_with = "or_default")]
    pub mode: Mode,
    /// Reasons that the webhook only warns about.
    #[serde(deserialize_with = "or_default")]
    pub warn_only: Vec<Reason>,
    /// Whether CSRs are approved.
    #[serde(deserialize_with = "or_default")]
    pub approver: ApproverMode,
    /// The cluster's networks.
    #[serde(deserialize_with = "or_default")]
    pub networks: NetworkRules,
    /// Suffixes that a node may put after its short name.
    #[serde(deserialize_with = "or_default")]
    pub domains: Vec<DnsName>,
    /// What nodes own beyond their Machines.
    #[serde(deserialize_with = "or_default")]
    pub extra_addresses: Vec<Grant>,
    /// How a node with no Machine is treated.
    #[serde(deserialize_with = "or_default")]
    pub nodes_without_machine: NodesWithoutMachine,
    /// Names that no node may have.
    #[serde(deserialize_with = "or_default")]
    pub reserved_names: Vec<Glob>,
    /// Users whose writes the webhook lets through.
    #[serde(deserialize_with = "or_default")]
    pub exempt_users: Vec<String>,
    /// Nodes whose writes the webhook lets through.
    #[serde(deserialize_with = "or_default")]
    pub exempt_nodes: Vec<Glob>,
    /// A host's first certificate. Go ignores the case of keys, and HyperShift relies on it.
    #[serde(alias = "nodeclientcert", alias = "NodeClientCert", deserialize_with = "or_default")]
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
    #[serde(deserialize_with = "or_default")]
    pub primary: Networks,
    /// If not empty, where every IP must be.
    #[serde(deserialize_with = "or_default")]
    pub allowed: Networks,
    /// Where no IP may be.
    #[serde(deserialize_with = "or_default")]
    pub excluded: Networks,
    /// Adds to the discovered Service network.
    #[serde(deserialize_with = "or_default")]
    pub service: Networks,
}

/// An item of `extraAddresses`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    nodes: Glob,
    #[serde(default, deserialize_with = "or_default")]
    networks: Networks,
    #[serde(default, deserialize_with = "or_default")]
    names: Vec<DnsName>,
    /// Whether several hosts may have the address.
    #[serde(default, deserialize_with = "or_default")]
    pub shared: bool,
}

/// `nodesWithoutMachine`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NodesWithoutMachine {
    /// Whether the webhook lets such a node in.
    #[serde(deserialize_with = "admit")]
    pub admit: bool,
    /// Where its stored IPs are approved.
    #[serde(deserialize_with = "or_default")]
    pub approve_in: Networks,
}

/// `nodeClientCert`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct NodeClientCert {
    /// Leaves client CSRs alone.
    #[serde(alias = "Disabled", deserialize_with = "or_default")]
    pub disabled: bool,
    /// How long after its Machine a host may ask.
    #[serde(deserialize_with = "window")]
    pub window: Duration,
    /// Users and groups that may ask.
    #[serde(deserialize_with = "requesters")]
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

    /// Every grant of `address` to `node`.
    pub(super) fn grants(&self, node: &NodeName, address: &Address) -> impl Iterator<Item = &Grant> {
        let covers = move |grant: &&Grant| match address {
            Address::Ip(ip) => grant.networks.contains(*ip),
            Address::Name(name) => grant.names.contains(name),
        };
        self.extra_addresses.iter().filter(covers).filter(|grant| grant.nodes.matches(node.as_str()))
    }
}

impl Grant {
    /// Whether it has this IP by itself, and not just a network around it.
    pub(super) fn singles_out(&self, ip: IpAddr) -> bool {
        self.networks.has(ip.into())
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
