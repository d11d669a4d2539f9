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

/// The Machines of one Cluster.
#[derive(Clone, Default)]
pub struct ClusterMachines {
    pub status: Option<SyncStatus>,
    pub by_name: BTreeMap<Arc<str>, Arc<Machine>>,
    /// By the MachinePool's name.
    pools: BTreeMap<String, Arc<[PoolMember]>>,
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
    /// Each Machine's Cluster.
    owners: HashMap<Key, Arc<Key>>,
    /// Each MachinePool's Cluster.
    pool_owners: HashMap<Key, Arc<Key>>,
}

impl MachineRouter {
    pub async fn watch_machines(self: Arc<Self>, source: ApiSource) {
        let sink = |update: Update<MachineObject>| match update {
            Update::Put(machine) => self.routes.lock().put(&machine),
            Update::Delete(key) => self.routes.lock().remove(&key),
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
        let sink = |update: Update<PoolObject>| match update {
            Update::Put(pool) => self.routes.lock().put_pool(&pool),
            Update::Delete(key) => self.routes.lock().remove_pool(&key),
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

    fn put(&mut self, object: &MachineObject) {
        let key = object.meta().key();
        let record = object.record(MachineApi::ClusterApi);
        let cluster = Key {
            namespace: key.namespace.clone(),
            name: record.cluster.to_string(),
        };
        if self
            .owners
            .get(&key)
            .is_some_and(|owner| **owner != cluster)
        {
            self.remove(&key);
        }
        let name = record.id.name.clone();
        let machine = Arc::new(record);
        let (cluster, channel) = self.channel(cluster);
        channel.send_if_modified(|machines| {
            // Most updates are to conditions, which the policy does not read.
            let is_new = machines.by_name.get(&name) != Some(&machine);
            if is_new {
                machines.by_name.insert(name, machine);
            }
            is_new
        });
        self.owners.insert(key, cluster);
    }

    fn remove(&mut self, key: &Key) {
        if let Some(cluster) = self.owners.remove(key) {
            self.take_from(&cluster, |machines| {
                drop(machines.by_name.remove(key.name.as_str()))
            });
        }
    }

    fn put_pool(&mut self, pool: &PoolObject) {
        let key = pool.meta().key();
        let cluster = pool.cluster();
        if self
            .pool_owners
            .get(&key)
            .is_some_and(|owner| **owner != cluster)
        {
            self.remove_pool(&key);
        }
        let members: Arc<[_]> = pool.members().collect();
        let (cluster, channel) = self.channel(cluster);
        channel.send_if_modified(|machines| {
            machines.pools.insert(key.name.clone(), members.clone()) != Some(members)
        });
        self.pool_owners.insert(key, cluster);
    }

    fn remove_pool(&mut self, key: &Key) {
        if let Some(cluster) = self.pool_owners.remove(key) {
            self.take_from(&cluster, |machines| drop(machines.pools.remove(&key.name)));
        }
    }

    fn take_from(&mut self, cluster: &Key, remove: impl FnOnce(&mut ClusterMachines)) {
        let Some(channel) = self.clusters.get(cluster) else {
            return;
        };
        channel.send_modify(remove);
        if !is_in_use(channel) {
            self.clusters.remove(cluster);
        }
    }

    fn set_status(&mut self, status: &SyncStatus) {
        self.status = Some(status.clone());
        for channel in self.clusters.values() {
            channel.send_modify(|machines| machines.status = Some(status.clone()));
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
