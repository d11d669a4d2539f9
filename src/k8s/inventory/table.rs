//! The one table of what the policy reads. The watch, the one-shot list and the dump reader all walk it.

use serde::{Deserialize, Deserializer};
use strum::IntoEnumIterator;

use super::objects::{FactObject, FactSource, MachineObject, NodeObject, Resource};
use crate::{
    k8s::client::{Key, Object},
    policy::{Cluster, Fact, Machine, MachineApi, MachineId, Node, NodeName},
};

/// One source.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Row {
    /// All Nodes.
    Nodes,
    /// The Machines of one API.
    Machines(MachineApi),
    /// An optional source.
    Facts(FactSource),
}

/// All that the policy keeps of one object. `None` and no facts mean that it does not exist.
#[derive(Clone, Debug)]
pub enum Record {
    /// A Node.
    Node(NodeName, Option<Node>),
    /// A Machine.
    Machine(MachineId, Option<Machine>),
    /// The object's name among all sources, and what it says.
    Facts(String, Vec<Fact>),
}

impl Row {
    /// Every source.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        [Self::Nodes]
            .into_iter()
            .chain(MachineApi::ALL.map(Self::Machines))
            .chain(FactSource::iter().map(Self::Facts))
    }

    /// Where its objects are in the API.
    pub fn resource(self) -> Resource {
        match self {
            Self::Nodes => Resource::all("", "Node", "nodes"),
            Self::Machines(api) => Resource::all(api.group(), "Machine", "machines"),
            Self::Facts(source) => source.resource(),
        }
    }

    /// Whether the object of its kind with this key is one of its own.
    pub fn covers(self, key: &Key) -> bool {
        let Resource {
            namespace, name, ..
        } = self.resource();
        namespace.is_none_or(|only| only == key.namespace)
            && name.is_none_or(|only| only == key.name)
    }

    /// Reads one of its objects, from JSON as text or as a `serde_json::Value`. `None` for a Node with a name that no
    /// API server would store.
    pub fn convert<'de, D: Deserializer<'de>>(self, object: D) -> Result<Option<Record>, D::Error> {
        Ok(match self {
            Self::Nodes => Record::of_node(NodeObject::deserialize(object)?),
            Self::Machines(api) => Some(MachineObject::deserialize(object)?.record(api).into()),
            Self::Facts(source) => Some(Record::of_facts(source, FactObject::deserialize(object)?)),
        })
    }

    /// The record which says that there is no object with this key.
    pub fn absent(self, key: &Key) -> Option<Record> {
        Some(match self {
            Self::Nodes => Record::Node(key.name.parse().ok()?, None),
            Self::Machines(api) => Record::Machine(MachineObject::id(api, key), None),
            Self::Facts(source) => Record::Facts(source.origin(key), Vec::new()),
        })
    }
}

impl Record {
    pub fn of_node(object: NodeObject) -> Option<Self> {
        let node = object.record()?;
        Some(Self::Node(node.name.clone(), Some(node)))
    }

    pub fn of_facts(source: FactSource, object: FactObject) -> Self {
        Self::Facts(source.origin(&object.meta().key()), source.facts(&object))
    }

    /// Puts it in the place of the record of the same object.
    pub fn store(self, cluster: &mut Cluster) {
        match self {
            Self::Node(name, node) => _ = cluster.set_node(name, node),
            Self::Machine(id, machine) => _ = cluster.set_machine(id, machine),
            Self::Facts(origin, facts) => _ = cluster.set_facts(origin, facts),
        }
    }
}

impl From<Machine> for Record {
    fn from(machine: Machine) -> Self {
        Self::Machine(machine.id.clone(), Some(machine))
    }
}
