//! What a watcher does while its API is absent or forbidden.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, info, warn};

use super::{Watcher, events::CATCH_UP};
use crate::{
    k8s::client::{ApiError, ApiSource, Kind, SyncStatus},
    limits::after_refusals,
};

/// How often to look for what cannot be watched.
const POLL: Duration = Duration::from_secs(30);
/// How often to ask again for what is unlikely to change.
const SLOW_POLL: Duration = Duration::from_secs(300);
/// How long an API that had objects must stay away before they count as gone.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

impl<T> Watcher<'_, T> {
    /// Reports that there are no objects, and returns when the API may have come.
    pub(super) async fn await_api(&mut self) -> Result<(), ApiError> {
        if !self.state.is_empty() && !self.stays_away().await? {
            return Ok(());
        }
        self.state.forget_all();
        if self.state.change_to(SyncStatus::Absent, None) {
            debug!("the cluster has no {}", self.source.kind);
        }
        let ApiSource {
            connection, kind, ..
        } = &self.source;

        if kind.group.ends_with(".k8s.io") || !connection.options().watches_crds {
            sleep(SLOW_POLL.mul_f32(0.5 + fastrand::f32())).await;
            return Ok(());
        }
        let definitions = Kind::v1("apiextensions.k8s.io", "customresourcedefinitions");
        let definition = self.definition.get_or_insert_with(|| {
            ApiSource::new(connection, definitions)
                .named(None, &kind.to_string())
                .signal()
        });
        let began = Instant::now();
        loop {
            let deadline = began
                + if definition.is_live() {
                    SLOW_POLL
                } else {
                    POLL
                };
            match timeout_at(deadline, definition.changed()).await {
                Ok(()) if definition.exists() => break,
                Ok(()) => {}
                Err(_) => return Ok(()),
            }
        }
        // Discovery lags a little behind a new CRD.
        sleep(CATCH_UP).await;
        if matches!(self.source.version().await, Ok(None)) {
            sleep(4 * CATCH_UP).await;
        }
        Ok(())
    }

    /// A server that is starting may not know its CRDs yet.
    async fn stays_away(&mut self) -> Result<bool, ApiError> {
        self.state
            .fail(&ApiError::NotServed("that API any more".into()));
        sleep(GRACE_PERIOD).await;
        match self.source.version().await? {
            Some(version) => Ok(self.source.confirm_absent(&version).await.is_ok()),
            None => Ok(true),
        }
    }

    /// Makes do with `get` for one named object, or else with nothing. Returns when it is time to ask again.
    pub(super) async fn do_without(
        &mut self,
        version: &str,
        refusal: ApiError,
    ) -> Result<(), ApiError> {
        // A CRD is only ever a signal, which `get` cannot give.
        if let Some(name) = self.source.name.clone()
            && self.source.kind.group != "apiextensions.k8s.io"
        {
            match self.poll(version, &name).await {
                // What has been read is kept, and asked for again soon.
                Err(error) if error.code() == Some(403) && self.state.is_empty() => {}
                ended => return ended,
            }
        }
        let was_read = matches!(self.state.status(), Some(SyncStatus::Current(_)));
        if self.state.change_to(SyncStatus::Forbidden, Some(&refusal)) {
            if self.source.is_vital {
                warn!(
                    "cannot read {}, and will keep trying: {refusal}",
                    self.source
                );
            } else {
                info!("doing without {}: {refusal}", self.source);
            }
        }
        self.refusals = if was_read { 1 } else { self.refusals + 1 };
        let delay = if self.source.is_vital {
            self.backoff.delay()
        } else {
            after_refusals(self.refusals)
        };
        self.source.connection.wait_to_retry(delay).await;
        Ok(())
    }

    async fn poll(&mut self, version: &str, name: &str) -> Result<(), ApiError> {
        let began = Instant::now();
        while began.elapsed() < SLOW_POLL {
            let object = self.source.get_as(version, name, self.decode).await?;
            self.state.begin_round();
            if let Some(object) = object {
                self.state.put(object)?;
            }
            self.state.end_round();
            self.state.succeed(version);
            self.backoff.reset();
            sleep(POLL).await;
        }
        Ok(())
    }
}
