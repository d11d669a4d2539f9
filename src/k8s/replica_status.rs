//! What each replica says of itself, in an annotation of a Lease, so that `nodevet status` needs only the API server.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde::{Deserialize, Serialize};

use crate::k8s::client::{Connection, SourceState, SyncStatus};

/// A replica that runs writes its report at least this often.
pub const INTERVAL: Duration = Duration::from_secs(30);
/// Followed by the replica's name.
pub const ANNOTATION: &str = "status.nodevet.internal/";

/// One replica's state.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Report {
    /// Its pod's name.
    pub name: String,
    /// nodevet's version.
    pub version: String,
    /// When it was written, by the API server's clock.
    pub updated: Timestamp,
    /// What `/readyz` says.
    pub ready: bool,
    /// Whether it holds the Lease.
    pub leader: bool,
    /// The config in force.
    pub config: ConfigReport,
    /// What it watches.
    pub sources: Vec<SourceReport>,
    /// Its blind spots, each with what to do.
    pub problems: Vec<String>,
    /// The chain that the webhook serves, in PEM.
    pub certificate: Option<String>,
    /// Only with `--fleet`.
    pub fleet: Option<FleetReport>,
}

/// The config in force.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ConfigReport {
    /// Its text's [`digest`](crate::config_file::digest).
    pub digest: String,
    /// Its `mode`.
    pub mode: String,
    /// Its `approver`.
    pub approver: String,
    /// Why the file as it is now was not taken.
    pub error: Option<String>,
}

/// One source.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct SourceReport {
    /// Such as `nodes` or `machines.cluster.x-k8s.io`.
    pub name: String,
    /// `current`, `absent`, `forbidden` or `stale`.
    #[serde(rename = "standing")]
    pub state: String,
    /// False for an optional source.
    pub vital: bool,
    /// How many objects it has.
    pub objects: usize,
    /// Why it is stale or forbidden.
    pub error: Option<String>,
}

/// A fleet's clusters.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct FleetReport {
    /// How many are served.
    pub served: usize,
    /// How many are left alone.
    pub paused: usize,
    /// How many have a problem, served or not.
    pub troubled: usize,
    /// The first of those.
    pub clusters: Vec<ClusterReport>,
}

/// A cluster that has a problem.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ClusterReport {
    /// Its Cluster's namespace.
    pub namespace: String,
    /// Its Cluster's name.
    pub name: String,
    /// Whether its CSRs are approved all the same.
    pub served: bool,
    /// One word, as in its Event.
    pub reason: String,
    /// What is wrong.
    pub problem: String,
}

/// The name of the Lease that holds the reports, beside the election's.
pub fn lease_name(election: &str) -> String {
    format!("{election}-status")
}

/// The reports on that Lease, by the replica's name. That of a replica that crashed stays for ten minutes.
pub fn read(lease: &Lease) -> Vec<Report> {
    let annotations = lease
        .metadata
        .annotations
        .iter()
        .flatten()
        .filter(|(key, _)| key.starts_with(ANNOTATION));
    annotations
        .filter_map(|(_, json)| serde_json::from_str(json).ok())
        .collect()
}

impl SourceReport {
    pub(crate) fn all_of(connections: &[Connection]) -> Vec<Self> {
        let states: BTreeMap<_, _> = connections
            .iter()
            .flat_map(|it| it.states().borrow().clone())
            .collect();
        let report = |(name, state): (_, SourceState)| Self {
            name,
            state: state.status.unwrap_or(SyncStatus::Stale).to_string(),
            vital: state.is_vital,
            objects: state.objects,
            error: state.error.map(|error| crate::text::clip(&error, 300)),
        };
        states.into_iter().map(report).collect()
    }
}
