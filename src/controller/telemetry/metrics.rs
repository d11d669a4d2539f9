//! The metrics. `docs/metrics.md` describes each.

use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::{k8s::inventory::InventoryStats, policy::Reason};

/// A series' labels, when all values are fixed words.
type Labels<const N: usize> = [(&'static str, &'static str); N];
pub type Gauges<const N: usize> = Family<Labels<N>, Gauge>;
type Counters<const N: usize> = Family<Labels<N>, Counter>;

/// What became of a request.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// A write was stored as it came.
    Allowed,
    /// A write was stored with a warning.
    Warned,
    /// A write was refused.
    Denied,
    /// A write was stored with other addresses.
    Repaired,
    /// A CSR was approved.
    Approved,
    /// A CSR would have been approved, but for `approver: dryRun`.
    WouldApprove,
    /// A CSR was left waiting.
    Pending,
    /// Nothing could be decided.
    Error,
}

/// Every metric, and the registry that renders them.
pub struct Metrics {
    pub registry: Registry,
    decisions: Counters<3>,
    foreign_approvals: Counters<1>,
    /// Absent until there is a certificate.
    pub certificate_expiry: Gauges<0>,
    pub(super) blind_spots: Gauges<1>,
    /// Time to answer a review.
    pub admission_duration: Histogram,
    /// Time from seeing that a CSR is due to its approval.
    pub approval_duration: Histogram,
    /// By `gate`.
    pub pending_csrs: Gauges<1>,
    /// By `node` and `reason`.
    pub node_violations: Family<[(&'static str, String); 2], Gauge>,
    /// By `source`.
    inventory_objects: Gauges<1>,
    /// By `source`.
    inventory_synced: Gauges<1>,
    /// How far this replica's clock is ahead of the API server's.
    pub clock_skew: Gauge,
    /// Records that really changed.
    inventory_updates: Counter,
    /// Reads made to confirm a verdict.
    live_reads: Counter,
    /// Denied writes that also had a change of conditions or volumes.
    pub status_held_back: Counter,
    /// 1 on the leader.
    pub leader: Gauge,
    /// 0 after a bad edit.
    pub config_valid: Gauge,
    /// By `cause`.
    refused_requests: Counters<1>,
    /// Events lost to the rate limits.
    pub events_dropped: Counter,
    /// cluster-machine-approver's count of recent pending CSRs.
    pub mapi_current_pending: Gauge,
    /// cluster-machine-approver's threshold for that count.
    mapi_max_pending: Gauge,
}

/// Which registries have a metric. A single server's has all.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Level {
    /// That one alone.
    Single,
    /// Also a fleet's own.
    Process,
    /// Also each of its clusters'.
    Cluster,
    /// Also both.
    Both,
}

struct Registrar {
    registry: Registry,
    level: Level,
}

impl Registrar {
    fn add<M: Metric + Clone + Default>(&mut self, level: Level, name: &str, help: &str) -> M {
        self.register(level, name, help, M::default())
    }

    fn register<M: Metric + Clone>(
        &mut self,
        level: Level,
        name: &str,
        help: &str,
        metric: M,
    ) -> M {
        if self.level == Level::Single || self.level == level || level == Level::Both {
            self.registry.register(name, help, metric.clone());
        }
        metric
    }
}

impl Metrics {
    pub fn of_single_server() -> Self {
        let gates = ["validate", "mutate", "keep", "join", "serving", "client"];
        Self::new(Level::Single, Registry::default(), &gates)
    }

    /// Those of a fleet's process.
    pub fn of_fleet() -> Self {
        Self::new(Level::Process, Registry::default(), &[])
    }

    /// Those of one of its clusters, each with the label `cluster`.
    pub fn of_member(cluster: String) -> Self {
        let registry = Registry::with_labels([("cluster".into(), cluster.into())].into_iter());
        Self::new(Level::Cluster, registry, &["serving", "client"])
    }

