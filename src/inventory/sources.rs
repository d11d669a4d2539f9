//! Where the inventory's objects come from: followed for the server, or listed once for a command.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use tracing::{info, warn};

use super::{
    Health, Inventory,
    wire::{FactObject, FactSource, MachineObject, NodeObject},
};
use crate::{
    api::{ApiError, Connection, Kind, Object, Source, Standing, Update},
    policy::{Cluster, Fact, MachineApi},
};

/// How long an optional source that fails may hold up the first sync.
const OPTIONAL_PATIENCE: Duration = Duration::from_secs(10);
/// Names the facts that come from nodevet's own kubeconfig.
const OWN_ORIGIN: &str = "kubeconfig";

/// Which Machines are this cluster's.
#[derive(Clone, Debug, Default)]
pub struct MachineScope {
    /// The APIs, each with its version if that is fixed. Empty means those that the server has.
    pub apis: BTreeMap<MachineApi, Option<String>>,
    /// A namespace.
    pub namespace: Option<String>,
    /// A label selector.
    pub selector: Option<String>,
}

/// A list that is needed and could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot list {what}: {cause}")]
pub struct SourceError {
    what: String,
    cause: ApiError,
}

/// Everything that the policy reads.
#[derive(Clone)]
pub struct Sources {
    workload: Connection,
    pub(super) nodes: Source,
    pub(super) machines: BTreeMap<MachineApi, Source>,
    are_apis_named: bool,
}

impl Sources {
    /// Machines come from `management`, and all else from `workload`.
    pub fn new(workload: &Connection, management: &Connection, scope: &MachineScope) -> Self {
        let are_apis_named = !scope.apis.is_empty();
        let source = |api: MachineApi| {
            let kind =
                Kind { group: api.group(), version: scope.apis.get(&api).cloned().flatten(), plural: "machines" };
            let source = Source::new(management, kind).selecting(scope.namespace.as_deref(), scope.selector.as_deref());
            (api, source.vital())
        };
        let apis = MachineApi::ALL.into_iter().filter(|api| !are_apis_named || scope.apis.contains_key(api));
        let nodes = Source::new(workload, Kind::v1("", "nodes")).vital();
        Self { workload: workload.clone(), nodes, machines: apis.map(source).collect(), are_apis_named }
    }

    /// Starts the watches that keep `inventory` current.
    pub fn follow(&self, inventory: &Arc<Inventory>) {
        inventory.health.send_modify(|health| {
            (health.are_apis_named, health.awaited) = (self.are_apis_named, FactSource::ALL.len());
            let unused = MachineApi::ALL.into_iter().filter(|api| !self.machines.contains_key(api));
            unused.for_each(|api| health.set_machines(api, Standing::Absent));
        });
        inventory.set_facts(OWN_ORIGIN.into(), self.own_facts());
        self.follow_nodes(inventory.clone());
        self.machines.iter().for_each(|(api, source)| follow_machines(*api, source, inventory.clone()));
        FactSource::ALL.iter().for_each(|facts| self.follow_facts(facts, inventory.clone()));
        tokio::spawn(see_first_sync_through(inventory.clone()));
    }

    /// Reads everything once. Also returns the optional sources that it had to do without.
    pub async fn list(&self) -> Result<(Cluster, Vec<SourceError>), SourceError> {
        let (mut cluster, mut skipped, mut has_machine_api) = (Cluster::default(), Vec::new(), false);
        read(&self.nodes, |object: NodeObject| {
            object.record().map(|node| cluster.set_node(node.name.clone(), Some(node)));
        })
        .await?;
        for (api, source) in &self.machines {
            let each = |object: MachineObject| {
                let machine = object.record(*api);
                cluster.set_machine(machine.id.clone(), Some(machine));
            };
            match read(source, each).await {
                Ok(is_served) => has_machine_api |= is_served,
                Err(error) if error.cause.code() == Some(403) && !self.are_apis_named => skipped.push(error),
                Err(error) => return Err(error),
            }
        }
        if !has_machine_api && let Some(error) = skipped.pop() {
            return Err(error);
        }
        cluster.set_facts(OWN_ORIGIN.into(), self.own_facts());
        for facts in FactSource::ALL {
            let each =
                |object: FactObject| _ = cluster.set_facts(facts.origin(&object.meta().key()), facts.facts(&object));
            skipped.extend(read(&self.source_of(facts), each).await.err());
        }
        Ok((cluster, skipped))
    }

    fn own_facts(&self) -> Vec<Fact> {
        self.workload.host().and_then(FactSource::api_endpoint).into_iter().collect()
    }

    fn source_of(&self, facts: &FactSource) -> Source {
        match facts.name {
            Some(name) => Source::named(&self.workload, facts.resource(), facts.namespace, name),
            None => Source::new(&self.workload, facts.resource()),
        }
    }

    fn follow_nodes(&self, inventory: Arc<Inventory>) {
        tokio::spawn(self.nodes.clone().follow(move |update: Update<NodeObject>| match update {
            Update::Put(object) => {
                object.record().into_iter().for_each(|node| inventory.set_node(node.name.clone(), Some(node)))
            }
            Update::Delete(key) => key.name.parse().into_iter().for_each(|name| inventory.set_node(name, None)),
            Update::Standing(standing) => inventory.health.send_modify(|health| health.set_nodes(standing)),
        }));
    }

    fn follow_facts(&self, facts: &'static FactSource, inventory: Arc<Inventory>) {
        let mut is_awaited = true;
        tokio::spawn(self.source_of(facts).follow(move |update: Update<FactObject>| match update {
            Update::Put(object) => inventory.set_facts(facts.origin(&object.meta().key()), facts.facts(&object)),
            Update::Delete(key) => inventory.set_facts(facts.origin(&key), Vec::new()),
            Update::Standing(Standing::Stale) => {}
            Update::Standing(_) => {
                inventory.health.send_modify(|health| health.stop_awaiting(mem::take(&mut is_awaited).into()))
            }
        }));
    }
}

fn follow_machines(api: MachineApi, source: &Source, inventory: Arc<Inventory>) {
    tokio::spawn(source.clone().follow(move |update: Update<MachineObject>| match update {
        Update::Put(object) => {
            let machine = object.record(api);
            inventory.set_machine(machine.id.clone(), Some(machine));
        }
        Update::Delete(key) => inventory.set_machine(MachineObject::id(api, &key), None),
        Update::Standing(standing) => {
            if standing == Standing::Absent {
                info!("the cluster has no Machines of {}", api.group());
            }
            inventory.health.send_modify(|health| health.set_machines(api, standing));
        }
    }));
}

async fn see_first_sync_through(inventory: Arc<Inventory>) {
    let mut health = inventory.health();
    drop(health.wait_for(Health::knows_hosts).await);
    if tokio::time::timeout(OPTIONAL_PATIENCE, health.wait_for(|health| health.awaited == 0)).await.is_err() {
        warn!("going on without the optional sources that do not answer");
        inventory.health.send_modify(|health| health.stop_awaiting(usize::MAX));
    }
    drop(health.wait_for(Health::has_synced).await);
    info!("the inventory is synced");
}

/// Hands over a source's objects, and returns whether the server has that API.
pub async fn read<T: Object>(source: &Source, each: impl FnMut(T)) -> Result<bool, SourceError> {
    let attempt = async {
        let Some(version) = source.version().await? else { return Ok(false) };
        Ok(crate::api::found(source.read(&version, each).await)?.is_some())
    };
    attempt.await.map_err(|cause| SourceError { what: source.to_string(), cause })
}
