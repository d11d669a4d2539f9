//! Publishes one cluster's Machines and config into that cluster. Only the leader does.
//!
//! Nothing that is read here reaches the cluster's inventory, so a tenant's edit changes no approval. Such an edit is
//! undone at once the first time, and ever more slowly after that.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::{
    api::{
        coordination::v1::{Lease, LeaseSpec},
        core::v1::ConfigMap,
    },
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::{DeleteParams, PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::machines::ClusterMachines;
use crate::{
    config_file::ParsedConfig,
    controller::{handle::ObjectHandle, leader::becomes},
    k8s::{
        client::{ApiError, ApiSource, Connection, Key, SyncStatus, Update, within},
        fleet::ClusterError,
        published::{self, ConfigMapObject, Encoder, LEASE},
    },
    limits::Backoff,
};

const RENEW_PERIOD: Duration = Duration::from_secs(10);
/// How long our own write may take to come back through the watch.
const WATCH_LAG: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(30);
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(600);

/// `None` on a standby, while the cluster lacks the namespace, and until the first attempt has ended.
pub type PublishStatus = Option<Result<(), ClusterError>>;

pub struct Publisher {
    pub namespace: String,
    pub lease_duration: Duration,
    pub cluster: Key,
    pub workload: Connection,
    pub machines: watch::Receiver<ClusterMachines>,
    pub config: watch::Receiver<Arc<ParsedConfig>>,
    pub status: watch::Sender<PublishStatus>,
}

/// Each ConfigMap's digest, by its name.
type Digests = HashMap<String, String>;

/// What the watch of the ConfigMaps has seen.
#[derive(Default)]
struct WatchedMaps {
    digests: Digests,
    status: Option<SyncStatus>,
}

/// What one leader knows of the stored data.
struct WriteState {
    encoder: Encoder,
    /// What should be there, going by our own writes.
    digests: Digests,
    /// When each ConfigMap was last written or deleted, for those that the watch may not show yet.
    written: HashMap<String, Instant>,
    repairs: Backoff,
    next_repair: Instant,
    /// The Lease's resourceVersion after our last renewal.
    lease_version: Option<String>,
    next_renewal: Instant,
}

impl Publisher {
    /// It never returns.
    pub async fn run(mut self, mut is_leader: watch::Receiver<bool>) {
        loop {
            becomes(&mut is_leader, true).await;
            tokio::select! {
                biased;
                () = becomes(&mut is_leader, false) => {}
                () = Box::pin(self.lead()) => {}
            }
            self.set_status(None);
        }
    }

    async fn lead(&mut self) {
        loop {
            self.await_namespace().await;
            let (sender, seen) = watch::channel(WatchedMaps::default());
            let sink = |update: Update<ConfigMapObject>| {
                sender.send_modify(|seen| match update {
                    Update::Put(object) => {
                        let (name, map) = object.entry();
                        seen.digests.insert(name, map.digest);
                    }
                    Update::Delete(key) => drop(seen.digests.remove(&key.name)),
                    Update::SyncStatus(status) => seen.status = Some(status),
                });
            };
            // Unreported, so that a fault here does not count as an outage of the cluster's approver.
            let source = published::source(&self.workload, &self.namespace).unreported();
            tokio::select! {
                () = source.watch(sink) => {}
                () = self.keep_current(seen) => {}
            }
            self.set_status(None);
            // A server that lists the namespace and yet refuses it must not get writes without end.
            sleep(RENEW_PERIOD).await;
        }
    }

    /// The watch ends with the wait, because each costs memory in every cluster.
    async fn await_namespace(&self) {
        let namespace =
            ApiSource::v1(&self.workload, "", "namespaces").named(None, &self.namespace);
        let mut namespace = namespace.vital().signal();
        while !namespace.exists() {
            namespace.changed().await;
        }
    }

    /// Returns when the namespace is gone.
    async fn keep_current(&mut self, mut seen: watch::Receiver<WatchedMaps>) {
        drop(seen.wait_for(|seen| seen.status.is_some()).await);
        let is_listed = |seen: &WatchedMaps| matches!(seen.status, Some(SyncStatus::Current(_)));
        if !is_listed(&seen.borrow()) {
            self.set_status(Some(Err(failure(
                "the ConfigMaps in that namespace cannot be listed",
            ))));
            drop(seen.wait_for(is_listed).await);
        }
        let mut stored = WriteState {
            encoder: Encoder::new(self.cluster.clone()),
            digests: seen.borrow_and_update().digests.clone(),
            written: HashMap::new(),
            repairs: Backoff::new(WATCH_LAG, MAX_REPAIR_DELAY),
            next_repair: Instant::now(),
            lease_version: None,
            next_renewal: Instant::now(),
        };
        let mut retries = Backoff::new(Duration::from_millis(200), MAX_RETRY);
        loop {
            let is_repair_postponed = stored.schedule_repairs(&seen.borrow_and_update().digests);
            let mut due = match self.publish(&mut stored, is_repair_postponed).await {
                Ok(status) => {
                    retries.reset();
                    let mut due = Instant::now() + RENEW_PERIOD;
                    if status.is_ok() {
                        due = stored.next_renewal;
                    }
                    if is_repair_postponed {
                        due = due.min(stored.next_repair);
                    }
                    self.set_status(Some(status));
                    due
                }
                Err(ApiError::NotFound { name, .. }) if name == self.namespace => return,
                Err(error) => {
                    self.set_status(Some(Err(failure(&error.to_string()))));
                    sleep(retries.delay()).await;
                    continue;
                }
            };
            if !stored.written.is_empty() {
                due = due.min(Instant::now() + WATCH_LAG);
            }
            loop {
                tokio::select! {
                    Ok(()) = self.machines.changed() => break,
                    Ok(()) = self.config.changed() => break,
                    Ok(()) = seen.changed() => due = due.min(Instant::now() + WATCH_LAG),
                    () = sleep_until(due) => break,
                }
            }
        }
    }

    /// The inner error says why the data is not current although no call has failed.
    async fn publish(
        &mut self,
        stored: &mut WriteState,
        is_repair_postponed: bool,
    ) -> Result<Result<(), ClusterError>, ApiError> {
        let config = self.config.borrow_and_update().clone();
        let machines = self.machines.borrow_and_update().clone();
        if !machines.is_current() {
            return Ok(Err(ClusterError::MachinesUnreadable));
        }
        let wanted = stored.encoder.update(
            &config.text,
            machines.by_name.values(),
            machines.pool_members(),
        );
        let handle = |name: &str| ObjectHandle::new(&self.workload, &self.namespace, name);

        let mut unwanted = stored.digests.clone();
        for (name, digest) in &wanted {
            if unwanted.remove(name).as_ref() != Some(digest) {
                // Until the answer comes, it may hold either text.
                let exists = stored.digests.insert(name.clone(), String::new()).is_some();
                stored.written.insert(name.clone(), Instant::now());
                write(
                    &handle(name),
                    &stored.encoder.map(name).config_map(name),
                    exists,
                )
                .await?;
                stored.digests.insert(name.clone(), digest.clone());
                stored.written.insert(name.clone(), Instant::now());
            }
        }
        for name in unwanted.into_keys() {
            delete(&handle(&name)).await?;
            stored.digests.remove(&name);
            stored.written.insert(name, Instant::now());
        }
        if is_repair_postponed {
            return Ok(Err(failure(
                "something in the cluster keeps changing or deleting the ConfigMaps",
            )));
        }
        if stored.next_renewal <= Instant::now() {
            stored.lease_version = self.renew(stored.lease_version.take()).await?;
            stored.next_renewal = Instant::now() + RENEW_PERIOD;
        }
        Ok(Ok(()))
    }

    /// Takes and returns the Lease's resourceVersion. Nothing else is kept, so that the tenant's additions take no memory.
    async fn renew(&self, mut version: Option<String>) -> Result<Option<String>, ApiError> {
        let handle = ObjectHandle::<Lease>::new(&self.workload, &self.namespace, LEASE);
        if version.is_none() {
            version = handle.get().await?.metadata.resource_version;
        }
        let mut lease = Lease::default();
        lease.metadata.name = Some(LEASE.into());
        lease.metadata.resource_version = version;
        lease.spec = Some(LeaseSpec {
            holder_identity: Some("nodevet".into()),
            lease_duration_seconds: self.lease_duration.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(self.workload.now())),
            ..LeaseSpec::default()
        });
        Ok(handle.put(&lease).await?.metadata.resource_version)
    }

    fn set_status(&self, status: PublishStatus) {
        if *self.status.borrow() != status {
            self.status.send_replace(status);
        }
    }
}

