//! Keeps up with an [`ApiSource`] for ever.
//!
//! kube's watcher does not say when a broken watch works again, and a verdict must know whether its facts are current.

use std::{mem, ops::Range, pin::pin, time::Duration};

use futures::FutureExt;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tracing::{debug, info, warn};

use super::{
    ApiError, ApiSource, Meta, Object, Signal, SyncStatus, Update, watch_state::WatchState, within,
};
use crate::limits::{Backoff, after_refusals};

/// After an outage, the time allowed for missed changes, or a 410, to arrive.
const CATCH_UP: Duration = Duration::from_millis(500);
/// How long a watch may be silent on a connection that has no pings.
const UNPINGED_TIMEOUT: Duration = Duration::from_secs(90);
/// In seconds. Watches that began together should not keep ending together.
const LIFE: Range<u32> = 240..295;
/// The first delay after a list that went past a limit.
const OVER_LIMIT_DELAY: Duration = Duration::from_secs(5);
/// How often to look for what cannot be watched.
const POLL: Duration = Duration::from_secs(30);
/// How often to ask again for what is unlikely to change.
const SLOW_POLL: Duration = Duration::from_secs(300);
/// How long an API that had objects must stay away before they count as gone.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
const CRD_GROUP: &str = "apiextensions.k8s.io";

impl ApiSource {
    /// Lists, then watches, and starts over as often as it must.
    pub async fn watch<T: Object>(self, mut sink: impl FnMut(Update<T>) + Send) {
        let mut watcher = Watcher {
            source: &self,
            state: WatchState::new(&self, &mut sink),
            backoff: Backoff::default(),
            over_limit: Backoff::new(OVER_LIMIT_DELAY, 32 * OVER_LIMIT_DELAY),
            was_listed: false,
            refusals: 0,
            definition: None,
        };
        loop {
            tokio::select! {
                biased;
                // The old resourceVersion means nothing to another server.
                () = self.connection.server_changed() => {}
                result = watcher.attempt() => if let Err(error) = result {
                    self.connection.wait_to_retry(watcher.fail(&error)).await;
                },
            }
        }
    }

    /// Watches in a task of its connection.
    pub fn spawn_watch<T: Object>(
        self,
        sink: impl FnMut(Update<T>) + Send + 'static,
    ) -> JoinHandle<()> {
        self.connection
            .clone()
            .spawn(format!("the watch of {self}"), self.watch(sink))
    }
}

