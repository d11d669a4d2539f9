//! The fleet as a whole, for the probes, the metrics and `nodevet status`.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    condition::ClusterCondition,
    context::{FleetContext, label},
    registry::ClusterRegistry,
};
use crate::{
    config_file::ParsedConfig,
    controller::{
        server::ServerRole,
        telemetry::{BlindSpots, Exposition, Metrics},
    },
    k8s::{
        client::{Connection, Key},
        inventory::BlindSpot,
        replica_status::{ClusterReport, FleetReport, Report},
    },
    policy::MachineApi,
    text,
};

/// The reports of all replicas share 256 KiB.
const MAX_REPORTED: usize = 50;

// The name and help of each gauge that is made afresh for each scrape.
const CLUSTERS: (&str, &str) = ("nodevet_fleet_clusters", "Selected Clusters by state");
const SERVED: (&str, &str) = (
    "nodevet_cluster_served",
    "0 while a cluster's CSRs cannot be approved",
);
const TROUBLE: (&str, &str) = (
    "nodevet_cluster_trouble",
    "1 for why a cluster is not served",
);
const CONFIG_VALID: (&str, &str) = (
    "nodevet_cluster_config_valid",
    "0 while a cluster's own config cannot be used",
);
const PUBLISHED: (&str, &str) = (
    "nodevet_cluster_published",
    "0 while the leader cannot keep a cluster's published Machines current",
);

pub struct Overview {
    pub registries: Vec<Arc<ClusterRegistry>>,
    pub connections: Vec<Connection>,
    context: Arc<FleetContext>,
    metrics: Arc<Metrics>,
    blind_spots: BlindSpots,
    has_synced: AtomicBool,
}

impl Overview {
    pub fn new(context: Arc<FleetContext>, metrics: Arc<Metrics>) -> Self {
        Self {
            registries: Vec::new(),
            connections: Vec::new(),
            context,
            metrics,
            blind_spots: BlindSpots::default(),
            has_synced: AtomicBool::new(false),
        }
    }

    pub async fn look_for_blind_spots(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if self.is_current() {
                let mut found = Vec::new();
                if self.registries.iter().all(|it| it.is_empty()) {
                    found.push(BlindSpot::NoClusterSelected);
                }
                self.blind_spots.set(found, &self.metrics);
            }
        }
    }

    fn knows_clusters(&self) -> bool {
        self.registries.iter().all(|it| it.is_current())
    }

    fn knows_machines(&self) -> bool {
        self.registries.iter().all(|it| it.machines.is_current())
    }

    fn is_current(&self) -> bool {
        self.knows_clusters() && self.knows_machines()
    }

    /// `None` for a Cluster that is paused.
    fn conditions(&self) -> impl Iterator<Item = (Key, Option<ClusterCondition>)> {
        self.registries.iter().flat_map(|it| it.conditions())
    }
}

impl ServerRole for Overview {
    fn connections(&self) -> &[Connection] {
        &self.connections
    }

    fn configure(&self, config: ParsedConfig) {
        self.context.default_config.send_replace(Arc::new(config));
    }

    /// No workload cluster has a say in it.
    fn obstacle(&self) -> Option<&'static str> {
        if self.is_current() {
            self.has_synced.store(true, Relaxed);
        }
        if self.has_synced.load(Relaxed) {
            None
        } else {
            Some("the Clusters and Machines are not listed yet\n")
        }
    }

    /// A replica that serves no cluster at all may be on a node with no way out.
    fn is_healthy(&self) -> bool {
        let mut active = self
            .conditions()
            .filter_map(|(_, condition)| condition)
            .peekable();
        self.is_current()
            && (active.peek().is_none() || active.any(|condition| condition.outage.is_none()))
    }

    fn render_metrics(&self) -> Result<String, fmt::Error> {
        let mut page = Exposition::default();
        let mut paused = 0;
        let mut served = 0;
        let mut unserved = 0;
        for (key, condition) in self.conditions() {
            let Some(condition) = condition else {
                paused += 1;
                continue;
            };
            let name = label(&key);
            let cluster = ("cluster", name.as_str());
            page.add_gauge(SERVED, &[cluster], condition.outage.is_none().into())?;
            page.add_gauge(
                CONFIG_VALID,
                &[cluster],
                condition.config_error.is_none().into(),
            )?;
            if let Some(status) = condition.publishing {
                page.add_gauge(PUBLISHED, &[cluster], status.is_ok().into())?;
            }
            if let Some(outage) = condition.outage {
                unserved += 1;
                page.add_gauge(TROUBLE, &[cluster, ("reason", outage.reason())], 1)?;
            } else {
                served += 1;
            }
            if let Some(controllers) = condition.controllers {
                page.add(&controllers.measure().registry)?;
            }
        }
        for (state, count) in [
            ("paused", paused),
            ("served", served),
            ("unserved", unserved),
        ] {
            page.add_gauge(CLUSTERS, &[("state", state)], count)?;
        }
        self.metrics.set_synced("clusters", self.knows_clusters());
        self.metrics
            .set_synced(MachineApi::ClusterApi.group(), self.knows_machines());
        page.add(&self.metrics.registry)?;
        Ok(page.finish())
    }

    fn describe(&self, report: &mut Report) {
        let mut fleet = FleetReport::default();
        for (Key { namespace, name }, condition) in self.conditions() {
            let Some(condition) = condition else {
                fleet.paused += 1;
                continue;
            };
            let served = condition.outage.is_none();
            fleet.served += usize::from(served);
            if let Some((reason, problem)) = problem(&condition) {
                fleet.troubled += 1;
                let problem = text::clip(&problem, 300);
                fleet.clusters.push(ClusterReport {
                    namespace,
                    name,
                    served,
                    reason: reason.into(),
                    problem,
                });
            }
        }
        fleet.clusters.sort_by_key(|cluster| cluster.served);
        fleet.clusters.truncate(MAX_REPORTED);
        report.fleet = Some(fleet);
        report
            .sources
            .sort_by_key(|source| source.state == "current");
        report.sources.truncate(MAX_REPORTED);
        report.problems = self.blind_spots.messages();
    }
}

/// Its reason and its message.
fn problem(condition: &ClusterCondition) -> Option<(&'static str, String)> {
    if let Some(error) = condition.worst() {
        return Some((error.reason(), error.to_string()));
    }
    let context = &condition.controllers.as_ref()?.context;
    Some(("BlindSpot", context.blind_spots.messages().pop()?))
}
