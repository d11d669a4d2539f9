//! What a decision reads. It remembers every lookup, so that the caller knows when to decide again.

use std::cell::{Cell, RefCell};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::{
    index::{Hits, Index},
    keys::{DependencyKey, IndexKey, Indexed, Phase, Scope},
    own_cluster::OwnCluster,
    store::{Cluster, Overlay},
};
use crate::policy::{
    config::Config,
    model::{ClusterId, Facts, Identity, Machine, Node},
};

/// A cluster under a config, at one moment. `gates` adds the questions that it answers.
pub struct View<'a> {
    /// The settings in force.
    pub config: &'a Config,
    pub(crate) now: Timestamp,
    overlay: Option<&'a Overlay>,
    cluster: &'a Cluster,
    dependencies: RefCell<Vec<DependencyKey>>,
    deadline: Cell<Option<Timestamp>>,
}

impl<'a> View<'a> {
    /// A view that has looked nothing up yet.
    pub fn new(cluster: &'a Cluster, config: &'a Config, now: Timestamp) -> Self {
        Self {
            config,
            now,
            overlay: None,
            cluster,
            dependencies: RefCell::default(),
            deadline: Cell::default(),
        }
    }

    /// Puts freshly read records in the place of the cluster's own.
    pub fn with_overlay(mut self, overlay: &'a Overlay) -> Self {
        self.overlay = Some(overlay);
        self
    }

    /// The records that the verdicts since the last call rest on.
    pub fn take_dependencies(&self) -> Vec<DependencyKey> {
        self.dependencies
            .take()
            .into_iter()
            .sorted()
            .dedup()
            .collect()
    }

    /// When time alone may change one of the verdicts since the last call.
    pub fn take_deadline(&self) -> Option<Timestamp> {
        self.deadline.take()
    }

    /// Whether `period` has passed since `start`. An unknown start is long ago.
    pub(crate) fn has_passed(&self, period: SignedDuration, start: Option<Timestamp>) -> bool {
        let Some(start) = start else { return true };
        let end = start.checked_add(period).unwrap_or(Timestamp::MAX);
        if end > self.now && self.deadline.get().is_none_or(|deadline| end < deadline) {
            self.deadline.set(Some(end));
        }
        end <= self.now
    }

    /// What the cluster's other objects say.
    pub fn facts(&self) -> &'a Facts {
        self.cluster.facts()
    }

    pub(crate) fn has_machines(&self) -> bool {
        self.cluster.machine_count() > 0
    }

    pub(crate) fn own_cluster(&self) -> &'a OwnCluster {
        self.dependencies
            .borrow_mut()
            .push(DependencyKey::OWN_CLUSTER);
        &self.cluster.own_cluster
    }

    /// Whether several Cluster API clusters are in view, and nothing tells which is this one.
    pub fn is_cluster_undecided(&self) -> bool {
        *self.own_cluster() == OwnCluster::Unknown
    }

    /// The stored Node of this name.
    pub fn node(&self, name: &str) -> Option<&'a Node> {
        let hits = self.nodes(IndexKey::ObjectName(name));
        hits.items
            .into_iter()
            .find(|node| node.name.as_str() == name)
    }

    pub(crate) fn nodes(&self, key: IndexKey<'_>) -> Hits<&'a Node> {
        self.find(key.within(Scope::Nodes), |cluster| &cluster.nodes)
    }

    /// Ready or not.
    pub(crate) fn all_nodes<'k>(&self, key: impl Fn(Phase) -> IndexKey<'k>) -> Hits<&'a Node> {
        self.nodes(key(Phase::Active))
            .and(self.nodes(key(Phase::Inactive)))
    }

    /// `cluster` is `None` for OpenShift's Machine API.
    pub(crate) fn machines(
        &self,
        cluster: Option<&ClusterId>,
        key: IndexKey<'_>,
    ) -> Hits<&'a Machine> {
        let hits = self.find(key.within(Scope::Machines(cluster)), |cluster| {
            &cluster.machines
        });
        hits.filter(|machine| machine.cluster_id().as_ref() == cluster)
    }

    pub(crate) fn identities(&self, key: IndexKey<'_>) -> Vec<&'a Identity> {
        self.find(key.within(Scope::Identities), |cluster| &cluster.identities)
            .items
    }

    fn find<R: Indexed>(
        &self,
        key: DependencyKey,
        index_of: fn(&Cluster) -> &Index<R>,
    ) -> Hits<&'a R> {
        self.dependencies.borrow_mut().push(key);
        let mut hits = index_of(self.cluster).find(key);
        if let Some(overlay) = self.overlay
            && !hits.has_many
        {
            let fresh = index_of(&overlay.0);
            hits = hits
                .filter(|record| !fresh.replaced.contains(record.id()))
                .and(fresh.find(key));
            hits.items.sort_by_key(|record| record.id());
        }
        hits
    }
}
