//! Keeps up with a [`Source`] for ever.
//!
//! kube's watcher does not say when a broken watch works again, and a verdict must know whether its facts are current.

mod signal;
mod unwatchable;

use std::{collections::HashSet, pin::pin, time::Duration};

use futures::{FutureExt, StreamExt};
use kube::{
    api::{WatchEvent, WatchParams},
    core::Request,
};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

pub use self::signal::Signal;
use super::{
    ApiError, Key, Source,
    object::{Lenient, Object},
    source::built,
    within,
};
use crate::limits::Backoff;

/// The server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
/// After an outage, the time allowed for missed changes, or a 410, to arrive.
const CATCH_UP: Duration = Duration::from_millis(500);

/// What a follower is told.
pub enum Update<T> {
    /// An object is new or has changed.
    Put(T),
    /// An object is gone, or can no longer be understood.
    Delete(Key),
    /// How far the objects can be trusted has changed.
    Standing(Standing),
}

/// How far a source's objects can be trusted.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Standing {
    /// They are followed, in this API version.
    Current(String),
    /// The server has no such API, so there are none.
    Absent,
    /// They have never been readable, for want of rights.
    Forbidden,
    /// They cannot be read now, and may be out of date.
    Stale,
}

impl Source {
    /// Lists, then watches, and starts over as often as it must.
    pub async fn follow<T: Object>(self, mut sink: impl FnMut(Update<T>) + Send) {
        let mut connection = self.connection.clone();
        let mut follower = Follower {
            source: self,
            sink: &mut sink,
            known: HashSet::new(),
            standing: None,
            was_read: false,
            definition: None,
        };
        loop {
            tokio::select! {
                () = follower.run() => {}
                // New credentials may lead to another server, where the old resourceVersion means nothing.
                () = connection.replaced() => {}
            }
        }
    }
}

struct Follower<'a, T> {
    source: Source,
    sink: &'a mut (dyn FnMut(Update<T>) + Send),
    /// To tell what was deleted while nobody watched.
    known: HashSet<Key>,
    standing: Option<Standing>,
    was_read: bool,
    /// The CRD, watched from the first time that the API is found absent.
    definition: Option<Signal>,
}

impl<T: Object> Follower<'_, T> {
    async fn run(&mut self) {
        let mut backoff = Backoff::default();
        loop {
            let error = match self.source.version().await {
                Ok(Some(version)) => self.list_and_watch(&version, &mut backoff).await,
                Ok(None) => {
                    self.await_api().await;
                    continue;
                }
                Err(error) => error,
            };
            match error.code() {
                Some(404) if self.source.kind.version.is_some() => self.await_api().await,
                Some(403) if !self.was_read => self.do_without(&error, &mut backoff).await,
                _ => {
                    self.fail(&error);
                    backoff.wait().await;
                }
            }
        }
    }

    /// Returns when only a new list can help.
    async fn list_and_watch(&mut self, version: &str, backoff: &mut Backoff) -> ApiError {
        let (source, mut missing) = (self.source.clone(), self.known.clone());
        let mut position = match source.list(version, |object| _ = missing.remove(&self.put(object))).await {
            Ok(position) => position,
            Err(error) => return error,
        };
        missing.into_iter().for_each(|key| self.delete(key));
        if !self.was_read {
            self.succeed(version);
        }
        loop {
            let began = Instant::now();
            let ended = self.watch(version, &mut position).await;
            if began.elapsed() > 2 * CATCH_UP {
                backoff.reset();
            }
            match ended {
                Ok(()) => sleep_until(began + CATCH_UP).await,
                Err(error) if matches!(error.code(), None | Some(401 | 403 | 429 | 502 | 503)) => {
                    self.fail(&error);
                    backoff.wait().await;
                }
                Err(error) => return error,
            }
        }
    }

    async fn watch(&mut self, version: &str, position: &mut String) -> Result<(), ApiError> {
        let params = WatchParams {
            label_selector: self.source.labels.clone(),
            field_selector: self.source.fields(),
            ..WatchParams::default()
        };
        let request = built(Request::new(self.source.path(version)).watch(&params, position))?;
        let client = self.source.connection.client();
        let mut events = pin!(within(client.request_events::<Lenient<T>>(request)).await?);
        let mut caught_up = pin!(sleep(CATCH_UP).fuse());
        loop {
            let event = tokio::select! {
                event = timeout(SILENCE, events.next()) => event.unwrap_or(None).transpose()?,
                () = &mut caught_up => {
                    self.succeed(version);
                    continue;
                }
            };
            let (object, exists) = match event {
                None => return Ok(()),
                Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status).into()),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    *position = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => (object, true),
                Some(WatchEvent::Deleted(object)) => (object, false),
            };
            position.clone_from(&object.meta().resource_version);
            let key = object.meta().key();
            match exists.then(|| self.source.understood(object)).flatten() {
                Some(object) => drop(self.put(object)),
                None => self.delete(key),
            }
        }
    }

    fn put(&mut self, object: T) -> Key {
        let key = object.meta().key();
        self.known.insert(key.clone());
        (self.sink)(Update::Put(object));
        key
    }

    fn delete(&mut self, key: Key) {
        if self.known.remove(&key) {
            (self.sink)(Update::Delete(key));
        }
    }

    fn succeed(&mut self, version: &str) {
        self.was_read = true;
        let was_stale = self.standing == Some(Standing::Stale);
        if self.change_to(Standing::Current(version.to_owned())) && was_stale {
            info!("{} can be read again", self.source);
        }
    }

    fn fail(&mut self, error: &ApiError) {
        if self.change_to(Standing::Stale) {
            warn!("cannot follow {}, and will keep trying: {error}", self.source);
        }
    }

    fn change_to(&mut self, standing: Standing) -> bool {
        let is_new = self.standing.replace(standing.clone()).as_ref() != Some(&standing);
        if is_new {
            (self.sink)(Update::Standing(standing));
        }
        is_new
    }
}
