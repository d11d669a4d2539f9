//! Watches the Clusters of one namespace, or of all, and keeps a worker for each.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, info_span};

use super::{
    condition::ClusterCondition,
    context::{FleetContext, label},
    machines::MachineRouter,
    worker::ClusterWorker,
};
use crate::{
    k8s::{
        client::{Connection, Key, Update},
        fleet::{ClusterError, Member, member::ClusterObject},
        inventory::{MachineScope, pools},
    },
    policy::MachineApi,
};

/// The Clusters and Machines of one namespace of the management cluster, or of all.
pub struct ClusterRegistry {
    context: Arc<FleetContext>,
    management: Connection,
    pub machines: Arc<MachineRouter>,
    is_current: AtomicBool,
    workers: Mutex<BTreeMap<Key, WorkerHandle>>,
}

/// Dropping it ends the worker, and with that the cluster's tasks and series.
struct WorkerHandle {
    condition: Arc<Mutex<ClusterCondition>>,
    member: watch::Sender<Member>,
    _task: AbortOnDropHandle<()>,
}

impl ClusterRegistry {
    pub fn start(
        namespace: Option<&str>,
        management: &Connection,
        context: &Arc<FleetContext>,
    ) -> Arc<Self> {
        let selection = &context.options.selection;
        let scope = MachineScope {
            namespace: namespace.map(String::from),
            ..selection.machines.clone()
        };
        let machines = Arc::<MachineRouter>::default();
        if let Some(source) = scope.source(management, MachineApi::ClusterApi) {
            management.spawn(
                "the watch of Machines",
                machines.clone().watch_machines(source),
            );
        }
        management.spawn(
            "the watch of MachinePools",
            machines
                .clone()
                .watch_pools(pools::source(management, namespace)),
        );

        let this = Arc::new(Self {
            context: context.clone(),
            management: management.clone(),
            machines,
            is_current: AtomicBool::new(false),
            workers: Mutex::default(),
        });
        let registry = this.clone();
        let sink = move |update| match update {
            Update::Put(cluster) => registry.put(&cluster),
            Update::Delete(key) => registry.remove(&key),
            Update::SyncStatus(status) => registry.is_current.store(status.is_complete(), Relaxed),
        };
        management.spawn(
            "the watch of Clusters",
            selection.clusters(management, namespace).watch(sink),
        );
        this
    }

    pub fn is_current(&self) -> bool {
        self.is_current.load(Relaxed)
    }

    /// Each Cluster, with no condition if it is paused.
    pub fn conditions(&self) -> Vec<(Key, Option<ClusterCondition>)> {
        let condition = |worker: &WorkerHandle| {
            let is_paused = worker.member.borrow().is_paused;
            (!is_paused).then(|| worker.condition.lock().clone())
        };
        self.workers
            .lock()
            .iter()
            .map(|(key, worker)| (key.clone(), condition(worker)))
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.workers.lock().is_empty()
    }

    fn put(&self, cluster: &ClusterObject) {
        let member = cluster.member();
        let mut workers = self.workers.lock();
        let Some(worker) = workers
            .get(&member.key)
            .filter(|worker| worker.member.borrow().uid == member.uid)
        else {
            workers.insert(member.key, self.start_worker(cluster));
            return;
        };
        if member.is_paused && !worker.member.borrow().is_paused {
            info!(cluster = %label(&member.key), "stopped serving it, because the Cluster is paused");
        }
        if *worker.member.borrow() != member {
            worker.member.send_replace(member);
        }
    }

    fn remove(&self, key: &Key) {
        if self
            .workers
            .lock()
            .remove(key)
            .is_some_and(|worker| !worker.member.borrow().is_paused)
        {
            info!(cluster = %label(key), "stopped serving it, because the Cluster is deleted or not selected");
        }
    }

    fn start_worker(&self, cluster: &ClusterObject) -> WorkerHandle {
        let member = cluster.member();
        let _span = info_span!("fleet", cluster = %label(&member.key)).entered();
        let reference = ObjectReference {
            api_version: Some(cluster.api_version.clone()),
            kind: Some("Cluster".into()),
            namespace: Some(member.key.namespace.clone()),
            name: Some(member.key.name.clone()),
            uid: Some(member.uid.clone()),
            ..ObjectReference::default()
        };
        let member = watch::Sender::new(member);
        let condition = Arc::new(Mutex::new(ClusterCondition::without_session(
            ClusterError::Connecting,
        )));
        let worker = ClusterWorker {
            context: self.context.clone(),
            management: self.management.clone(),
            machines: self.machines.clone(),
            member: member.subscribe(),
            reference,
            condition: condition.clone(),
        };
        let task = self.management.spawn("a cluster's worker", worker.run());
        WorkerHandle {
            condition,
            member,
            _task: AbortOnDropHandle::new(task),
        }
    }
}
