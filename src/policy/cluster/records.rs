//! The policy's only way to the records, which remembers what was looked up.

use std::cell::RefCell;

use super::{Cluster, Index, Mention, Record, Topic};
use crate::policy::model::{Facts, Machine, MachineId, Node, NodeName, StoredMachine, StoredNode};

/// Records that were read just now, to stand in for the cluster's. `None` is an object that does not exist.
#[derive(Default)]
pub struct Overlay {
    pub machines: Vec<(MachineId, Option<StoredMachine>)>,
    pub nodes: Vec<(NodeName, Option<StoredNode>)>,
}

impl Overlay {
    pub const NONE: &Self = &Self { machines: Vec::new(), nodes: Vec::new() };
}

pub struct Records<'a> {
    cluster: &'a Cluster,
    overlay: &'a Overlay,
    topics: RefCell<Vec<Topic>>,
}

impl<'a> Records<'a> {
    pub fn new(cluster: &'a Cluster, overlay: &'a Overlay) -> Self {
        Self { cluster, overlay, topics: RefCell::default() }
    }

    pub fn take_topics(&self) -> Vec<Topic> {
        let mut topics = self.topics.take();
        topics.sort_unstable();
        topics.dedup();
        topics
    }

    pub fn facts(&self) -> &'a Facts {
        self.cluster.facts()
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes(Mention::Called(name)).pop()
    }

    pub fn nodes(&self, mention: Mention<'_>) -> Vec<&'a Node> {
        let found = self.find(&self.cluster.node_index, &self.overlay.nodes, mention, |stored| &stored.node.name);
        found.into_iter().map(|stored| &stored.node).collect()
    }

    pub fn machines(&self, mention: Mention<'_>) -> Vec<&'a Machine> {
        let found = self.find(&self.cluster.machine_index, &self.overlay.machines, mention, |it| &it.machine.id);
        found.into_iter().map(|stored| &stored.machine).collect()
    }

    fn find<K: Eq, R: Record>(
        &self,
        index: &'a Index<R>,
        fresh: &'a [(K, Option<R>)],
        mention: Mention<'_>,
        key: fn(&R) -> &K,
    ) -> Vec<&'a R> {
        self.topics.borrow_mut().push(mention.topic());
        let cached = index.find(mention).filter(|record| fresh.iter().all(|(read, _)| read != key(record)));
        let fresh = fresh.iter().flat_map(|(_, record)| record);
        let mut found: Vec<_> = cached.chain(fresh.filter(|it| it.mentions().any(|own| own == mention))).collect();
        found.sort();
        found
    }
}
