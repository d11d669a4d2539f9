//! Everything that the policy knows about a cluster.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Fact, Facts, Machine, MachineApi, MachineId, Node, NodeName, Topic,
    index::{Index, Record},
};

/// Indexed Machines and Nodes, and facts about networks.
#[derive(Default)]
pub struct Cluster {
    machines: BTreeMap<MachineId, Arc<Machine>>,
    nodes: BTreeMap<NodeName, Arc<Node>>,
    facts_by_origin: BTreeMap<String, Vec<Fact>>,
    facts: Facts,
    pub(super) machine_index: Index<Machine>,
    pub(super) node_index: Index<Node>,
}

impl Cluster {
    /// Stores or removes a Machine. Returns the topics that this touches: none if nothing changed.
    pub fn set_machine(&mut self, id: MachineId, machine: Option<Machine>) -> Vec<Topic> {
        replace(&mut self.machines, &mut self.machine_index, id, machine)
    }

    /// Like [`Cluster::set_machine`], for a Node.
    pub fn set_node(&mut self, name: NodeName, node: Option<Node>) -> Vec<Topic> {
        replace(&mut self.nodes, &mut self.node_index, name, node)
    }

    /// Replaces what one object says. Returns whether that is a change, which may then affect any verdict.
    pub fn set_facts(&mut self, origin: String, facts: Vec<Fact>) -> bool {
        if self.facts_by_origin.get(&origin).map_or(facts.is_empty(), |known| *known == facts) {
            return false;
        }
        self.facts_by_origin.insert(origin, facts);
        self.facts_by_origin.retain(|_, facts| !facts.is_empty());
        self.facts = self.facts_by_origin.values().flatten().cloned().collect();
        true
    }

    /// The Machines of one API, by name.
    pub fn machines(&self, api: MachineApi) -> impl Iterator<Item = &Machine> {
        self.machines.values().map(Arc::as_ref).filter(move |machine| machine.id.api == api)
    }

    /// One Machine.
    pub fn machine(&self, id: &MachineId) -> Option<&Machine> {
        self.machines.get(id).map(Arc::as_ref)
    }

    /// All Nodes, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref)
    }

    /// One Node.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name).map(Arc::as_ref)
    }

    /// The objects that have given facts.
    pub fn origins(&self) -> impl Iterator<Item = &String> {
        self.facts_by_origin.keys()
    }

    /// What they say.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }
}

fn replace<K: Ord, R: Record>(
    records: &mut BTreeMap<K, Arc<R>>,
    index: &mut Index<R>,
    key: K,
    new: Option<R>,
) -> Vec<Topic> {
    if records.get(&key).map(Arc::as_ref) == new.as_ref() {
        return Vec::new();
    }
    let (old, new) = (records.remove(&key), new.map(Arc::new));
    let topics = index.replace(old.as_ref(), new.as_ref());
    records.extend(new.map(|new| (key, new)));
    topics
}
