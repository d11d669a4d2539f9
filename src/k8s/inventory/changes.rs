//! Tells whoever keeps verdicts which of them to think over.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::policy::{DependencyKey, NodeName};

/// Past this, judging everything again is cheaper than remembering what changed.
const MAX_KEYS: usize = 20_000;

/// What has changed since the last batch.
#[derive(Default)]
pub struct Changes {
    /// Any verdict may be different. The other fields are then empty.
    pub everything: bool,
    /// The Nodes that came, went or changed.
    pub nodes: HashSet<NodeName>,
    keys: HashSet<DependencyKey>,
}

impl Changes {
    pub(super) fn add(&mut self, keys: &[DependencyKey], node: Option<&NodeName>) {
        if self.keys.len() > MAX_KEYS {
            self.add_everything();
        } else if !self.everything {
            self.keys.extend(keys);
            self.nodes.extend(node.cloned());
        }
    }

    pub(super) fn add_everything(&mut self) {
        *self = Self {
            everything: true,
            ..Self::default()
        };
    }
}

/// One reader's batches. A slow reader gets larger ones, and holds nobody up.
#[derive(Clone, Default)]
pub struct Subscription {
    changes: Arc<Mutex<Changes>>,
    posted: Arc<Notify>,
}

impl Subscription {
    pub(super) fn new() -> Self {
        let subscription = Self::default();
        subscription.post(Changes::add_everything);
        subscription
    }

    /// Waits for the next batch. Nothing is lost if the wait is cancelled.
    pub async fn next(&self) -> Changes {
        self.posted.notified().await;
        mem::take(&mut self.changes.lock())
    }

    pub(super) fn post(&self, change: impl FnOnce(&mut Changes)) {
        change(&mut self.changes.lock());
        self.posted.notify_one();
    }
}

/// Which verdicts rest on which keys.
pub struct Dependents<K> {
    by_dependency: BTreeSet<(DependencyKey, Option<K>)>,
    by_key: BTreeMap<K, Box<[DependencyKey]>>,
}

impl<K> Default for Dependents<K> {
    fn default() -> Self {
        Self {
            by_dependency: BTreeSet::new(),
            by_key: BTreeMap::new(),
        }
    }
}

impl<K: Clone + Ord> Dependents<K> {
    /// Records what the newest verdict on `key` looked up. No keys forget the key.
    pub fn set(&mut self, key: &K, keys: Vec<DependencyKey>) {
        for dependency in self.by_key.remove(key).unwrap_or_default() {
            self.by_dependency.remove(&(dependency, Some(key.clone())));
        }
        self.by_dependency.extend(
            keys.iter()
                .map(|dependency| (*dependency, Some(key.clone()))),
        );
        if !keys.is_empty() {
            self.by_key.insert(key.clone(), keys.into());
        }
    }

    /// The keys whose verdicts may have changed.
    pub fn affected(&self, changes: &Changes) -> BTreeSet<K> {
        if changes.everything {
            return self.by_key.keys().cloned().collect();
        }
        let mut affected = BTreeSet::new();
        for &changed in &changes.keys {
            let from_there = self.by_dependency.range((changed, None)..);
            let resting_on = from_there.take_while(|(dependency, _)| *dependency == changed);
            affected.extend(resting_on.filter_map(|(_, key)| key.clone()));
        }
        affected
    }
}
