//! Finds records by what they mention, so that no decision scans them all.

use std::{collections::BTreeSet, sync::Arc};

use super::{Mention, Topic};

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
