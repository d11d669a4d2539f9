//! The cluster as nodevet knows it: filled by watches, read by the gates.

mod changes;
mod coverage;
mod from_fleet;
mod health;
mod live;
pub mod objects;
pub(crate) mod pools;
mod sources;
pub mod table;
mod watches;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use self::table::{Record, Row};
pub(crate) use self::{
    changes::{Changes, Dependents, Subscription},
    coverage::BlindSpot,
    from_fleet::FromFleet,
    health::Health,
    live::LiveReader,
    sources::{MachineScope, SourceError, Sources, read},
};

use crate::{
    k8s::client::{Connection, SyncStatus},
    policy::{Cluster, Config, DependencyKey, Identity, MachineApi, NodeName, Overlay, View},
};

/// The cluster's records and the config, with word of their changes.
pub struct Inventory {
    cluster: RwLock<Cluster>,
    /// For the API server's time.
    connection: Connection,
    config: RwLock<Arc<Config>>,
    health: watch::Sender<Health>,
    subscriptions: Mutex<Vec<Subscription>>,
    updates: AtomicU64,
    live_reads: AtomicU64,
}

/// What an inventory holds, and what it has done so far.
pub struct InventoryStats {
    pub nodes: SourceStats,
    pub machines: [SourceStats; 2],
    /// Records that really changed.
    pub updates: u64,
    pub live_reads: u64,
}

pub struct SourceStats {
    pub name: &'static str,
    pub objects: usize,
    pub is_synced: bool,
}

impl Inventory {
    /// An empty inventory that has not synced.
    pub fn new(config: Config, connection: Connection) -> Self {
        Self {
            connection,
            cluster: RwLock::default(),
            config: RwLock::new(Arc::new(config)),
            health: watch::Sender::default(),
            subscriptions: Mutex::default(),
            updates: AtomicU64::new(0),
            live_reads: AtomicU64::new(0),
        }
    }

    /// Asks the policy.
    pub fn read<T>(&self, question: impl FnOnce(&View<'_>) -> T) -> T {
        let config = self.config();
        question(&View::new(&self.cluster.read(), &config, self.now()))
    }

    /// Asks the policy, with `fresh` in place of the cached records. They are not kept: only a watch knows which of two
    /// versions of an object is the newer.
    pub fn read_with<T>(&self, fresh: &Overlay, question: impl FnOnce(&View<'_>) -> T) -> T {
        let config = self.config();
        question(&View::new(&self.cluster.read(), &config, self.now()).with_overlay(fresh))
    }

    /// The API server's time.
    pub fn now(&self) -> Timestamp {
        self.connection.now()
    }

    /// The settings in force.
    pub fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    /// Replaces the settings, and has everything judged again.
    pub fn set_config(&self, config: Config) {
        *self.config.write() = Arc::new(config);
        self.announce(Changes::add_everything);
    }

    /// How far the records can be trusted, now and as that changes.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Starts collecting changes. The first batch says that everything has changed.
    pub fn subscribe(&self) -> Subscription {
        let subscription = Subscription::new();
        self.subscriptions.lock().push(subscription.clone());
        subscription
    }

    /// The names of all Nodes.
    pub fn node_names(&self) -> Vec<NodeName> {
        self.cluster
            .read()
            .nodes()
            .map(|node| node.name.clone())
            .collect()
    }

    pub fn stats(&self) -> InventoryStats {
        let health = self.health.borrow().clone();
        let cluster = self.cluster.read();
        InventoryStats {
            nodes: SourceStats {
                name: "nodes",
                objects: cluster.nodes().len(),
                is_synced: health.knows_nodes,
            },
            machines: MachineApi::ALL.map(|api| SourceStats {
                name: api.group(),
                objects: cluster.machines(api).count(),
                is_synced: health.knows(api),
            }),
            updates: self.updates.load(Relaxed),
            live_reads: self.live_reads.load(Relaxed),
        }
    }

    /// Puts a record in, and tells whoever rests on it.
    pub fn store(&self, record: Record) {
        match record {
            // Nearly every update is a heartbeat, which should not even make a reader wait.
            Record::Node(name, node) if self.cluster.read().node(&name) == node.as_ref() => {}
            Record::Node(name, node) => {
                let keys = self.cluster.write().set_node(name.clone(), node);
                self.changed(&keys, Some(&name));
            }
            Record::Machine(id, machine) => {
                let keys = self.cluster.write().set_machine(id, machine);
                self.changed(&keys, None);
            }
            Record::Facts(origin, facts) => {
                if self.cluster.write().set_facts(origin, facts) {
                    self.updates.fetch_add(1, Relaxed);
                    self.announce(Changes::add_everything);
                }
            }
        }
    }

    /// Notes an identity that has been given, or is about to be.
    pub fn set_identity(&self, key: &str, identity: Option<Identity>) {
        let keys = self.cluster.write().set_identity(key, identity);
        self.changed(&keys, None);
    }

    /// Says how far a row's records can be trusted.
    pub fn set_sync_status(&self, row: Row, status: SyncStatus) {
        self.health.send_modify(|health| health.set(row, status));
    }

    fn changed(&self, keys: &[DependencyKey], node: Option<&NodeName>) {
        if !keys.is_empty() {
            self.updates.fetch_add(1, Relaxed);
            self.announce(|changes| changes.add(keys, node));
        }
    }

    fn announce(&self, change: impl Fn(&mut Changes)) {
        for subscription in self.subscriptions.lock().iter() {
            subscription.post(&change);
        }
    }
}
