//! Follows a source only to learn that it has changed.

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{Standing, Update};
use crate::api::{Source, object::Bare};

/// Tells that a source has changed. Dropping it ends the watch.
pub struct Signal {
    standing: watch::Receiver<Standing>,
    _watch: AbortOnDropHandle<()>,
}

impl Signal {
    /// Waits for a change since the last call. The first list counts as one.
    pub async fn changed(&mut self) {
        if self.standing.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Whether a change would be told at once.
    pub(super) fn is_live(&self) -> bool {
        matches!(*self.standing.borrow(), Standing::Current(_))
    }
}

impl Source {
    /// Follows it only to learn when to look again.
    pub fn signal(self) -> Signal {
        let (sender, standing) = watch::channel(Standing::Stale);
        // Boxed, because a follower may ask for a signal in turn.
        let following: BoxFuture<'static, ()> = self
            .follow::<Bare>(move |update| match update {
                Update::Standing(standing) => drop(sender.send_replace(standing)),
                Update::Put(_) | Update::Delete(_) => sender.send_modify(|_| {}),
            })
            .boxed();
        Signal { standing, _watch: AbortOnDropHandle::new(tokio::spawn(following)) }
    }
}
