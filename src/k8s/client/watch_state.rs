//! What a watcher has told its sink, so that it can tell what has changed since.

use std::{collections::HashMap, mem};

use tracing::{debug, info, warn};

use super::{ApiError, ApiSource, Key, Object, SourceState, SyncStatus};
use crate::limits::Reservation;

/// The API server sets no limit on a CSR's name, which is kept several times over.
const LONGEST_NAME: usize = 4096;

/// What the owner of a watch is told.
pub enum Update<T> {
    /// An object is new or has changed.
    Put(T),
    /// An object is gone, or can no longer be understood.
    Delete(Key),
    /// How far the objects can be trusted has changed.
    SyncStatus(SyncStatus),
}

pub struct WatchState<'a, T> {
    source: &'a ApiSource,
    sink: &'a mut (dyn FnMut(Update<T>) + Send),
    known: HashMap<Key, Known>,
    /// Counts the lists, to tell what was deleted while nobody watched.
    round: u32,
    memory: Reservation,
    pub reported: SourceState,
    has_seen_long_name: bool,
}

struct Known {
    round: u32,
    weight: u32,
}

impl<'a, T: Object> WatchState<'a, T> {
    pub fn new(source: &'a ApiSource, sink: &'a mut (dyn FnMut(Update<T>) + Send)) -> Self {
        Self {
            source,
            sink,
            known: HashMap::new(),
            round: 0,
            memory: source.connection.options().reserve_memory(),
            reported: SourceState {
                is_vital: source.is_vital,
                ..Default::default()
            },
            has_seen_long_name: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    /// Takes in an object's JSON. Returns its resourceVersion, unless it is passed over. Fails if the cluster's memory
    /// is used up.
    pub fn put(&mut self, json: &str) -> Result<Option<String>, ApiError> {
        let Some(object) = self.source.parse::<T>(json) else {
            return Ok(None);
        };
        let key = object.meta().key();
        let name = key.namespace.len() + key.name.len();
        if name > LONGEST_NAME {
            if !mem::replace(&mut self.has_seen_long_name, true) {
                warn!(
                    "ignoring {} with names over {LONGEST_NAME} bytes, such as {key}",
                    self.source
                );
            }
            return Ok(None);
        }
        let weight = 128 + 4 * name + object.weight(json.len());
        let weight = weight.try_into().unwrap_or(u32::MAX);
        let mut bytes = self.memory.bytes() + weight as usize;
        match self.known.insert(
            key,
            Known {
                round: self.round,
                weight,
            },
        ) {
            Some(before) => bytes -= before.weight as usize,
            None => self.report(false),
        }
        self.memory.resize(bytes)?;
        let version = object.meta().resource_version.clone();
        (self.sink)(Update::Put(object));
        Ok(Some(version))
    }

    pub fn delete(&mut self, key: Key) {
        if let Some(known) = self.known.remove(&key) {
            _ = self
                .memory
                .resize(self.memory.bytes() - known.weight as usize);
            self.report(false);
            (self.sink)(Update::Delete(key));
        }
    }

    pub fn begin_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    /// Deletes all that was not put since [`WatchState::begin_round`].
    pub fn end_round(&mut self) {
        let gone = self
            .known
            .iter()
            .filter(|(_, known)| known.round != self.round);
        for key in Vec::from_iter(gone.map(|(key, _)| key.clone())) {
            self.delete(key);
        }
    }

    pub fn forget_all(&mut self) {
        self.begin_round();
        self.end_round();
    }

    pub fn succeed(&mut self, version: &str) {
        let was_stale = self.reported.status == Some(SyncStatus::Stale);
        self.change_to(SyncStatus::Current(version.into()), None);
        if was_stale && self.source.connection.options().logs_outages {
            info!("{} can be read again", self.source);
        }
    }

    pub fn fail(&mut self, error: &ApiError) {
        let source = self.source;
        if self.change_to(SyncStatus::Stale, Some(error))
            && source.connection.options().logs_outages
        {
            warn!("cannot watch {source}, and will keep trying: {error}");
        } else {
            debug!("cannot watch {source}: {error}");
        }
    }

    /// Returns whether that is news.
    pub fn change_to(&mut self, status: SyncStatus, error: Option<&ApiError>) -> bool {
        let is_news = self.reported.status.replace(status.clone()) != self.reported.status;
        if is_news {
            (self.sink)(Update::SyncStatus(status));
        }
        self.reported.error = error.map(ApiError::to_string);
        self.report(is_news);
        is_news
    }

    /// Brings its entry in the connection's states up to date.
    fn report(&mut self, is_news: bool) {
        let source = self.source;
        if source.is_reported {
            let name = match (&source.namespace, &source.name) {
                (Some(namespace), None) => format!("{source} in {namespace}"),
                _ => source.to_string(),
            };
            self.reported.objects = self.known.len();
            source
                .connection
                .set_state(name, self.reported.clone(), is_news);
        }
    }
}
