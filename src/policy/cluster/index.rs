//! Stores records and finds them by key, so that no decision scans them all.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::keys::{DependencyKey, Indexed};

/// What a lookup found. A key is only a hash, so whoever relies on a record checks it.
pub struct Hits<T> {
    pub items: Vec<T>,
    /// There are others, too many to look at.
    pub has_many: bool,
}

impl<T> Hits<T> {
    pub fn and(mut self, other: Self) -> Self {
        self.items.extend(other.items);
        self.has_many |= other.has_many;
        self
    }

    pub fn filter(mut self, is_wanted: impl FnMut(&T) -> bool) -> Self {
        self.items.retain(is_wanted);
        self
    }

    /// Whether one of them is wanted, or may be.
    pub fn may_have(&self, is_wanted: impl FnMut(&T) -> bool) -> bool {
        self.has_many || self.items.iter().any(is_wanted)
    }
}

/// The records of one kind.
pub(super) struct Index<R: Indexed> {
    pub records: BTreeMap<R::Id, Arc<R>>,
    /// In an overlay, the cached records that it stands in for. Those that no longer exist are among them.
    pub replaced: Vec<R::Id>,
    /// One record for each key. Most keys have no other, so most lookups are one probe in any size of cluster.
    first: HashMap<DependencyKey, Arc<R>>,
    /// A key's other records. No id is `None`: that is only the lower bound of a range.
    others: BTreeMap<(DependencyKey, Option<R::Id>), Arc<R>>,
}

impl<R: Indexed> Default for Index<R> {
    fn default() -> Self {
        Self {
            records: BTreeMap::new(),
            replaced: Vec::new(),
            first: HashMap::new(),
            others: BTreeMap::new(),
        }
    }
}

impl<R: Indexed> Index<R> {
    /// Stores or removes a record. Returns the keys under which a lookup now finds something else.
    pub fn set(&mut self, id: &R::Id, new: Option<R>) -> Vec<DependencyKey> {
        if self.get(id) == new.as_ref() {
            return Vec::new();
        }
        let before = self
            .records
            .remove(id)
            .map(|old| old.keys())
            .unwrap_or_default();
        let after = new.as_ref().map(R::keys).unwrap_or_default();
        for key in &before {
            self.unlink(*key, id);
        }
        let is_changed = |key: &DependencyKey| {
            let stays = usize::from(before.contains(key) && after.contains(key));
            self.under(*key).nth(key.limit() - stays).is_none()
        };
        let changed = before.union(&after).copied().filter(is_changed).collect();
        if let Some(new) = new.map(Arc::new) {
            for key in after {
                if let Some(other) = self.first.insert(key, new.clone()) {
                    self.others.insert((key, Some(other.id().clone())), other);
                }
            }
            self.records.insert(id.clone(), new);
        }
        changed
    }

    pub fn get(&self, id: &R::Id) -> Option<&R> {
        self.records.get(id).map(Arc::as_ref)
    }

    /// The records come in the order of their ids, whichever was stored first.
    pub fn find(&self, key: DependencyKey) -> Hits<&R> {
        let has_many = self.under(key).nth(key.limit()).is_some();
        let mut items = Vec::new();
        if !has_many {
            items.extend(self.under(key).map(Arc::as_ref));
            items.sort_by_key(|record| record.id());
        }
        Hits { items, has_many }
    }

    fn under(&self, key: DependencyKey) -> impl Iterator<Item = &Arc<R>> {
        let others = self.others.range((key, None)..);
        let others = others.take_while(move |(other, _)| other.0 == key);
        self.first
            .get(&key)
            .into_iter()
            .chain(others.map(|(_, record)| record))
    }

    fn unlink(&mut self, key: DependencyKey, id: &R::Id) {
        if self.others.remove(&(key, Some(id.clone()))).is_some() {
            return;
        }
        self.first.remove(&key);
        let next = self.under(key).next().cloned();
        if let Some(next) = next {
            self.others.remove(&(key, Some(next.id().clone())));
            self.first.insert(key, next);
        }
    }
}