    fn new(level: Level, registry: Registry, gates: &[&'static str]) -> Self {
        use Level::{Both, Cluster, Process, Single};
        let mut all = Registrar { registry, level };
        let histogram = |shortest| Histogram::new(exponential_buckets(shortest, 2.0, 16));
        let started: Gauge = all.add(
            Process,
            "nodevet_start_time_seconds",
            "When the process started",
        );
        started.set(Timestamp::now().as_second());
        let metrics = Self {
            admission_duration: all.register(
                Single,
                "nodevet_admission_duration_seconds",
                "Time to answer a review",
                histogram(0.0001),
            ),
            approval_duration: all.register(
                Cluster,
                "nodevet_csr_approval_duration_seconds",
                "Time to approve a CSR",
                histogram(0.001),
            ),
            decisions: all.add(
                Cluster,
                "nodevet_decisions",
                "Decisions by gate, outcome and reason",
            ),
            foreign_approvals: all.add(
                Cluster,
                "nodevet_foreign_approvals",
                "CSRs that another approver let through, and nodevet would refuse",
            ),
            certificate_expiry: all.add(
                Single,
                "nodevet_certificate_expiry_timestamp_seconds",
                "When the certificate expires",
            ),
            pending_csrs: all.add(Cluster, "nodevet_pending_csrs", "Kubelet CSRs that wait"),
            node_violations: all.add(
                Cluster,
                "nodevet_node_violations",
                "1 for each rule that a stored Node breaks",
            ),
            blind_spots: all.add(
                Both,
                "nodevet_blind_spots",
                "1 for each way in which less is checked than was asked",
            ),
            inventory_objects: all.add(Cluster, "nodevet_inventory_objects", "Objects known"),
            inventory_synced: all.add(
                Both,
                "nodevet_inventory_synced",
                "0 while a source cannot be read",
            ),
            inventory_updates: all.add(
                Cluster,
                "nodevet_inventory_updates",
                "Records that really changed",
            ),
            live_reads: all.add(
                Cluster,
                "nodevet_live_reads",
                "Reads from the API server to confirm a verdict",
            ),
            status_held_back: all.add(
                Single,
                "nodevet_status_held_back",
                "Denied writes with new conditions or volumes",
            ),
            clock_skew: all.add(
                Process,
                "nodevet_clock_skew_seconds",
                "How far this replica's clock is ahead of the API server's",
            ),
            leader: all.add(Process, "nodevet_leader", "1 on the leader"),
            config_valid: all.add(
                Process,
                "nodevet_config_valid",
                "0 while the config file cannot be used",
            ),
            refused_requests: all.add(
                Process,
                "nodevet_refused_requests",
                "Requests refused before any decision",
            ),
            events_dropped: all.add(
                Both,
                "nodevet_events_dropped",
                "Events not written because of the rate limits",
            ),
            mapi_current_pending: all.add(
                Single,
                "mapi_current_pending_csr",
                "Pending node CSRs of the last hour",
            ),
            mapi_max_pending: all.add(
                Single,
                "mapi_max_pending_csr",
                "100 more than the larger of Machines and Nodes",
            ),
            registry: all.registry,
        };
        // Prometheus sees no increase in a series that is born at 1.
        for is_unsafe in ["false", "true"] {
            drop(
                metrics
                    .foreign_approvals
                    .get_or_create(&[("unsafe", is_unsafe)]),
            );
        }
        for gate in gates {
            drop(metrics.decisions.get_or_create(&[
                ("gate", gate),
                ("outcome", "error"),
                ("reason", "none"),
            ]));
        }
        metrics
    }

    pub fn set_objects(&self, source: &'static str, count: usize) {
        self.inventory_objects
            .get_or_create(&[("source", source)])
            .set(count as i64);
    }

    pub fn set_synced(&self, source: &'static str, is_synced: bool) {
        self.inventory_synced
            .get_or_create(&[("source", source)])
            .set(is_synced.into());
    }

    /// Brings the inventory's series up to date for a scrape.
    pub fn set_inventory(&self, stats: &InventoryStats) {
        for source in stats.machines.iter().chain([&stats.nodes]) {
            self.set_objects(source.name, source.objects);
            self.set_synced(source.name, source.is_synced);
        }
        let machines = stats.machines.iter().map(|api| api.objects).sum();
        self.mapi_max_pending
            .set(100 + stats.nodes.objects.max(machines) as i64);
        self.inventory_updates
            .inner()
            .fetch_max(stats.updates, Relaxed);
        self.live_reads.inner().fetch_max(stats.live_reads, Relaxed);
    }

    /// Counts a decision.
    pub fn decided(&self, gate: &'static str, outcome: Outcome, reason: Option<Reason>) {
        let labels = [
            ("gate", gate),
            ("outcome", outcome.into()),
            ("reason", reason.map_or("none", Into::into)),
        ];
        self.decisions.get_or_create(&labels).inc();
    }

    /// Counts another approver's CSR that nodevet would refuse.
    pub fn count_foreign_approval(&self, breaks_a_guarantee: bool) {
        let is_unsafe = if breaks_a_guarantee { "true" } else { "false" };
        self.foreign_approvals
            .get_or_create(&[("unsafe", is_unsafe)])
            .inc();
    }

    /// Counts a request or connection that got no decision.
    pub fn refused(&self, cause: &'static str) {
        self.refused_requests
            .get_or_create(&[("cause", cause)])
            .inc();
    }
}
