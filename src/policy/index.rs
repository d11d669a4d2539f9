//! Finds records by what they mention, so that no decision scans them all.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::IpAddr,
    sync::Arc,
};

use super::Address;

/// Something that a record can be found by.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) enum Mention<'a> {
    /// The object's own name.
    Called(&'a str),
    NodeRef(&'a str),
    Provider(&'a str),
    Address(&'a Address),
    /// The first label of one of its names.
    Label(&'a str),
    FirstIp(IpAddr),
}

/// Stands for something that a verdict looked up. A verdict can change only when a record with one of its topics does.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Topic(u64);

impl Mention<'_> {
    pub fn topic(self) -> Topic {
        Topic(BuildHasherDefault::<DefaultHasher>::default().hash_one(self))
    }
}

pub(super) trait Record: Ord {
    fn mentions(&self) -> impl Iterator<Item = Mention<'_>>;
}

/// Sixteen bytes a mention. Records come out in their own order, whichever came first.
pub(super) struct Index<R>(BTreeSet<(Topic, Option<Arc<R>>)>);

impl<R> Default for Index<R> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<R: Record> Index<R> {
    /// Returns the topics of both records.
    pub fn replace(&mut self, old: Option<&Arc<R>>, new: Option<&Arc<R>>) -> Vec<Topic> {
        let items = |record: Option<&Arc<R>>| -> Vec<(Topic, Option<Arc<R>>)> {
            let mentions = record.into_iter().flat_map(|record| record.mentions());
            mentions.map(|mention| (mention.topic(), record.cloned())).collect()
        };
        let (old, new) = (items(old), items(new));
        let topics = old.iter().chain(&new).map(|item| item.0).collect();
        for item in &old {
            self.0.remove(item);
        }
        self.0.extend(new);
        topics
    }

    pub fn find<'a, 'm>(&'a self, mention: Mention<'m>) -> impl Iterator<Item = &'a R> + use<'a, 'm, R> {
        let topic = mention.topic();
        let hits = self.0.range((topic, None)..).take_while(move |item| item.0 == topic);
        // A topic is only a hash.
        hits.filter_map(|item| item.1.as_deref()).filter(move |record| record.mentions().any(|own| own == mention))
    }
}
