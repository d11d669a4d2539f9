//! The policy's only way to the cluster, which remembers what was looked up.

use std::cell::RefCell;

use super::{Cluster, Config, Facts, Machine, Node, Topic, host::Host, index::Mention};

/// A cluster under a config.
pub struct View<'a> {
    cluster: &'a Cluster,
    /// The settings in force.
    pub config: &'a Config,
    topics: RefCell<Vec<Topic>>,
}

impl<'a> View<'a> {
    /// A view that has looked nothing up yet.
    pub fn new(cluster: &'a Cluster, config: &'a Config) -> Self {
        Self { cluster, config, topics: RefCell::default() }
    }

    /// What the verdicts since the last call rest on, besides the facts and the config.
    pub fn take_topics(&self) -> Vec<Topic> {
        let mut topics = self.topics.take();
        topics.sort_unstable();
        topics.dedup();
        topics
    }

    /// The stored Node of this name.
    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.note(Mention::Called(name));
        self.cluster.node(name)
    }

    /// What is known about networks.
    pub fn facts(&self) -> &'a Facts {
        self.cluster.facts()
    }

    pub(super) fn nodes<'m>(&self, mention: Mention<'m>) -> impl Iterator<Item = &'a Node> + use<'a, 'm> {
        self.note(mention);
        self.cluster.node_index.find(mention).map(|stored| &stored.node)
    }

    pub(super) fn machines<'m>(&self, mention: Mention<'m>) -> impl Iterator<Item = &'a Machine> + use<'a, 'm> {
        self.note(mention);
        self.cluster.machine_index.find(mention).map(|stored| &stored.machine)
    }

    /// The hosts of which either copy has the mention. A host with mirrors may come twice.
    pub(super) fn hosts(&self, mention: Mention<'_>) -> impl Iterator<Item = Host<'a>> {
        self.machines(mention).map(|machine| self.host_of(machine))
    }

    fn note(&self, mention: Mention<'_>) {
        self.topics.borrow_mut().push(mention.topic());
    }
}
