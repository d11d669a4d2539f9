//! Everything that the policy knows about a cluster.

mod index;
mod mention;
mod records;

use std::{collections::BTreeMap, sync::Arc};

use index::{Index, Record};
pub use mention::{Mention, Topic};
pub use records::{Overlay, Records};

use super::model::{Fact, Facts, Machine, MachineApi, MachineId, Node, NodeName, StoredMachine, StoredNode};

/// Indexed Machines and Nodes, and facts about networks.
#[derive(Default)]
pub struct Cluster {
    machines: BTreeMap<MachineId, Arc<StoredMachine>>,
    nodes: BTreeMap<NodeName, Arc<StoredNode>>,
    facts_by_origin: BTreeMap<String, Vec<Fact>>,
    facts: Facts,
    machine_index: Index<StoredMachine>,
    node_index: Index<StoredNode>,
}

impl Cluster {
    /// Stores or removes a Machine. Returns the topics that this touches: none if nothing changed.
    pub fn set_machine(&mut self, id: MachineId, machine: Option<Machine>) -> Vec<Topic> {
        self.put_machine(id, machine.map(Into::into))
    }

    /// Like [`Cluster::set_machine`], with the Machine's cluster.
    pub fn put_machine(&mut self, id: MachineId, machine: Option<StoredMachine>) -> Vec<Topic> {
        replace(&mut self.machines, &mut self.machine_index, id, machine)
    }

    /// Like [`Cluster::set_machine`], for a Node.
    pub fn set_node(&mut self, name: NodeName, node: Option<Node>) -> Vec<Topic> {
        self.put_node(name, node.map(Into::into))
    }

    /// Like [`Cluster::set_node`], with the Node's label.
    pub fn put_node(&mut self, name: NodeName, node: Option<StoredNode>) -> Vec<Topic> {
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
        self.machines.values().map(|stored| &stored.machine).filter(move |machine| machine.id.api == api)
    }

    /// One Machine.
    pub fn machine(&self, id: &MachineId) -> Option<&Machine> {
        self.machines.get(id).map(|stored| &stored.machine)
    }

    /// All Nodes, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.values().map(|stored| &stored.node)
    }

    /// One Node.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.stored_node(name).map(|stored| &stored.node)
    }

    /// One Node, with its label.
    pub fn stored_node(&self, name: &str) -> Option<&StoredNode> {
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
