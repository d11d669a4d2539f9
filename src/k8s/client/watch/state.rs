//! What a watcher has told its sink, so that it can tell what has changed since.

use std::collections::HashMap;

use tracing::{debug, info, warn};

use crate::{
    k8s::client::{ApiError, ApiSource, Decoded, Key, SourceState, SyncStatus},
    limits::Reservation,
};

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
    /// Its name in the connection's states.
    name: Option<String>,
    source: ApiSource,
    sink: &'a mut (dyn FnMut(Update<T>) + Send),
    known: HashMap<Key, Known>,
    /// Counts the lists, to tell what was deleted while nobody watched.
    round: u32,
    memory: Reservation,
    status: Option<SyncStatus>,
    has_seen_long_name: bool,
}

struct Known {
    round: u32,
    weight: u32,
}

impl<'a, T> WatchState<'a, T> {
    pub fn new(source: ApiSource, sink: &'a mut (dyn FnMut(Update<T>) + Send)) -> Self {
        let name = match (&source.namespace, &source.name) {
            (Some(namespace), None) => format!("{source} in {namespace}"),
            _ => source.to_string(),
        };
        let memory = source.connection.reserve_memory();
        Self {
            name: source.is_listed.then_some(name),
            source,
            sink,
            known: HashMap::new(),
            round: 0,
            memory,
            status: None,
            has_seen_long_name: false,
        }
    }

    pub fn status(&self) -> Option<&SyncStatus> {
        self.status.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    /// Fails if the cluster's memory is used up.
    pub fn put(&mut self, object: Decoded<T>) -> Result<(), ApiError> {
        let name = object.key.namespace.len() + object.key.name.len();
        if name > LONGEST_NAME {
            if !std::mem::replace(&mut self.has_seen_long_name, true) {
                warn!(
                    "ignoring {} with names over {LONGEST_NAME} bytes, such as {}",
                    self.source, object.key
                );
            }
            return Ok(());
        }
        let weight = (128 + 4 * name + object.weight)
            .try_into()
            .unwrap_or(u32::MAX);
        let before = self.known.insert(
            object.key,
            Known {
                round: self.round,
                weight,
            },
        );
        if before.is_none() {
            self.count();
        }
        self.memory.resize(
            self.memory.bytes() + weight as usize - before.map_or(0, |known| known.weight as usize),
        )?;
        (self.sink)(Update::Put(object.value));
        Ok(())
    }

    pub fn delete(&mut self, key: Key) {
        if let Some(known) = self.known.remove(&key) {
            _ = self
                .memory
                .resize(self.memory.bytes() - known.weight as usize);
            self.count();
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
            .filter(|(_, known)| known.round != self.round)
            .map(|(key, _)| key.clone());
        for key in Vec::from_iter(gone) {
            self.delete(key);
        }
    }

    pub fn forget_all(&mut self) {
        self.begin_round();
        self.end_round();
    }

    pub fn succeed(&mut self, version: &str) {
        let was_stale = self.status == Some(SyncStatus::Stale);
        if self.change_to(SyncStatus::Current(version.to_owned()), None)
            && was_stale
            && self.source.connection.options().logs_outages
        {
            info!("{} can be read again", self.source);
        }
    }

    pub fn fail(&mut self, error: &ApiError) {
        let is_new = self.change_to(SyncStatus::Stale, Some(error));
        if is_new && self.source.connection.options().logs_outages {
            warn!(
                "cannot watch {}, and will keep trying: {error}",
                self.source
            );
        } else {
            debug!("cannot watch {}: {error}", self.source);
        }
    }

    /// Returns whether that is news.
    pub fn change_to(&mut self, status: SyncStatus, error: Option<&ApiError>) -> bool {
        let is_new = self.status.replace(status.clone()).as_ref() != Some(&status);
        if is_new {
            (self.sink)(Update::SyncStatus(status));
        }
        self.note(|state| {
            state.status = self.status.clone();
            state.error = error.map(ToString::to_string);
            state.is_vital = self.source.is_vital;
            is_new
        });
        is_new
    }

    fn count(&self) {
        self.note(|state| {
            state.objects = self.known.len();
            state.is_vital = self.source.is_vital;
            false
        });
    }

    fn note(&self, change: impl FnOnce(&mut SourceState) -> bool) {
        if let Some(name) = &self.name {
            self.source.connection.update_state(name, change);
        }
    }
}
