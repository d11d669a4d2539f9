//! Keeps an inventory current, with one watch for each row of the table.

use std::{mem, sync::Arc, time::Duration};

use tracing::{debug, info, warn};

use super::{
    Health, Inventory, Sources, from_fleet,
    objects::MachineObject,
    table::{Record, Row},
};
use crate::{
    k8s::client::{SyncStatus, Update},
    policy::MachineApi,
};

/// How long an optional source that fails may hold up the first sync.
const OPTIONAL_TIMEOUT: Duration = Duration::from_secs(10);

impl Sources {
    /// Starts the watches that keep `inventory` current.
    pub fn watch(&self, inventory: &Arc<Inventory>) {
        let is_optional = |row: &Row| matches!(row, Row::Facts(_)) && self.source(*row).is_some();
        inventory.health.send_modify(|health| {
            health.are_apis_named = !self.scope.apis.is_empty();
            health.awaited = Row::all().filter(is_optional).count();
        });
        self.prepare(&mut inventory.cluster.write());
        for row in Row::all() {
            let inventory = inventory.clone();
            match (row, self.source(row)) {
                (Row::Machines(MachineApi::ClusterApi), _)
                    if let Some(options) = &self.scope.from_fleet =>
                {
                    from_fleet::watch(&self.workload, options, inventory);
                }
                (_, None) => inventory.set_sync_status(row, SyncStatus::Absent),
                (Row::Nodes, Some(source)) => {
                    _ = source.spawn_watch(sink(row, inventory, Record::of_node))
                }
                // The fleet hands a member its Machines.
                (Row::Machines(_), _) if self.member.is_some() => {}
                (Row::Machines(api), Some(source)) => {
                    let record = move |object: MachineObject| Some(object.record(api).into());
                    // The workload cluster's connection supervises it, wherever the Machines are.
                    self.workload.spawn(
                        format!("the watch of {source}"),
                        source.watch(sink(row, inventory, record)),
                    );
                }
                (Row::Facts(facts), Some(source)) => {
                    let record = move |object| Some(Record::of_facts(facts, object));
                    source.spawn_watch(sink(row, inventory, record));
                }
            }
        }
        let is_logged = self.workload.options().logs_outages;
        self.workload.spawn(
            "the first sync",
            await_first_sync(inventory.clone(), is_logged),
        );
    }
}

fn sink<T>(
    row: Row,
    inventory: Arc<Inventory>,
    record: impl Fn(T) -> Option<Record>,
) -> impl FnMut(Update<T>) {
    let mut is_awaited = matches!(row, Row::Facts(_));
    move |update| {
        let record = match update {
            Update::Put(object) => record(object),
            Update::Delete(key) => row.absent(&key),
            Update::SyncStatus(status) => {
                if status != SyncStatus::Stale && mem::take(&mut is_awaited) {
                    inventory
                        .health
                        .send_modify(|health| health.stop_awaiting(1));
                }
                if let (Row::Machines(api), SyncStatus::Absent) = (row, &status) {
                    info!("the cluster has no Machines of {}", api.group());
                }
                return inventory.set_sync_status(row, status);
            }
        };
        if let Some(record) = record {
            inventory.store(record);
        }
    }
}

async fn await_first_sync(inventory: Arc<Inventory>, is_logged: bool) {
    let mut health = inventory.health();
    _ = health.wait_for(Health::knows_hosts).await;
    let optional = health.wait_for(|health| health.awaited == 0);
    if tokio::time::timeout(OPTIONAL_TIMEOUT, optional)
        .await
        .is_err()
    {
        warn!("going on without the optional sources that do not answer");
        inventory
            .health
            .send_modify(|health| health.stop_awaiting(usize::MAX));
    }
    _ = health.wait_for(Health::has_synced).await;
    if is_logged {
        info!("the inventory is synced")
    } else {
        debug!("the inventory is synced")
    }
    std::future::pending().await
}
