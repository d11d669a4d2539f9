//! Nodes and Machines with what their labels say.

use super::{Machine, Node, Seal};

/// A Node as the cluster keeps it.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct StoredNode {
    /// Its fields.
    pub node: Node,
    pub(crate) seal: Option<Seal>,
}

/// A Machine as the cluster keeps it.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct StoredMachine {
    /// Its fields.
    pub machine: Machine,
    /// The name of its Cluster API cluster.
    pub(crate) cluster: Box<str>,
}

impl StoredMachine {
    /// A Machine of the Cluster API cluster with this name, in the Machine's namespace.
    pub fn in_cluster(machine: Machine, cluster: &str) -> Self {
        Self { machine, cluster: cluster.into() }
    }

    /// The name of its Cluster API cluster. Empty if it has none.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }
}

impl From<Node> for StoredNode {
    fn from(node: Node) -> Self {
        Self { node, seal: None }
    }
}

impl From<Machine> for StoredMachine {
    fn from(machine: Machine) -> Self {
        Self::in_cluster(machine, "")
    }
}
