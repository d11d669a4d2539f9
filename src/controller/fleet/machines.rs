//! Sorts the Machines and MachinePools of shared watches by their Cluster, so that each cluster gets its own and no other's.
//!
//! The watch never touches an inventory: a cluster that is busy would hold up the Machines of all.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    controller::leader::becomes,
    k8s::{
        client::{ApiSource, Key, Object, SyncStatus, Update},
        inventory::{
            Inventory,
            objects::MachineObject,
            pools::{self, PoolObject},
            table::{Record, Row},
        },
        published::PoolMember,
    },
    policy::{Machine, MachineApi},
};

type ByName<T> = BTreeMap<Arc<str>, Arc<T>>;

/// The Machines of one Cluster.
#[derive(Clone, Default)]
pub struct ClusterMachines {
    pub status: Option<SyncStatus>,
    pub by_name: ByName<Machine>,
    /// By the MachinePool's name.
    pools: ByName<[PoolMember]>,
}

impl ClusterMachines {
    pub fn is_current(&self) -> bool {
        self.status.as_ref().is_some_and(SyncStatus::is_complete)
    }

    pub fn pool_members(&self) -> Vec<PoolMember> {
        self.pools
            .values()
            .flat_map(|members| members.iter().cloned())
            .collect()
    }
}

/// The Machines of one namespace, or of all.
#[derive(Default)]
pub struct MachineRouter {
    routes: Mutex<Routes>,
    was_listed: watch::Sender<bool>,
    were_pools_tried: watch::Sender<bool>,
}

#[derive(Default)]
struct Routes {
    status: Option<SyncStatus>,
    /// By the Cluster's key. Machines may come before their Cluster, and outlast it.
    clusters: HashMap<Arc<Key>, watch::Sender<ClusterMachines>>,
}

/// Files the objects of one watch under their Clusters.
struct Sorter<'a, T: ?Sized> {
    routes: &'a Mutex<Routes>,
    /// Where a Cluster keeps objects of this kind.
    table: fn(&mut ClusterMachines) -> &mut ByName<T>,
    /// Each object's Cluster.
    owners: HashMap<Key, Arc<Key>>,
}

impl MachineRouter {
    pub async fn watch_machines(self: Arc<Self>, source: ApiSource) {
        let mut sorter = Sorter {
            routes: &self.routes,
            table: |it| &mut it.by_name,
            owners: HashMap::new(),
        };
        let sink = |update: Update<MachineObject>| match update {
            Update::Put(object) => {
                let key = object.meta().key();
                let machine = object.record(MachineApi::ClusterApi);
                let cluster = Key {
                    namespace: key.namespace.clone(),
                    name: machine.cluster.to_string(),
                };
                sorter.put(key, cluster, machine.id.name.clone(), Arc::new(machine));
            }
            Update::Delete(key) => sorter.remove(&key),
            Update::SyncStatus(status) => {
                self.routes.lock().set_status(&status);
                if status.is_complete() {
                    self.was_listed.send_replace(true);
                }
            }
        };
        source.watch(sink).await;
    }

    pub async fn watch_pools(self: Arc<Self>, source: ApiSource) {
        let mut sorter = Sorter {
            routes: &self.routes,
            table: |it| &mut it.pools,
            owners: HashMap::new(),
        };
        let sink = |update: Update<PoolObject>| match update {
            Update::Put(pool) => {
                let meta = pool.meta();
                sorter.put(
                    meta.key(),
                    pool.cluster(),
                    meta.name.as_str().into(),
                    pool.members().collect(),
                );
            }
            Update::Delete(key) => sorter.remove(&key),
            Update::SyncStatus(_) => _ = self.were_pools_tried.send_replace(true),
        };
        source.watch(sink).await;
    }

    /// Waits for the first list of Machines, and for the first attempt at MachinePools, which are optional.
    pub async fn listed(&self) {
        becomes(&mut self.was_listed.subscribe(), true).await;
        becomes(&mut self.were_pools_tried.subscribe(), true).await;
    }

    pub fn is_current(&self) -> bool {
        self.routes
            .lock()
            .status
            .as_ref()
            .is_some_and(SyncStatus::is_complete)
    }

    /// One Cluster's Machines, now and as they change.
    pub fn subscribe(&self, cluster: &Key) -> watch::Receiver<ClusterMachines> {
        let mut routes = self.routes.lock();
        routes.clusters.retain(|_, machines| is_in_use(machines));
        routes.channel(cluster.clone()).1.subscribe()
    }
}

impl Routes {
    fn channel(&mut self, cluster: Key) -> (Arc<Key>, &watch::Sender<ClusterMachines>) {
        let entry = self.clusters.entry(Arc::new(cluster));
        let empty = || ClusterMachines {
            status: self.status.clone(),
            ..ClusterMachines::default()
        };
        (
            entry.key().clone(),
            entry.or_insert_with(|| watch::Sender::new(empty())),
        )
    }

    fn set_status(&mut self, status: &SyncStatus) {
        self.status = Some(status.clone());
        for channel in self.clusters.values() {
            channel.send_modify(|machines| machines.status = Some(status.clone()));
        }
    }
}

impl<T: PartialEq + ?Sized> Sorter<'_, T> {
    fn put(&mut self, key: Key, cluster: Key, name: Arc<str>, value: Arc<T>) {
        if self
            .owners
            .get(&key)
            .is_some_and(|owner| **owner != cluster)
        {
            self.remove(&key);
        }
        let mut routes = self.routes.lock();
        let (cluster, channel) = routes.channel(cluster);
        channel.send_if_modified(|machines| {
            let table = (self.table)(machines);
            // Most updates are to conditions, which the policy does not read.
            let is_new = table.get(&name) != Some(&value);
            if is_new {
                table.insert(name, value);
            }
            is_new
        });
        self.owners.insert(key, cluster);
    }

    fn remove(&mut self, key: &Key) {
        let clusters = &mut self.routes.lock().clusters;
        if let Some(cluster) = self.owners.remove(key)
            && let Some(channel) = clusters.get(&cluster)
        {
            channel.send_modify(|machines| _ = (self.table)(machines).remove(key.name.as_str()));
            if !is_in_use(channel) {
                clusters.remove(&cluster);
            }
        }
    }
}

fn is_in_use(channel: &watch::Sender<ClusterMachines>) -> bool {
    let machines = channel.borrow();
    channel.receiver_count() > 0 || !machines.by_name.is_empty() || !machines.pools.is_empty()
}

/// Keeps a cluster's Machines in its inventory for ever.
pub async fn feed(mut machines: watch::Receiver<ClusterMachines>, inventory: Arc<Inventory>) {
    let mut before = ClusterMachines::default();
    loop {
        let now = machines.borrow_and_update().clone();
        for (name, machine) in &now.by_name {
            if !before
                .by_name
                .remove(name)
                .is_some_and(|old| Arc::ptr_eq(&old, machine))
            {
                inventory.store(Record::Machine(
                    machine.id.clone(),
                    Some(Machine::clone(machine)),
                ));
            }
        }
        for gone in before.by_name.values() {
            inventory.store(Record::Machine(gone.id.clone(), None));
        }
        if now.pools != before.pools {
            inventory.store(pools::record(&now.pool_members()));
        }
        if now.status != before.status
            && let Some(status) = now.status.clone()
        {
            inventory.set_sync_status(Row::Machines(MachineApi::ClusterApi), status);
        }
        before = now;
        if machines.changed().await.is_err() {
            return;
        }
    }
}
