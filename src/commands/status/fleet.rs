//! `nodevet status --fleet`: the fleet's own lines, a line for each cluster, then the details.

use std::io::{self, Write};

use itertools::Itertools;
use kube::ResourceExt;
use serde::Serialize;

use super::{
    line::{self, Component, Severity, StatusLine, StatusReport},
    member::{DATA, KUBELETS, MemberChecks},
    nodes::CSRS,
    server::{CONFIG, Replicas},
    webhook::WEBHOOK,
};
use crate::{
    commands::{
        connect::{ClusterFlags, FleetCluster, FleetScope, Management, OnBadConfig},
        error::CommandError,
        terminal::{HEADING, Printable, paint},
    },
    k8s::{client::Key, flags::non_empty},
    text,
};

const SERVED: Component = Component("served");
const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";

#[derive(Default, Serialize)]
pub struct FleetStatus {
    installations: Vec<StatusReport>,
    clusters: Vec<MemberStatus>,
}

#[derive(Serialize)]
struct MemberStatus {
    cluster: String,
    /// That of its worst line.
    state: Severity,
    checks: Vec<StatusLine>,
}

impl FleetStatus {
    pub async fn read(flags: &ClusterFlags, scope: &FleetScope) -> Result<Self, CommandError> {
        let expected = flags.given_config()?;
        let management = Management::find(flags, scope, OnBadConfig::UseDefaults).await?;
        let mut status = Self::default();
        let mut releases = Vec::new();
        for installation in management.releases.iter().flat_map(|it| &it.installation) {
            let replicas = Replicas::read(installation).await;
            status
                .installations
                .push(replicas.report(expected.as_ref()).await.0);
            releases.push(replicas);
        }
        if releases.is_empty() {
            status.installations.push(StatusReport::not_installed(
                "a fleet needs fleet.enabled=true",
            ));
            return Ok(status);
        }

        let only = flags.workload_cluster.as_ref();
        let visit = async |cluster: &FleetCluster| {
            if only.is_some_and(|only| *only != cluster.member.key) {
                return None;
            }
            let own = cluster.release.installation.as_ref()?;
            let replicas = releases
                .iter()
                .find(|it| std::ptr::eq(it.installation, own))?;
            MemberStatus::read(cluster, replicas).await
        };
        status
            .clusters
            .extend(management.visit_all(visit).await?.into_iter().flatten());
        match only {
            Some(key) if status.clusters.is_empty() => Err(CommandError::NotFound(format!(
                "Cluster {key} in the fleet"
            ))),
            _ => Ok(status),
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &StatusLine> {
        let own = self.installations.iter().flat_map(|it| &it.checks);
        own.chain(self.clusters.iter().flat_map(|it| &it.checks))
    }
}

impl Printable for FleetStatus {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for installation in &self.installations {
            installation.write_text(out)?;
            writeln!(out)?;
        }
        for member in &self.clusters {
            let state = member.state.painted();
            writeln!(out, "{state}  {}\t{}", member.cluster, member.summary())?;
        }
        for member in self.clusters.iter().filter(|it| it.state != Severity::Ok) {
            writeln!(
                out,
                "\n{}",
                paint(HEADING, format!("Cluster {}", member.cluster))
            )?;
            line::write_all(out, &member.checks)?;
        }
        Ok(())
    }
}

impl MemberStatus {
    async fn read(cluster: &FleetCluster<'_>, replicas: &Replicas<'_>) -> Option<Self> {
        let key = &cluster.member.key;
        let mut checks = Vec::from_iter(left_behind_by_move(cluster).await);
        if cluster.member.is_paused {
            checks.insert(0, SERVED.ok("paused, and left alone"));
        } else {
            checks.insert(0, served(key, replicas));
            let publish_to = non_empty(&replicas.installation.flags.fleet.fleet_publish_to);
            let inside = |workload| {
                MemberChecks {
                    workload,
                    cluster: key,
                    publish_to,
                }
                .lines()
            };
            match cluster.read(inside).await {
                Ok(lines) => checks.extend(lines),
                Err(error) => checks.push(CSRS.unknown(error)),
            }
        }
        Some(Self {
            cluster: key.to_string(),
            state: checks.iter().map(|line| line.state).max()?,
            checks,
        })
    }

    /// Its worst line. If all is well, what works there.
    fn summary(&self) -> String {
        match self.checks.iter().find(|line| line.state == self.state) {
            Some(worst) if self.state != Severity::Ok => text::clip(&worst.detail, 100),
            _ => self.checks.iter().filter_map(what_works).join("; "),
        }
    }
}

fn what_works(line: &StatusLine) -> Option<&str> {
    match line.name {
        WEBHOOK if line.detail.starts_with("reached") => Some("webhook reached"),
        KUBELETS => line.detail.split(';').next(),
        SERVED | WEBHOOK | DATA => Some(&line.detail),
        _ => None,
    }
}

/// What the fleet's leader says of the cluster. Its report names only the first few that fail.
fn served(Key { namespace, name }: &Key, replicas: &Replicas<'_>) -> StatusLine {
    let leader = replicas.reports.iter().find(|report| report.leader);
    let Some(fleet) = leader.and_then(|report| report.fleet.as_ref()) else {
        return SERVED.unknown(replicas.why_no_reports().unwrap_or("no replica leads"));
    };
    let describe = format!("kubectl -n {namespace} describe cluster {name}");
    match fleet
        .clusters
        .iter()
        .find(|it| it.namespace == *namespace && it.name == *name)
    {
        Some(report) => SERVED.bad(
            format!("{}: {}", report.reason, report.problem),
            format!("fix that, and the fleet tries again; its Events are in: {describe}"),
        ),
        None if fleet.troubled > fleet.clusters.len() => SERVED.unknown(format!(
            "too many clusters have problems to name them all; see {describe}"
        )),
        None => SERVED.ok("served"),
    }
}

/// `clusterctl move` takes along only what a Cluster owns, and what has its label.
async fn left_behind_by_move(cluster: &FleetCluster<'_>) -> Option<StatusLine> {
    let map = cluster.config_map().await.ok()??;
    let is_labelled = map.labels().keys().any(|key| key.starts_with(MOVE_LABEL));
    if is_labelled
        || map
            .owner_references()
            .iter()
            .any(|it| it.uid == cluster.member.uid)
    {
        return None;
    }
    let name = map.name_any();
    Some(CONFIG.warning(
        format!("clusterctl move would leave ConfigMap {name} behind, and approvals would stop"),
        format!(
            "kubectl -n {} label configmap {name} {MOVE_LABEL}=",
            map.namespace()?
        ),
    ))
}
