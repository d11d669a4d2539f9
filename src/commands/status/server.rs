//! The lines that every installation has, with or without a fleet: what its replicas report, set
//! against its Deployment, its Lease and its config.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ContainerStatus, Pod},
};
use kube::{Api, ResourceExt, api::ListParams};

use super::line::{Component, StatusLine, StatusReport};
use crate::{
    commands::{
        connect::{Installation, LoadedConfig},
        progress,
        terminal::{age, count, first_few},
    },
    config_file,
    k8s::{
        client::{ApiError, get_named, within},
        replica_status::{self, Report},
    },
    policy::config::ApproverMode,
    text,
};

const REPLICAS: Component = Component("replicas");
const LEADER: Component = Component("leader");
const SOURCES: Component = Component("sources");
pub const CONFIG: Component = Component("config");
pub const COVERAGE: Component = Component("coverage");

/// An installation, and what its replicas say of themselves.
pub struct Replicas<'a> {
    pub installation: &'a Installation,
    pub now: Timestamp,
    /// Of those that have reported lately.
    pub reports: Vec<Report>,
    /// Why there can be no reports, if that is no fault of the replicas.
    unreadable: Option<String>,
}

impl<'a> Replicas<'a> {
    pub async fn read(installation: &'a Installation) -> Self {
        progress::doing("reading the replicas' reports");
        let now = installation.connection.now();
        let lease = match installation.flags.lease_name() {
            Some(name) => get_lease(installation, &replica_status::lease_name(&name))
                .await
                .map_err(|error| error.to_string()),
            None => Err("replicas report only with --leader-elect".into()),
        };
        // A replica that was killed leaves its report behind.
        let oldest = 2.5 * replica_status::INTERVAL.as_secs_f64();
        let reports = lease
            .iter()
            .flat_map(replica_status::read)
            .filter(|report| now.duration_since(report.updated).as_secs_f64() < oldest)
            .collect();
        Self {
            installation,
            now,
            reports,
            unreadable: lease.err(),
        }
    }

    /// Why a line that needs the reports cannot be checked.
    pub fn why_no_reports(&self) -> Option<&str> {
        let why = self
            .unreadable
            .as_deref()
            .unwrap_or("no replica has reported");
        self.reports.is_empty().then_some(why)
    }

    /// Also returns the config that the installation is given, if that can be used.
    pub async fn report(
        &self,
        expected: Option<&LoadedConfig>,
    ) -> (StatusReport, Option<LoadedConfig>) {
        let (config_line, loaded) = match self.config().await {
            Ok((line, loaded)) => (line, Some(loaded)),
            Err(line) => (line, None),
        };
        let approves = loaded
            .as_ref()
            .is_none_or(|it| it.config.approver == ApproverMode::Active);
        let mut checks = vec![
            self.readiness().await,
            self.leader(approves).await,
            config_line,
        ];
        if let (Some(expected), Some(loaded)) = (expected, &loaded)
            && expected.config != loaded.config
            && loaded.machines.from_fleet.is_none()
        {
            let detail = format!("it differs from {}", expected.origin);
            checks.push(CONFIG.bad(detail, "run helm upgrade with that file"));
        }
        checks.extend(self.sources());
        let problems = BTreeSet::from_iter(self.reports.iter().flat_map(|it| &it.problems));
        for problem in problems {
            checks.push(COVERAGE.bad(
                problem,
                "nodevet checks less than it was told to: correct that setting with helm upgrade",
            ));
        }
        let installation = Some(self.installation.to_string());
        (
            StatusReport {
                installation,
                checks,
            },
            loaded,
        )
    }

