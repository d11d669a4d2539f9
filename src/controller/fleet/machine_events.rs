//! Copies a cluster's Events about Nodes and CSRs onto their Machines, where a fleet's operator looks.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::sync::{mpsc, watch};

use super::machines::ClusterMachines;
use crate::{
    controller::telemetry::{EventQueue, Notice},
    k8s::{client::SyncStatus, inventory::Inventory},
    limits::Rate,
    policy::{MachineApi, NodeName},
};

/// A tenant's nodes cause these writes in the management cluster.
const RATE: Rate = Rate {
    burst: 20,
    refill: Duration::from_secs(10),
};

pub async fn copy_to_machines(
    mut notices: mpsc::Receiver<Notice>,
    inventory: Arc<Inventory>,
    machines: watch::Receiver<ClusterMachines>,
    events: EventQueue,
) {
    let limiter = RATE.limiter();
    while let Some(notice) = notices.recv().await {
        let machines = machines.borrow().clone();
        if let Some(machine) = reference(&notice.node, &inventory, &machines)
            && limiter.check().is_ok()
        {
            events.post(
                &machine,
                &notice.message,
                notice.reason.into(),
                &notice.message,
            );
        }
    }
}

/// The Machine that the policy matches to the Node. Before there is a Node, the one that lists its name.
fn reference(
    node: &NodeName,
    inventory: &Inventory,
    machines: &ClusterMachines,
) -> Option<ObjectReference> {
    let matched = inventory.read(|view| {
        let verdict = view.audit(view.node(node)?);
        verdict.matched.machine().map(|id| id.name.clone())
    });
    let machine = match matched {
        Some(name) => machines.by_name.get(&name)?,
        None => machines.by_name.values().find(|machine| {
            let mut addresses = machine.addresses.iter();
            addresses.any(|(_, address)| address.name() == Some(node.as_str()))
        })?,
    };
    let Some(SyncStatus::Current(version)) = &machines.status else {
        return None;
    };
    let id = &machine.id;
    Some(ObjectReference {
        api_version: Some(format!("{}/{version}", MachineApi::ClusterApi.group())),
        kind: Some("Machine".into()),
        namespace: Some(id.namespace.to_string()),
        name: Some(id.name.to_string()),
        uid: Some(machine.uid.to_string()),
        ..ObjectReference::default()
    })
}
