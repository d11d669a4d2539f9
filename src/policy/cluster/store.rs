//! The records of one cluster.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use super::{
    index::Index,
    keys::{DependencyKey, IndexKey, Scope},
    own_cluster::{OwnCluster, Votes},
};
use crate::policy::model::{
    Fact, Facts, Identity, Machine, MachineApi, MachineId, Networks, Node, NodeName,
};

/// Indexed Machines, Nodes and identities, and facts about networks.
#[derive(Default)]
pub struct Cluster {
    pub(super) machines: Index<Machine>,
    pub(super) nodes: Index<Node>,
    pub(super) identities: Index<Identity>,
    pub(super) own_cluster: OwnCluster,
    votes: Votes,
    facts_by_origin: BTreeMap<String, Vec<Fact>>,
    /// Gathered when first needed, so that loading many objects gathers them once.
    facts: OnceLock<Facts>,
}

/// Machines and Nodes that were read from the API server just now, to stand in for cached ones during one decision.
#[derive(Default)]
pub struct Overlay(pub(super) Cluster);

impl Overlay {
    /// `None` is an object that does not exist.
    pub fn new(
        machines: Vec<(MachineId, Option<Machine>)>,
        nodes: Vec<(NodeName, Option<Node>)>,
    ) -> Self {
        let mut fresh = Cluster::default();
        for (id, machine) in machines {
            fresh.machines.set(&id, machine);
            fresh.machines.replaced.push(id);
        }
        for (name, node) in nodes {
            fresh.nodes.set(&name, node);
            fresh.nodes.replaced.push(name);
        }
        Self(fresh)
    }
}

impl Cluster {
    /// Stores or removes a Machine. Returns the keys of the verdicts that this may change.
    pub fn set_machine(&mut self, id: MachineId, machine: Option<Machine>) -> Vec<DependencyKey> {
        self.count_machine(&id, -1);
        let keys = self.machines.set(&id, machine);
        self.count_machine(&id, 1);
        self.recount(keys)
    }

    /// Like [`Cluster::set_machine`], for a Node.
    pub fn set_node(&mut self, name: NodeName, node: Option<Node>) -> Vec<DependencyKey> {
        self.count_node(&name, -1);
        let keys = self.nodes.set(&name, node);
        self.count_node(&name, 1);
        self.recount(keys)
    }

    /// Like [`Cluster::set_machine`], for the identity with this key.
    pub fn set_identity(&mut self, key: &str, identity: Option<Identity>) -> Vec<DependencyKey> {
        self.identities.set(&key.into(), identity)
    }

    /// Replaces what one object says. Returns whether that is a change, which may then affect any verdict.
    pub fn set_facts(&mut self, origin: String, facts: Vec<Fact>) -> bool {
        let old = self.facts_by_origin.remove(&origin).unwrap_or_default();
        let is_changed = old != facts;
        if is_changed {
            self.facts.take();
        }
        if !facts.is_empty() {
            self.facts_by_origin.insert(origin, facts);
        }
        is_changed
    }

    /// Says that only this cluster's Machines are stored, so that none has to prove it.
    pub fn own_all_machines(&mut self) {
        self.votes.is_needless = true;
        self.own_cluster = self.votes.result();
    }

    /// The Machines of one API, by name.
    pub fn machines(&self, api: MachineApi) -> impl Iterator<Item = &Machine> {
        let all = self.machines.records.values().map(Arc::as_ref);
        all.filter(move |machine| machine.id.api == api)
    }

    /// One Machine.
    pub fn machine(&self, id: &MachineId) -> Option<&Machine> {
        self.machines.get(id)
    }

    /// All Nodes, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.records.values().map(Arc::as_ref)
    }

    /// One Node.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.records.get(name).map(Arc::as_ref)
    }

    /// Whether Nodes have IPs, and none is in `networks`, as after a typing error. False if there are no networks.
    pub fn has_no_node_on(&self, networks: &Networks) -> bool {
        let mut ips = self.nodes().flat_map(Node::ips).peekable();
        !networks.is_empty() && ips.peek().is_some() && !ips.any(|ip| networks.contains(ip))
    }

    /// How many Machines there are in both APIs.
    pub fn machine_count(&self) -> usize {
        self.machines.records.len()
    }

    /// What the cluster's other objects say.
    pub fn facts(&self) -> &Facts {
        self.facts
            .get_or_init(|| self.facts_by_origin.values().flatten().cloned().collect())
    }

    fn count_machine(&mut self, id: &MachineId, sign: isize) {
        let Some(machine) = self.machines.get(id) else {
            return;
        };
        let node = machine.node.as_ref().and_then(|name| self.nodes.get(name));
        let votes = node.is_some_and(|node| machine.agrees_with(node));
        self.votes
            .add(machine.cluster_id(), sign, sign * isize::from(votes));
    }

    fn count_node(&mut self, name: &NodeName, sign: isize) {
        let Some(node) = self.nodes.get(name) else {
            return;
        };
        let Some(provider) = node.provider() else {
            return;
        };
        let key = IndexKey::NodeRefAndProvider(name, provider).within(Scope::AllMachines);
        for machine in self
            .machines
            .find(key)
            .filter(|machine| machine.agrees_with(node))
            .items
        {
            self.votes.add(machine.cluster_id(), 0, sign);
        }
    }

    fn recount(&mut self, mut keys: Vec<DependencyKey>) -> Vec<DependencyKey> {
        let result = self.votes.result();
        if result != self.own_cluster {
            self.own_cluster = result;
            keys.push(DependencyKey::OWN_CLUSTER);
        }
        keys
    }
}
