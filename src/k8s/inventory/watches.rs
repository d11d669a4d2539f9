//! Keeps an inventory current, with one watch for each row of the table.

use std::{mem, sync::Arc, time::Duration};

use tracing::{debug, info, warn};

use super::{
    Health, Inventory, Sources, from_fleet,
    table::{Record, Row},
};
use crate::{
    k8s::client::{ApiSource, SyncStatus, Update},
    policy::MachineApi,
};

/// How long an optional source that fails may hold up the first sync.
const OPTIONAL_TIMEOUT: Duration = Duration::from_secs(10);

impl Sources {
    /// Starts the watches that keep `inventory` current.
    pub fn watch(&self, inventory: &Arc<Inventory>) {
        let rows: Vec<_> = Row::all().map(|row| (row, self.source(row))).collect();
        let optional = rows
            .iter()
            .filter(|row| matches!(row, (Row::Facts(_), Some(_))))
            .count();
        inventory.health.send_modify(|health| {
            health.are_apis_named = self.are_apis_named();
            health.awaited = optional;
        });
        if self.has_only_own_machines() {
            inventory.cluster.write().own_all_machines();
        }
        inventory.store(self.own_facts());
        for (row, source) in rows {
            if let (Row::Machines(MachineApi::ClusterApi), Some(options)) =
                (row, &self.scope.from_fleet)
            {
                from_fleet::watch(&self.workload, options, inventory);
                continue;
            }
            match source {
                None => inventory.set_sync_status(row, SyncStatus::Absent),
                // The fleet hands a member its Machines.
                Some(_) if self.member.is_some() && matches!(row, Row::Machines(_)) => {}
                Some(source) => {
                    self.workload.spawn(
                        format!("the watch of {source}"),
                        watch_row(row, source, inventory.clone()),
                    );
                }
            }
        }
        self.workload.spawn(
            "the first sync",
            await_first_sync(inventory.clone(), self.workload.options().logs_outages),
        );
    }
}

async fn watch_row(row: Row, source: ApiSource, inventory: Arc<Inventory>) {
    let mut is_awaited = matches!(row, Row::Facts(_));
    let sink = |update: Update<Option<Record>>| match update {
        Update::Put(Some(record)) => inventory.store(record),
        Update::Put(None) => {}
        Update::Delete(key) => {
            if let Some(record) = row.absent(&key) {
                inventory.store(record);
            }
        }
        Update::SyncStatus(status) => {
            if status != SyncStatus::Stale && mem::take(&mut is_awaited) {
                inventory
                    .health
                    .send_modify(|health| health.stop_awaiting(1));
            }
            if let (Row::Machines(api), SyncStatus::Absent) = (row, &status) {
                info!("the cluster has no Machines of {}", api.group());
            }
            inventory.set_sync_status(row, status);
        }
    };
    source.watch_as(&move |json| row.decode(json), sink).await;
}

async fn await_first_sync(inventory: Arc<Inventory>, is_logged: bool) {
    let mut health = inventory.health();
    drop(health.wait_for(Health::knows_hosts).await);
    if tokio::time::timeout(
        OPTIONAL_TIMEOUT,
        health.wait_for(|health| health.awaited == 0),
    )
    .await
    .is_err()
    {
        warn!("going on without the optional sources that do not answer");
        inventory
            .health
            .send_modify(|health| health.stop_awaiting(usize::MAX));
    }
    drop(health.wait_for(Health::has_synced).await);
    if is_logged {
        info!("the inventory is synced")
    } else {
        debug!("the inventory is synced")
    }
    std::future::pending().await
}
