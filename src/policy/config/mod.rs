//! The settings, as `docs/configuration.md` describes them. A value that exists is valid.

mod grants;
mod values;

use std::{collections::BTreeSet, time::Duration};

pub use grants::Grants;
pub(super) use grants::NodeGrants;
use serde::{Deserialize, Deserializer};
pub use values::{Glob, NameRegex};
use values::{Period, lifetime, or_default, users};

use super::model::{self, DnsName, Networks, NodeName, Reason};
pub use crate::text::parse_duration;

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
    pub domains: BTreeSet<DnsName>,
    /// What nodes own beyond their Machines.
    #[serde(deserialize_with = "or_default")]
    pub extra_addresses: Grants,
    /// Users whose word on a Node's addresses counts, such as a cloud controller that asks the cloud.
    #[serde(deserialize_with = "users")]
    pub trusted_writers: Vec<String>,
    /// The longest lifetime that a CSR may ask for.
    #[serde(deserialize_with = "lifetime")]
    pub max_certificate_lifetime: Option<Duration>,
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
    #[serde(
        alias = "nodeclientcert",
        alias = "NodeClientCert",
        deserialize_with = "or_default"
    )]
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
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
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
    /// Whether the stored first InternalIP must stay first.
    #[serde(deserialize_with = "or_default")]
    pub keep_first: bool,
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
    /// What the whole of its name must match.
    #[serde(deserialize_with = "or_default")]
    pub name_regex: NameRegex,
    /// Whether `approveIn` is only for nodes of a MachinePool.
    #[serde(deserialize_with = "or_default")]
    pub pools_only: bool,
    /// Whether DNS must agree with its SANs.
    #[serde(deserialize_with = "or_default")]
    pub resolve: bool,
}

/// `nodeClientCert`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct NodeClientCert {
    /// Leaves client CSRs alone.
    #[serde(alias = "Disabled", deserialize_with = "or_default")]
    pub disabled: bool,
    /// Which client CSRs of bootstrap tokens the webhook refuses.
    #[serde(deserialize_with = "or_default")]
    pub guard: Guard,
    /// How long after its Machine a host may ask.
    #[serde(deserialize_with = "window")]
    pub window: Duration,
    /// Users and groups that may ask.
    #[serde(deserialize_with = "requesters")]
    pub requesters: Vec<String>,
    /// Which of a Machine's names can give an identity.
    #[serde(rename = "nameSources", deserialize_with = "name_sources")]
    pub name_sources: Vec<NameSource>,
}

/// An item of `nodeClientCert.nameSources`.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, strum::Display, strum::VariantArray)]
pub enum NameSource {
    /// The Machine's addresses of that type.
    Hostname,
    /// The Machine's addresses of that type.
    InternalDNS,
    /// The Machine's addresses of that type.
    ExternalDNS,
    /// The name of the Machine object.
    MachineName,
}

/// `nodeClientCert.guard`: which client CSRs of bootstrap tokens the webhook refuses.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    /// Those for the name of a node that is running.
    #[default]
    Running,
    /// Those that the approver's client rule would refuse.
    Strict,
    /// None.
    Disabled,
}

impl Default for NodesWithoutMachine {
    fn default() -> Self {
        Self {
            admit: true,
            approve_in: Networks::default(),
            name_regex: NameRegex::default(),
            pools_only: false,
            resolve: false,
        }
    }
}

impl Default for NodeClientCert {
    fn default() -> Self {
        let bootstrapper =
            "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
        Self {
            disabled: false,
            guard: Guard::default(),
            window: Duration::from_hours(2),
            requesters: vec![bootstrapper.into()],
            name_sources: vec![NameSource::Hostname, NameSource::InternalDNS],
        }
    }
}

impl Config {
    /// Whether the webhook lets a violation of this kind through with a warning.
    pub fn only_warns(&self, reason: Reason) -> bool {
        self.mode == Mode::Warn || self.warn_only.contains(&reason)
    }

    /// Whether the webhook and the audit leave this node alone.
    pub fn exempts_node(&self, node: &NodeName) -> bool {
        self.exempt_nodes.iter().any(|glob| glob.matches(node))
    }

    /// Whether a Machine may have this node name under another domain.
    pub(super) fn is_short_or_in_domains(&self, name: &str) -> bool {
        model::domain(name).is_none() || self.knows_domain_of(name)
    }

    /// Whether `name` is one label followed by one of `domains`.
    pub(super) fn knows_domain_of(&self, name: &str) -> bool {
        model::domain(name).is_some_and(|domain| self.domains.contains(domain))
    }
}

impl NodeClientCert {
    /// Whether a client CSR from this requester is nodevet's business.
    pub fn covers(&self, user: &str, groups: &[String]) -> bool {
        !self.disabled
            && self
                .requesters
                .iter()
                .any(|requester| requester == user || groups.contains(requester))
    }
}

// A key with no value is an absent key, so each of these falls back to its default.

fn admit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(NodesWithoutMachine::default().admit))
}

fn requesters<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(NodeClientCert::default().requesters))
}

fn window<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let window = Option::<Period>::deserialize(deserializer)?;
    Ok(window.map_or(NodeClientCert::default().window, |window| window.0))
}

fn name_sources<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NameSource>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(NodeClientCert::default().name_sources))
}
