//! The work for one cluster, on one API server. Dropping it ends its tasks and its connection.

use std::{future::pending, sync::Arc};

use tokio::sync::watch;

use super::{
    context::{FleetContext, label},
    machine_events,
    machines::{self, ClusterMachines},
    publisher::{PublishStatus, Publisher},
};
use crate::{
    config_file::ParsedConfig,
    controller::{server::Controllers, telemetry::Metrics},
    k8s::{
        client::{Connection, Key, States},
        fleet::ClusterError,
        inventory::{Health, Sources},
    },
    limits::MemoryError,
};

pub struct Session {
    pub controllers: Controllers,
    pub workload: Connection,
    pub publishing: watch::Receiver<PublishStatus>,
    config: watch::Sender<Arc<ParsedConfig>>,
    health: watch::Receiver<Health>,
    states: watch::Receiver<States>,
}

pub enum SessionEvent {
    /// [`Session::outage`] may have changed.
    Changed,
    Unauthorized,
    /// The task of this name has ended.
    Broken(String),
    Evicted(MemoryError),
}

impl Session {
    pub fn start(
        context: &FleetContext,
        cluster: &Key,
        workload: Connection,
        management: &Connection,
        machines: watch::Receiver<ClusterMachines>,
        config: &Arc<ParsedConfig>,
    ) -> Self {
        let sources = Sources::new(&workload, management, &context.options.selection.machines);
        let sources = sources.of_member(cluster, context.options.dials_kubelets);
        let metrics = Arc::new(Metrics::of_member(label(cluster)));
        let controllers = Controllers::start(
            &workload,
            sources,
            config.config.clone(),
            metrics,
            &context.controllers,
        );
        let inventory = &controllers.context.inventory;
        let copying = machine_events::copy_to_machines(
            controllers.context.notices.copies(),
            inventory.clone(),
            machines.clone(),
            context.events.clone(),
        );
        workload.spawn("the copying of Events", copying);
        workload.spawn(
            "the feed of Machines",
            machines::feed(machines.clone(), inventory.clone()),
        );

        let config = watch::Sender::new(config.clone());
        let (status, publishing) = watch::channel(None);
        if let Some(namespace) = context.options.publish_to.clone() {
            let publisher = Publisher {
                namespace,
                lease_duration: context.published_lease,
                cluster: cluster.clone(),
                workload: workload.clone(),
                machines,
                config: config.subscribe(),
                status,
            };
            workload.spawn(
                "the publisher",
                publisher.run(context.controllers.is_leader.clone()),
            );
        }
        Self {
            publishing,
            config,
            health: inventory.health(),
            states: workload.states(),
            controllers,
            workload,
        }
    }

    pub fn configure(&self, config: &Arc<ParsedConfig>) {
        let inventory = &self.controllers.context.inventory;
        if *inventory.config() != config.config {
            inventory.set_config(config.config.clone());
            self.config.send_replace(config.clone());
        }
    }

    pub async fn next_event(&mut self) -> SessionEvent {
        let evicted = async {
            match &self.workload.options().memory {
                Some(account) => account.evicted().await,
                None => pending().await,
            }
        };
        tokio::select! {
            Ok(()) = self.health.changed() => SessionEvent::Changed,
            Ok(()) = self.states.changed() => SessionEvent::Changed,
            Ok(()) = self.publishing.changed() => SessionEvent::Changed,
            () = self.workload.unauthorized() => SessionEvent::Unauthorized,
            name = self.workload.broken() => SessionEvent::Broken(name),
            error = evicted => SessionEvent::Evicted(error),
        }
    }

    /// `None` while the cluster is served.
    pub fn outage(&self) -> Option<ClusterError> {
        for (name, state) in self.states.borrow().iter() {
            if state.is_vital
                && let Some(error) = &state.error
            {
                return Some(ClusterError::Unreachable(format!(
                    "cannot read its {name}: {error}"
                )));
            }
        }
        if self.controllers.is_current() {
            return None;
        }
        if self.controllers.has_nodes_and_csrs() && !self.health.borrow().knows_machines() {
            return Some(ClusterError::MachinesUnreadable);
        }
        Some(ClusterError::Connecting)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.workload.close();
    }
}
