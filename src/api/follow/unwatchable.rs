//! What a follower does while its API is absent or forbidden.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, info, warn};

use super::{CATCH_UP, Follower, Standing};
use crate::{
    api::{ApiError, Kind, Object, Source},
    limits::Backoff,
};

/// How often to look for what cannot be watched.
const POLL: Duration = Duration::from_secs(30);
/// How often to ask again for what is unlikely to change.
const SELDOM: Duration = Duration::from_secs(300);

impl<T: Object> Follower<'_, T> {
    /// Reports that there are no objects, and returns when the API may have come.
    pub(super) async fn await_api(&mut self) {
        self.replace_all(None);
        if self.change_to(Standing::Absent) {
            debug!("the cluster has no {}", self.source.kind);
        }
        let Source { connection, kind, .. } = &self.source;
        if kind.group.is_empty() || kind.group == "networking.k8s.io" || kind.group == "apiextensions.k8s.io" {
            return sleep(SELDOM).await;
        }
        let definitions = Kind::v1("apiextensions.k8s.io", "customresourcedefinitions");
        let definition = self
            .definition
            .get_or_insert_with(|| Source::named(connection, definitions, None, &kind.to_string()).signal());
        let began = Instant::now();
        loop {
            let deadline = began + if definition.is_live() { SELDOM } else { POLL };
            match timeout_at(deadline, definition.changed()).await {
                Ok(()) if definition.exists() => break,
                Ok(()) => {}
                Err(_) => return,
            }
        }
        // Discovery lags a little behind a new CRD.
        sleep(CATCH_UP).await;
        if matches!(self.source.version().await, Ok(None)) {
            sleep(4 * CATCH_UP).await;
        }
    }

    /// Makes do with `get` for one named object, or else with nothing. Returns when it is time to ask again.
    pub(super) async fn do_without(&mut self, refusal: &ApiError, backoff: &mut Backoff) {
        let retry = Instant::now() + SELDOM;
        // A CRD is only ever a signal, which `get` cannot give.
        let name = self.source.name.clone().filter(|_| self.source.kind.group != "apiextensions.k8s.io");
        while let Some(name) = &name
            && let Ok(Some(version)) = self.source.version().await
        {
            match self.source.get(&version, name).await {
                Ok(object) => self.replace_all(object),
                Err(error) if error.code() == Some(403) => break,
                Err(error) => {
                    self.fail(&error);
                    return backoff.wait().await;
                }
            }
            self.change_to(Standing::Current(version));
            sleep(POLL).await;
            if Instant::now() > retry {
                return;
            }
        }
        if self.change_to(Standing::Forbidden) {
            match self.source.is_vital {
                true => warn!("cannot read {}, and will keep trying: {refusal}", self.source),
                false => info!("doing without {}: {refusal}", self.source),
            }
        }
        if self.source.is_vital { backoff.wait().await } else { sleep(SELDOM).await }
    }

    fn replace_all(&mut self, object: Option<T>) {
        let kept = object.map(|object| self.put(object));
        self.known.clone().into_iter().filter(|key| Some(key) != kept.as_ref()).for_each(|key| self.delete(key));
    }
}
