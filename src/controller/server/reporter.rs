//! Keeps this replica's [`Report`] on the status Lease, with no more rights than the election needs.

use std::time::Duration;

use jiff::SignedDuration;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::{debug, info};

use super::{role::RunningServer, skew};
use crate::{
    controller::{
        handle::ObjectHandle,
        leader::{ElectionOptions, becomes, host_name},
    },
    k8s::{
        client::ApiError,
        replica_status::{ANNOTATION, ConfigReport, INTERVAL, Report, SourceReport, lease_name},
    },
    limits::after_refusals,
};

/// How often it looks for a change.
const TICK: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_mins(10);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

struct StatusReporter {
    server: RunningServer,
    lease: ObjectHandle<Lease>,
    /// What was last written, without the counts, and when.
    told: Option<(Report, Instant)>,
}

/// Writes only while the Lease is `wanted`, and takes the report back once the server is leaving.
pub async fn run(
    election: ElectionOptions,
    server: RunningServer,
    config: watch::Receiver<ConfigReport>,
    mut wanted: watch::Receiver<bool>,
) {
    let name = lease_name(&election.name);
    let leaving = server.leaving.clone();
    let mut reporter = StatusReporter {
        lease: ObjectHandle::new(&server.home, &election.namespace, &name),
        server,
        told: None,
    };
    let mut refusals = 0;
    let publishing = async {
        loop {
            becomes(&mut wanted, true).await;
            let config = config.borrow().clone();
            let pause = match reporter.publish(config).await {
                Ok(()) => TICK,
                Err(error)
                    if matches!(error.code(), Some(403 | 404)) && reporter.told.is_none() =>
                {
                    refusals += 1;
                    if refusals == 1 {
                        info!(
                            "doing without the Lease {name}, which `nodevet status` reads: {error}"
                        );
                    }
                    after_refusals(refusals)
                }
                Err(error) => {
                    debug!("cannot write the Lease {name}: {error}");
                    RETRY
                }
            };
            sleep(pause).await;
        }
    };
    leaving.run_until_cancelled(publishing).await;
    if reporter.told.is_some() {
        _ = timeout(CLEANUP_TIMEOUT, reporter.write(None)).await;
    }
}

impl StatusReporter {
    async fn publish(&mut self, config: ConfigReport) -> Result<(), ApiError> {
        let RunningServer {
            role,
            home,
            is_leader,
            ..
        } = &self.server;
        let mut report = Report {
            name: host_name(),
            version: env!("CARGO_PKG_VERSION").into(),
            ready: role.obstacle().is_none(),
            leader: *is_leader.borrow(),
            sources: SourceReport::all_of(role.connections()),
            config,
            ..Report::default()
        };
        role.describe(&mut report);
        report.problems.extend(skew::problem(home));
        let mut gist = report.clone();
        for source in &mut gist.sources {
            source.objects = 0;
            source.error = None;
        }
        if self
            .told
            .as_ref()
            .is_none_or(|(told, at)| *told != gist || at.elapsed() + TICK >= INTERVAL)
        {
            report.updated = home.now();
            let json = serde_json::to_string(&report).map_err(kube::Error::SerdeError)?;
            self.write(Some(json)).await?;
            self.told = Some((gist, Instant::now()));
        }
        Ok(())
    }

    /// Also drops the reports of replicas that are long gone.
    async fn write(&self, json: Option<String>) -> Result<(), ApiError> {
        let key = key_of(&host_name());
        let oldest = self.server.home.now() - FORGOTTEN_AFTER;
        let is_recent = |json: &str| {
            serde_json::from_str(json).is_ok_and(|report: Report| report.updated > oldest)
        };
        let mut attempts = 0;
        loop {
            let mut lease = self.lease.get().await?;
            let annotations = lease.annotations_mut();
            annotations.retain(|other, json| {
                !other.starts_with(ANNOTATION) || *other != key && is_recent(json)
            });
            annotations.extend(json.clone().map(|json| (key.clone(), json)));
            match self.lease.put(&lease).await {
                // Either code means that another replica wrote first.
                Err(error) if matches!(error.code(), Some(409 | 422)) && attempts < 5 => {
                    attempts += 1
                }
                other => return other.map(drop),
            }
        }
    }
}

/// Pods of one Deployment differ at the end of their names.
fn key_of(name: &str) -> String {
    let kept = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "");
    let end = &kept[kept.len().saturating_sub(63)..];
    format!("{ANNOTATION}{}", end.trim_matches('-'))
}