impl WriteState {
    /// Records what others have written, so that the next `publish` overwrites it.
    /// Returns true if it puts that off, because the edits keep coming.
    fn schedule_repairs(&mut self, seen: &Digests) -> bool {
        self.written.retain(|_, at| at.elapsed() < WATCH_LAG);
        let was_edited = |name: &&String| {
            let ours = self.digests.get(*name);
            // An empty digest is a write of ours that failed, and is made again anyway.
            ours != seen.get(*name)
                && !self.written.contains_key(*name)
                && !ours.is_some_and(String::is_empty)
        };
        let edited: Vec<_> = self
            .digests
            .keys()
            .chain(seen.keys())
            .filter(was_edited)
            .cloned()
            .collect();
        if edited.is_empty() {
            return false;
        }
        if Instant::now() < self.next_repair {
            return true;
        }
        if self.next_repair.elapsed() > RENEW_PERIOD * 6 {
            self.repairs.reset();
        }
        self.next_repair = Instant::now() + self.repairs.delay();
        for name in edited {
            match seen.get(&name) {
                Some(digest) => self.digests.insert(name, digest.clone()),
                None => self.digests.remove(&name),
            };
        }
        false
    }
}

async fn write(
    handle: &ObjectHandle<ConfigMap>,
    object: &ConfigMap,
    exists: bool,
) -> Result<(), ApiError> {
    let create = async || within(handle.api().create(&PostParams::default(), object)).await;
    if !exists {
        match create().await {
            // Its label has been removed, so the watch does not show it.
            Err(error) if error.code() == Some(409) => {}
            result => return result.map(drop),
        }
    }
    match handle.put(object).await {
        Err(ApiError::NotFound { .. }) => {}
        Err(ApiError::Refused { code: 422, message }) if message.contains("immutable") => {
            delete(handle).await?
        }
        result => return result.map(drop),
    }
    create().await.map(drop)
}

async fn delete(handle: &ObjectHandle<ConfigMap>) -> Result<(), ApiError> {
    match within(handle.api().delete(&handle.name, &DeleteParams::default())).await {
        Err(ApiError::NotFound { .. }) => Ok(()),
        result => result.map(drop),
    }
}

fn failure(cause: &str) -> ClusterError {
    ClusterError::NotPublished(cause.into())
}