    async fn readiness(&self) -> StatusLine {
        let Installation {
            deployment,
            namespace,
            name,
            ..
        } = self.installation;
        let spec = deployment.spec.clone().unwrap_or_default();
        let status = deployment.status.clone().unwrap_or_default();
        let wanted = spec.replicas.unwrap_or(1);
        let reported = self.reports.iter().filter(|it| it.ready).count() as i32;
        // The Deployment's controller sees a crash first, but may be down, and sees only the probe.
        let counted = status.ready_replicas.unwrap_or(0);
        let ready = match (status.observed_generation, &self.unreadable) {
            (Some(_), _) if self.reports.is_empty() => counted,
            (Some(_), _) => counted.min(reported),
            (None, Some(why)) => return REPLICAS.unknown(why),
            (None, None) => reported,
        };
        if wanted == 0 {
            return REPLICAS.bad(
                "scaled to 0",
                format!("kubectl -n {namespace} scale deployment {name} --replicas=2"),
            );
        }
        let mut detail = format!("{ready} of {wanted} ready");
        for version in BTreeSet::from_iter(self.reports.iter().map(|it| &it.version)) {
            detail += &format!(", version {version}");
        }
        if ready >= wanted {
            return REPLICAS.ok(detail);
        }

        let conditions = status.conditions.into_iter().flatten();
        let failures = conditions.filter(|it| it.type_ == "ReplicaFailure");
        let api = Api::<Pod>::namespaced(self.installation.connection.client(), namespace);
        let selector = spec.selector.try_into().unwrap_or_default();
        let pods = within(api.list(&ListParams::default().labels_from(&selector))).await;
        let unready = self.reports.iter().filter(|report| !report.ready);
        let problems = failures
            .filter_map(|condition| condition.message)
            .chain(pods.iter().flatten().filter_map(pod_problem))
            .chain(unready.map(|report| format!("{} is not ready", report.name)));
        for problem in problems.take(3) {
            detail += &format!("; {problem}");
        }
        REPLICAS.bad(
            detail,
            format!(
                "fix any bad line below, or see why with: kubectl -n {namespace} describe \
                 deployment,pods"
            ),
        )
    }

    /// Only an installation that `approves` needs a leader.
    async fn leader(&self, approves: bool) -> StatusLine {
        let Some(name) = self.installation.flags.lease_name() else {
            return LEADER.ok("no election: every replica approves");
        };
        let lease = match get_lease(self.installation, &name).await {
            Ok(lease) => lease.spec.unwrap_or_default(),
            Err(error) => return LEADER.unknown(error),
        };
        let identity = lease.holder_identity.unwrap_or_default();
        let holder = identity.split('_').next().unwrap_or_default();
        let vacancy = match lease.renew_time {
            Some(renewed) if !holder.is_empty() => {
                let silence = self.now.duration_since(renewed.0).as_secs();
                if silence <= lease.lease_duration_seconds.unwrap_or(0).into() {
                    return self.live_leader(holder, silence, approves);
                }
                format!("{holder} has not renewed the Lease for {}", age(silence))
            }
            _ => "nobody holds the Lease".into(),
        };
        if !approves {
            return LEADER.ok("none, and approver is not active");
        }
        LEADER.bad(
            vacancy,
            "no CSR is approved meanwhile: get a replica running, and check that it may get and \
             update the Lease",
        )
    }

    fn live_leader(&self, holder: &str, silence: i64, approves: bool) -> StatusLine {
        let names = self.reports.iter().map(|report| &report.name);
        if !approves || self.reports.is_empty() || names.clone().any(|it| holder.starts_with(it)) {
            return LEADER.ok(format!("{holder}, renewed {} ago", age(silence)));
        }
        LEADER.bad(
            format!(
                "{holder} holds the Lease, and is none of {}",
                first_few(names)
            ),
            "nodevet approves nothing meanwhile: stop that approver, or give nodevet its own \
             leaderElection.name",
        )
    }