struct Watcher<'a, T> {
    source: &'a ApiSource,
    state: WatchState<'a, T>,
    backoff: Backoff,
    /// Between lists that go past a limit, each of which costs all clusters time.
    over_limit: Backoff,
    was_listed: bool,
    /// How often it has been forbidden.
    refusals: usize,
    /// The CRD, watched from the first time that the API is found absent.
    definition: Option<Signal>,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl<T: Object> Watcher<'_, T> {
    /// Returns how long to wait before the next attempt.
    fn fail(&mut self, error: &ApiError) -> Duration {
        self.state.fail(error);
        if let ApiError::OverLimit(_) = error {
            self.state.forget_all();
            return self.over_limit.delay();
        }
        self.backoff.delay()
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
        if self.source.version.is_some() && !self.source.is_vital && !self.was_listed {
            within(self.source.connection.client().list_core_api_versions()).await?;
        }
        self.source.version().await
    }

    /// Returns the list's resourceVersion.
    async fn list(&mut self, version: &str) -> Result<String, ApiError> {
        self.state.begin_round();
        let position = self
            .source
            .list_json(version, |json| self.state.put(json).map(drop))
            .await?;
        self.state.end_round();
        self.over_limit.reset();
        if !mem::replace(&mut self.was_listed, true) {
            self.state.succeed(version);
        }
        Ok(position)
    }

    /// Watches from where a list ended. Returns when only a new list can help.
    async fn keep_watching(&mut self, version: &str, mut position: String) -> ApiError {
        let mut is_sure = true;
        loop {
            let began = Instant::now();
            let from = position.clone();
            let ended = self.watch(version, &mut position, is_sure).await;
            if began.elapsed() > 2 * CATCH_UP {
                self.backoff.reset();
            }
            // On a restored etcd, a watch from a later revision is accepted, and waits in silence.
            is_sure =
                ended.is_ok() && position != from && began.elapsed().as_secs() >= LIFE.start.into();
            match ended {
                Ok(()) => sleep_until(began + CATCH_UP).await,
                Err(error) if matches!(error.code(), Some(401 | 403 | 429)) => {
                    self.source
                        .connection
                        .wait_to_retry(self.fail(&error))
                        .await;
                }
                // A server that has been away may be back on a restored etcd that has overtaken the position.
                Err(error) => return error,
            }
        }
    }

    async fn watch(
        &mut self,
        version: &str,
        position: &mut String,
        is_sure: bool,
    ) -> Result<(), ApiError> {
        let source = self.source;
        if !is_sure {
            // Its revision is the newest, which is behind the position only after a restore.
            let newest = Box::pin(source.revision(version)).await?;
            advance(&mut position.clone(), newest)?;
        }
        let mut events = Box::pin(source.events(version, position, fastrand::u32(LIFE))).await?;
        let silence = if events.is_pinged {
            source.connection.options().watch_timeout
        } else {
            UNPINGED_TIMEOUT
        };
        let mut caught_up = pin!(sleep(CATCH_UP).fuse());
        loop {
            tokio::select! {
                line = timeout(silence, events.next()) => match line.unwrap_or(Ok(None))? {
                    Some(line) => advance(position, self.apply(&line)?)?,
                    None => return Ok(()),
                },
                () = &mut caught_up => self.state.succeed(version),
            }
        }
    }

    /// Returns the event's resourceVersion.
    fn apply(&mut self, line: &str) -> Result<String, ApiError> {
        let WatchEvent { r#type, object } =
            serde_json::from_str(line).map_err(kube::Error::SerdeError)?;
        if r#type == "ERROR" {
            let Status { code, message, .. } =
                serde_json::from_str(object.get()).map_err(kube::Error::SerdeError)?;
            return Err(ApiError::Refused { code, message });
        }
        if matches!(r#type, "ADDED" | "MODIFIED")
            && let Some(version) = self.state.put(object.get())?
        {
            return Ok(version);
        }
        let meta = Meta::of(object.get());
        if r#type != "BOOKMARK" {
            self.state.delete(meta.key());
        }
        Ok(meta.resource_version)
    }

    /// Reports that there are no objects, and returns when the API may have come.
    async fn await_api(&mut self) -> Result<(), ApiError> {
        let source = self.source;
        // A server that is starting may not know its CRDs yet.
        if !self.state.is_empty() {
            self.state
                .fail(&ApiError::NotServed("that API any more".into()));
            sleep(GRACE_PERIOD).await;
            if let Some(version) = source.version().await?
                && source.confirm_absent(&version).await.is_err()
            {
                return Ok(());
            }
        }
        self.state.forget_all();
        if self.state.change_to(SyncStatus::Absent, None) {
            debug!("the cluster has no {}", source.resource());
        }
        if source.group.ends_with(".k8s.io") || !source.connection.options().watches_crds {
            sleep(SLOW_POLL.mul_f32(0.5 + fastrand::f32())).await;
            return Ok(());
        }
        let definition = self.definition.get_or_insert_with(|| {
            ApiSource::v1(&source.connection, CRD_GROUP, "customresourcedefinitions")
                .named(None, &source.resource())
                .signal()
        });
        let began = Instant::now();
        loop {
            let period = if definition.is_live() {
                SLOW_POLL
            } else {
                POLL
            };
            if timeout_at(began + period, definition.changed())
                .await
                .is_err()
            {
                return Ok(());
            }
            if definition.exists() {
                break;
            }
        }
        // Discovery lags a little behind a new CRD.
        sleep(CATCH_UP).await;
        if let Ok(None) = source.version().await {
            sleep(4 * CATCH_UP).await;
        }
        Ok(())
    }

    /// Makes do with `get` for one named object, or else with nothing. Returns when it is time to ask again.
    async fn do_without(&mut self, version: &str, refusal: ApiError) -> Result<(), ApiError> {
        let source = self.source;
        // A CRD is only ever a signal, which `get` cannot give.
        if let Some(name) = &source.name
            && source.group != CRD_GROUP
        {
            match self.poll(version, name).await {
                Err(error) if error.code() == Some(403) && self.state.is_empty() => {}
                // What has been read is kept, and asked for again soon.
                ended => return ended,
            }
        }
        let was_read = self.state.reported.is_current();
        self.refusals = if was_read { 1 } else { self.refusals + 1 };
        if self.state.change_to(SyncStatus::Forbidden, Some(&refusal)) {
            if source.is_vital {
                warn!("cannot read {source}, and will keep trying: {refusal}");
            } else {
                info!("doing without {source}: {refusal}");
            }
        }
        let delay = if source.is_vital {
            self.backoff.delay()
        } else {
            after_refusals(self.refusals)
        };
        source.connection.wait_to_retry(delay).await;
        Ok(())
    }

    async fn poll(&mut self, version: &str, name: &str) -> Result<(), ApiError> {
        let began = Instant::now();
        while began.elapsed() < SLOW_POLL {
            self.state.begin_round();
            if let Some(json) = self.source.get_json(version, name).await? {
                self.state.put(&json)?;
            }
            self.state.end_round();
            self.state.succeed(version);
            self.backoff.reset();
            sleep(POLL).await;
        }
        Ok(())
    }
}

fn advance(position: &mut String, to: String) -> Result<(), ApiError> {
    if let (Ok(from), Ok(to)) = (position.parse(), to.parse())
        && to < from
    {
        return Err(ApiError::Rewound(from, to));
    }
    if !to.is_empty() {
        *position = to;
    }
    Ok(())
}
