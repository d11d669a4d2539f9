//! Watches a source only to learn that it has changed.

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{ApiSource, Update, object::Bare};

/// Tells that a source has changed. Dropping it ends the watch.
pub struct Signal {
    seen: watch::Receiver<SignalState>,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct SignalState {
    is_live: bool,
    exists: bool,
}

impl Signal {
    /// Waits for a change since the last call. The first list counts as one.
    pub async fn changed(&mut self) {
        if self.seen.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Whether a change would be told at once.
    pub fn is_live(&self) -> bool {
        self.seen.borrow().is_live
    }

    /// For a source of one named object, whether it is there.
    pub fn exists(&self) -> bool {
        self.seen.borrow().exists
    }
}

impl ApiSource {
    /// Watches it only to learn when to look again.
    pub fn signal(self) -> Signal {
        let (sender, seen) = watch::channel(SignalState::default());
        let sink = move |update: Update<Bare>| {
            sender.send_modify(|seen| match update {
                Update::SyncStatus(status) => seen.is_live = status.is_current(),
                Update::Put(_) => seen.exists = true,
                Update::Delete(_) => seen.exists = false,
            });
        };
        let task = self.unreported().spawn_watch(sink);
        Signal {
            seen,
            _watch: AbortOnDropHandle::new(task),
        }
    }
}