    /// The config that the installation is given, and whether that is the one in force.
    async fn config(&self) -> Result<(StatusLine, LoadedConfig), StatusLine> {
        const UPGRADE: &str = "correct the chart's values, and run helm upgrade (Helm 4 needs \
                               --force-conflicts after an edit by hand)";
        let installation = self.installation;
        let published = LoadedConfig::published(
            &installation.connection,
            installation.flags.machines.scope(),
        )
        .await
        .map_err(|error| {
            CONFIG.bad(
                error,
                "run nodevet status --fleet in the management cluster",
            )
        })?;
        if let Some(loaded) = published {
            let detail = format!(
                "mode {}, and the fleet approves: {}",
                loaded.config.mode, loaded.origin
            );
            return Ok((CONFIG.ok(detail), loaded));
        }

        let (yaml, origin) = installation
            .config_text()
            .await
            .map_err(|error| CONFIG.unknown(error))?;
        let loaded = installation.parse_config(&yaml, origin).map_err(|error| {
            CONFIG.bad(
                error,
                format!(
                    "{UPGRADE}; running replicas keep their last good config, and a new one \
                     cannot start"
                ),
            )
        })?;
        let LoadedConfig { config, origin, .. } = &loaded;
        let summary = format!(
            "mode {}, approver {}: {origin}",
            config.mode, config.approver
        );
        let digest = config_file::digest(&yaml);
        let behind = self
            .reports
            .iter()
            .filter(|it| it.config.digest != digest)
            .collect_vec();
        let line = if let Some(why) = self.why_no_reports() {
            CONFIG.unknown(format!("{why}; it should be {summary}"))
        } else if let Some(first) = behind.first() {
            let detail = format!(
                "an older one is in force on {}, with mode {} and approver {}",
                first_few(behind.iter().map(|report| &report.name)),
                first.config.mode,
                first.config.approver
            );
            let restart = format!(
                "a kubelet takes up to two minutes to update the file; after that: \
                 kubectl -n {} rollout restart deployment/{}",
                installation.namespace, installation.name
            );
            match behind.iter().find_map(|it| it.config.error.as_ref()) {
                Some(error) => CONFIG.bad(format!("{detail}: {error}"), UPGRADE),
                None => CONFIG.bad(detail, restart),
            }
        } else {
            CONFIG.ok(summary)
        };
        Ok((line, loaded))
    }

    /// Whether each replica's view of the cluster is current.
    fn sources(&self) -> Vec<StatusLine> {
        if let Some(why) = self.why_no_reports() {
            return vec![SOURCES.unknown(why)];
        }
        // Replicas mostly agree, so each source has one line for each state that it is in.
        let mut seen = BTreeMap::new();
        for report in &self.reports {
            for source in &report.sources {
                let entry = seen.entry((source.state.as_str(), &source.name));
                entry.or_insert((source, Vec::new())).1.push(&report.name);
            }
        }
        let mut lines = Vec::new();
        let mut current = Vec::new();
        let mut optional = 0;
        for ((state, name), (source, replicas)) in seen {
            let mut detail = format!("{name} is {state} on {}", first_few(replicas));
            if let Some(error) = &source.error {
                detail += &format!(": {error}");
            }
            match state {
                "current" if source.vital => {
                    let name =
                        name.replace("certificatesigningrequests.certificates.k8s.io", "CSRs");
                    current.push(format!("{name} ({})", source.objects));
                }
                "current" => optional += 1,
                "stale" => {
                    let advice = "nodevet approves nothing on old facts: check that API server, \
                                  its credentials and the network to it";
                    lines.push(SOURCES.bad(detail, advice).only_warning_if(!source.vital));
                }
                "forbidden" => {
                    let advice = "give nodevet's account get, list and watch on it; helm upgrade \
                                  restores the chart's rights";
                    // With rights to only one Machine API, the replica stays ready.
                    let is_mild = !source.vital || self.reports.iter().all(|it| it.ready);
                    lines.push(SOURCES.bad(detail, advice).only_warning_if(is_mild));
                }
                _ => {}
            }
        }
        if optional > 0 {
            current.push(count(optional, "optional source"));
        }
        if !current.is_empty() {
            lines.insert(0, SOURCES.ok(format!("current: {}", text::list(current))));
        }
        lines
    }
}

/// An empty one if it does not exist.
async fn get_lease(installation: &Installation, name: &str) -> Result<Lease, ApiError> {
    let namespace = installation
        .flags
        .lease_namespace()
        .unwrap_or(&installation.namespace);
    let api = Api::namespaced(installation.connection.client(), namespace);
    Ok(get_named(&api, name).await?.unwrap_or_default())
}

fn pod_problem(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let mut conditions = status.conditions.iter().flatten();
    let problem = conditions
        .find(|it| it.type_ == "PodScheduled" && it.status == "False")
        .and_then(|condition| condition.message.clone())
        .or(status
            .container_statuses
            .iter()
            .flatten()
            .find_map(container_problem))?;
    Some(format!("{}: {}", pod.name_any(), text::clip(&problem, 300)))
}

/// A container's last words are in its status.
fn container_problem(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.clone()?.waiting?;
    let end = container
        .last_state
        .clone()
        .and_then(|it| it.terminated)
        .unwrap_or_default();
    let last_words = end
        .message
        .and_then(|it| it.lines().last().map(String::from));
    let why = last_words
        .or(end.reason)
        .or(waiting.message)
        .unwrap_or("no message".into());
    Some(format!("{} ({why})", waiting.reason?))
}
