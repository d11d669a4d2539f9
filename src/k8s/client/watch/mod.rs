//! Keeps up with a [`ApiSource`] for ever.
//!
//! kube's watcher does not say when a broken watch works again, and a verdict must know whether its facts are current.

mod events;
mod signal;
mod state;
mod unwatchable;

use std::time::Duration;

use self::state::WatchState;
pub use self::{signal::Signal, state::Update};
use super::{
    ApiError, ApiSource,
    object::{Decode, Object, whole},
    within,
};
use crate::limits::Backoff;

/// The first delay after a list that went past a limit.
const OVER_LIMIT_DELAY: Duration = Duration::from_secs(5);

impl ApiSource {
    /// Lists, then watches, and starts over as often as it must.
    pub async fn watch<T: Object>(self, sink: impl FnMut(Update<T>) + Send) {
        self.watch_as(&whole, sink).await;
    }

    pub(crate) async fn watch_as<T>(
        self,
        decode: Decode<'_, T>,
        mut sink: impl FnMut(Update<T>) + Send,
    ) {
        Watcher::new(self, decode, &mut sink).run().await;
    }
}

struct Watcher<'a, T> {
    source: ApiSource,
    decode: Decode<'a, T>,
    state: WatchState<'a, T>,
    backoff: Backoff,
    /// Between lists that go past a limit, each of which costs all clusters time.
    over_limit: Option<Box<Backoff>>,
    was_listed: bool,
    /// How often it has been forbidden.
    refusals: usize,
    /// The CRD, watched from the first time that the API is found absent.
    definition: Option<Signal>,
}

impl<'a, T> Watcher<'a, T> {
    fn new(
        source: ApiSource,
        decode: Decode<'a, T>,
        sink: &'a mut (dyn FnMut(Update<T>) + Send),
    ) -> Self {
        let state = WatchState::new(source.clone(), sink);
        let backoff = Backoff::default();
        Self {
            source,
            decode,
            state,
            backoff,
            over_limit: None,
            was_listed: false,
            refusals: 0,
            definition: None,
        }
    }

    async fn run(mut self) {
        let connection = self.source.connection.clone();
        loop {
            tokio::select! {
                          biased;
                          // The old resourceVersion means nothing to another server.
                          () = connection.server_changed() => {}
                          result = self.attempt() => if let Err(error) = result {
                              connection.wait_to_retry(self.fail(&error)).await;
                          },
            }
        }
    }

    /// Returns how long to wait before the next attempt.
    fn fail(&mut self, error: &ApiError) -> Duration {
        self.state.fail(error);
        if !matches!(error, ApiError::OverLimit(_)) {
            return self.backoff.delay();
        }
        self.state.forget_all();
        let slow = || Box::new(Backoff::new(OVER_LIMIT_DELAY, 32 * OVER_LIMIT_DELAY));
        self.over_limit.get_or_insert_with(slow).delay()
    }

    /// Returns when it is time to start over. The rare steps are boxed, since a fleet has thousands of watchers.
    async fn attempt(&mut self) -> Result<(), ApiError> {
        let Some(version) = Box::pin(self.locate()).await? else {
            return Box::pin(self.await_api()).await;
        };
        let error = match Box::pin(self.list(&version)).await {
            Ok(position) => self.keep_watching(&version, position).await,
            Err(error) => error,
        };
        match error.code() {
            Some(404) => {
                Box::pin(self.source.confirm_absent(&version)).await?;
                Box::pin(self.await_api()).await
            }
            Some(403) if !self.was_listed => Box::pin(self.do_without(&version, error)).await,
            _ => Err(error),
        }
    }

    /// A server that is starting forbids everything, so a refusal counts only once discovery is allowed.
    async fn locate(&mut self) -> Result<Option<String>, ApiError> {
        if self.source.kind.version.is_some() && !self.source.is_vital && !self.was_listed {
            within(self.source.connection.client().list_core_api_versions()).await?;
        }
        self.source.version().await
    }

    /// Returns the list's resourceVersion.
    async fn list(&mut self, version: &str) -> Result<String, ApiError> {
        self.state.begin_round();
        let position = self
            .source
            .list_as(version, self.decode, |object| self.state.put(object))
            .await?;
        self.state.end_round();
        self.over_limit = None;
        if !std::mem::replace(&mut self.was_listed, true) {
            self.state.succeed(version);
        }
        Ok(position)
    }
}
