//! Reads from the API server what a verdict rests on, because the cache may be behind.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::future::{try_join, try_join_all};
use tokio::time::timeout;

use super::{Inventory, Sources, objects::NodeObject, table::Row};
use crate::{
    k8s::client::{ApiError, ApiSource},
    limits::Coalescer,
    policy::{Machine, MachineId, Node, NodeName, Overlay, Verdict},
};

/// Far below the webhook's timeout, which is far below the kubelet's.
const TIMEOUT: Duration = Duration::from_millis(1500);
/// Of each kind, for one verdict.
const MAX_READS: usize = 4;

/// Reads Machines and Nodes from the API server, past the cache.
pub struct LiveReader {
    sources: Sources,
    inventory: Arc<Inventory>,
    machines: Coalescer<MachineId, Result<Option<Machine>, ApiError>>,
    nodes: Coalescer<NodeName, Result<Option<Node>, ApiError>>,
}

impl LiveReader {
    /// Reads from the same sources that fill `inventory`.
    pub fn new(sources: Sources, inventory: Arc<Inventory>) -> Self {
        Self {
            sources,
            inventory,
            machines: Coalescer::new(),
            nodes: Coalescer::new(),
        }
    }

    /// The verdict's Machines and the Nodes that it names, and the node's own Node if `with_own_node`.
    pub async fn reread(
        &self,
        verdict: &Verdict,
        with_own_node: bool,
    ) -> Result<Overlay, ApiError> {
        let (mut machines, others) = verdict.objects();
        // Nothing is fresher than published Machines that are current.
        if self.sources.is_from_fleet() {
            if !self.inventory.health.borrow().knows_machines() {
                return Err(ApiError::NotCurrent("the published Machines"));
            }
            machines.clear();
        }
        let machines = machines
            .into_iter()
            .take(MAX_READS)
            .map(|id| self.machine(id));
        let nodes = with_own_node
            .then_some(&verdict.node)
            .into_iter()
            .chain(others);
        let nodes = nodes.take(MAX_READS).map(|name| self.node(name));
        let both = try_join(try_join_all(machines), try_join_all(nodes));
        let (machines, nodes) = timeout(TIMEOUT, both).await??;
        Ok(Overlay::new(machines, nodes))
    }

    /// Whether a Node of this name is stored now.
    pub async fn exists(&self, name: &NodeName) -> Result<bool, ApiError> {
        let (_, node) = timeout(TIMEOUT, self.node(name)).await??;
        Ok(node.is_some())
    }

    async fn machine(&self, id: &MachineId) -> Result<(MachineId, Option<Machine>), ApiError> {
        let version = self
            .inventory
            .health
            .borrow()
            .versions
            .get(&id.api)
            .cloned();
        let (Some(version), Some(source)) = (version, self.sources.source(Row::Machines(id.api)))
        else {
            return Err(ApiError::NotCurrent("the Machines"));
        };
        let source = source.selecting(Some(&*id.namespace).filter(|it| !it.is_empty()), None);
        let sources = self.sources.clone();
        let inventory = self.inventory.clone();
        let MachineId { api, name, .. } = id.clone();
        let read = Box::pin(async move {
            inventory.live_reads.fetch_add(1, Relaxed);
            let object = source.get(&version, &name).await?;
            Ok(object.and_then(|object| sources.own(object, api)))
        });
        Ok((id.clone(), self.machines.run(id.clone(), read).await?))
    }

    async fn node(&self, name: &NodeName) -> Result<(NodeName, Option<Node>), ApiError> {
        let source = ApiSource::v1(&self.sources.workload, "", "nodes");
        let inventory = self.inventory.clone();
        let node = name.clone();
        let read = Box::pin(async move {
            inventory.live_reads.fetch_add(1, Relaxed);
            let object = source.get("v1", &node).await?;
            Ok(object.as_ref().and_then(NodeObject::record))
        });
        Ok((name.clone(), self.nodes.run(name.clone(), read).await?))
    }
}
