//! Keeps an inventory's Machines and config in step with what a fleet publishes into the cluster.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tracing::{info, warn};

use super::{
    Inventory, pools,
    table::{Record, Row},
};
use crate::{
    k8s::{
        client::{Connection, SourceState, SyncStatus, Update},
        published::{self, ConfigMapObject, DataMaps, LeaseObject, Publication, PublishedError},
    },
    policy::{Config, MachineApi, config::ApproverMode},
    text,
};

/// The fleet writes the index a moment after the parts. Until then the last whole data still counts.
const WRITE_GRACE: Duration = Duration::from_secs(2);
/// How often the Lease is checked while nothing changes.
const RECHECK: Duration = Duration::from_secs(10);
/// The users under which cloud controllers run. Published data may name these as trusted writers.
const CLOUD_CONTROLLERS: [&str; 4] = [
    "system:serviceaccount:kube-system:node-controller",
    "system:serviceaccount:kube-system:cloud-node-controller",
    "system:serviceaccount:kube-system:cloud-controller-manager",
    "system:cloud-controller-manager",
];

/// The `--machines-from-fleet*` flags.
#[derive(Clone, Debug)]
pub struct FromFleet {
    /// Where the fleet publishes.
    pub namespace: String,
    /// Further users that published data may name as trusted writers.
    pub writers: Vec<String>,
}

impl FromFleet {
    /// Whoever can write the ConfigMaps must gain no certificate by it. The fleet believes the label that this webhook
    /// puts on a trusted writer's addresses, so the data cannot make just anybody such a writer.
    fn restrict(&self, mut config: Config) -> Config {
        config.approver = ApproverMode::Disabled;
        let is_allowed = |user: &String| {
            CLOUD_CONTROLLERS.contains(&user.as_str()) || self.writers.contains(user)
        };
        let (allowed, ignored): (Vec<_>, Vec<_>) =
            config.trusted_writers.into_iter().partition(is_allowed);
        if !ignored.is_empty() {
            warn!(
                "ignoring the published trustedWriters {}: list them in this release's config.trustedWriters too, or in --machines-from-fleet-writer",
                text::excerpt(&text::list(ignored))
            );
        }
        config.trusted_writers = allowed;
        config
    }
}

/// What the two watches have seen.
#[derive(Default)]
struct WatchedData {
    maps: DataMaps,
    /// `None` until the first list has ended.
    are_maps_current: Option<bool>,
    lease: Option<LeaseObject>,
    is_lease_current: Option<bool>,
}

struct PublishedReader {
    options: FromFleet,
    inventory: Arc<Inventory>,
    applied: Publication,
    /// When the ConfigMaps stopped adding up, if they do not.
    inconsistent_since: Option<Instant>,
    reported: SourceState,
}

/// Starts the watches of the published data.
pub fn watch(workload: &Connection, options: &FromFleet, inventory: Arc<Inventory>) {
    let (sender, seen) = watch::channel(WatchedData::default());
    let maps = sender.clone();
    published::source(workload, &options.namespace).spawn_watch(
        move |update: Update<ConfigMapObject>| {
            maps.send_modify(|seen| match update {
                Update::Put(object) => seen.maps.extend([object.entry()]),
                Update::Delete(key) => _ = seen.maps.remove(&key.name),
                Update::SyncStatus(status) => seen.are_maps_current = Some(status.is_current()),
            });
        },
    );
    published::lease_source(workload, &options.namespace).spawn_watch(move |update| {
        sender.send_modify(|seen| match update {
            Update::Put(lease) => seen.lease = Some(lease),
            Update::Delete(_) => seen.lease = None,
            Update::SyncStatus(status) => seen.is_lease_current = Some(status.is_current()),
        });
    });
    let reader = PublishedReader {
        options: options.clone(),
        inventory,
        applied: Publication::default(),
        inconsistent_since: None,
        reported: SourceState::default(),
    };
    workload.spawn("the reading of published Machines", reader.run(seen));
}

impl PublishedReader {
    async fn run(mut self, mut seen: watch::Receiver<WatchedData>) {
        _ = seen
            .wait_for(|it| it.are_maps_current.is_some() && it.is_lease_current.is_some())
            .await;
        loop {
            let result = self.look(&seen.borrow_and_update());
            self.report(result.as_ref().err());
            let wait = result.unwrap_or(RECHECK).min(RECHECK);
            if let Ok(Err(_)) = timeout(wait, seen.changed()).await {
                return;
            }
        }
    }

    /// Applies the data if it is whole, and returns how long it stays current.
    fn look(&mut self, seen: &WatchedData) -> Result<Duration, PublishedError> {
        if seen.are_maps_current != Some(true) || seen.is_lease_current != Some(true) {
            return Err(PublishedError::Unwatched);
        }
        let grace = match Publication::verify(&seen.maps) {
            Err(PublishedError::Inconsistent) if self.reported.is_current() => {
                let since = self.inconsistent_since.get_or_insert_with(Instant::now);
                WRITE_GRACE
                    .checked_sub(since.elapsed())
                    .ok_or(PublishedError::Inconsistent)?
            }
            verified => {
                let publication = verified?;
                self.inconsistent_since = None;
                self.apply(publication)?;
                Duration::MAX
            }
        };
        let lease = seen.lease.as_ref().ok_or(PublishedError::Missing)?;
        let (_, valid_for) = lease.check(self.inventory.now())?;
        Ok(valid_for.min(grace))
    }

    /// Reads only the parts that have changed, and changes nothing unless all of them can be read.
    fn apply(&mut self, new: Publication) -> Result<(), PublishedError> {
        let mut config = None;
        if self.applied.config != new.config {
            config = Some(new.config()?.config);
        }
        let added = new.contents_not_in(&self.applied)?;
        let removed = self.applied.contents_not_in(&new)?;
        if added.pool_members != removed.pool_members {
            self.inventory
                .store(pools::record(&new.contents()?.pool_members));
        }
        let mut gone: HashSet<_> = removed.machines.into_iter().map(|it| it.id).collect();
        for machine in added.machines {
            gone.remove(&machine.id);
            self.inventory.store(machine.into());
        }
        for id in gone {
            self.inventory.store(Record::Machine(id, None));
        }
        if let Some(config) = config {
            info!(cluster = %new.cluster, mode = %config.mode, "using the config that the fleet has published");
            self.inventory.set_config(self.options.restrict(config));
        }
        self.applied = new;
        Ok(())
    }

    fn report(&mut self, error: Option<&PublishedError>) {
        let name = format!("Machines published in {}", self.options.namespace);
        let status = match error {
            None => SyncStatus::Current("v1".into()),
            Some(_) => SyncStatus::Stale,
        };
        let state = SourceState {
            status: Some(status.clone()),
            is_vital: true,
            objects: self
                .inventory
                .cluster
                .read()
                .machines(MachineApi::ClusterApi)
                .count(),
            error: error.map(ToString::to_string),
        };
        let is_news = self.reported.status.is_none() || self.reported.error != state.error;
        self.inventory
            .connection
            .set_state(name.clone(), state.clone(), is_news);
        self.reported = state;
        if is_news {
            match error {
                None => info!("the {name} are current"),
                Some(error) => warn!("cannot read the {name}: {error}"),
            }
            self.inventory
                .set_sync_status(Row::Machines(MachineApi::ClusterApi), status);
        }
    }
}
