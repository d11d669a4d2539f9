//! The work for one cluster: its inventory, approver and drift audit. A server does it once, a fleet for each cluster.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    controller::{
        approver::{self, Backlog},
        context::ClusterContext,
        drift::Drift,
        telemetry::{BlindSpots, Metrics, Notices},
    },
    k8s::{
        client::{Connection, SyncStatus},
        inventory::{Health, Inventory, LiveReader, Sources},
    },
    policy::{Config, config::ApproverMode},
};

/// Between two searches for blind spots, so that a busy cluster costs little.
const SEARCH_PAUSE: Duration = Duration::from_secs(1);

/// What is the same for every cluster of a process.
#[derive(Clone)]
pub struct ControllerOptions {
    pub is_leader: watch::Receiver<bool>,
    pub concurrency: usize,
    pub event_ttl: Duration,
}

/// It runs as tasks of the cluster's connection.
#[derive(Clone)]
pub struct Controllers {
    pub context: Arc<ClusterContext>,
    backlog: Arc<Backlog>,
}

impl Controllers {
    pub fn start(
        workload: &Connection,
        sources: Sources,
        mut config: Config,
        metrics: Arc<Metrics>,
        options: &ControllerOptions,
    ) -> Self {
        // Whoever can write the published Machines must gain no certificate by it.
        let mut may_approve = options.is_leader.clone();
        if sources.is_from_fleet() {
            config.approver = ApproverMode::Disabled;
            may_approve = watch::channel(false).1;
        }
        let inventory = Arc::new(Inventory::new(config, workload.clone()));
        sources.watch(&inventory);
        let context = Arc::new(ClusterContext {
            connection: workload.clone(),
            live: LiveReader::new(sources.clone(), inventory.clone()),
            notices: Notices::start(workload, options.event_ttl, &metrics),
            blind_spots: BlindSpots::default(),
            inventory,
            metrics,
        });
        let backlog = approver::start(&context, may_approve, options.concurrency);
        workload.spawn(
            "the drift audit",
            Drift::new(context.clone()).run(options.is_leader.clone()),
        );
        workload.spawn(
            "the search for blind spots",
            look_for_blind_spots(sources, context.clone()),
        );
        Self { context, backlog }
    }

    /// Whether the cluster's Nodes and CSRs are being watched.
    pub fn has_nodes_and_csrs(&self) -> bool {
        let states = self.context.connection.states();
        let states = states.borrow();
        ["nodes", "certificatesigningrequests.certificates.k8s.io"]
            .into_iter()
            .all(|name| {
                states
                    .get(name)
                    .is_some_and(|state| matches!(state.status, Some(SyncStatus::Current(_))))
            })
    }

    /// Whether all that an approval needs is being watched.
    pub fn is_current(&self) -> bool {
        self.has_nodes_and_csrs() && self.context.inventory.health().borrow().is_current()
    }

    /// Brings the gauges up to date for a scrape.
    pub fn measure(&self) -> &Metrics {
        let metrics = &self.context.metrics;
        metrics.set_inventory(&self.context.inventory.stats());
        self.backlog.measure();
        metrics
    }
}

async fn look_for_blind_spots(sources: Sources, context: Arc<ClusterContext>) {
    let changes = context.inventory.subscribe();
    let mut health = context.inventory.health();
    let mut states = context.connection.states();
    loop {
        tokio::time::sleep(SEARCH_PAUSE).await;
        drop(health.wait_for(Health::is_current).await);
        states.mark_unchanged();
        context
            .blind_spots
            .set(sources.blind_spots(&context.inventory), &context.metrics);
        tokio::select! {
            _ = changes.next() => {}
            Ok(()) = health.changed() => {}
            Ok(()) = states.changed() => {}
        }
    }
}
