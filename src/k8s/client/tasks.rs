//! Supervises tasks that must never end by themselves.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::{sync::SetOnce, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

#[derive(Default)]
pub struct Tasks {
    /// Ends all of them.
    pub closed: CancellationToken,
    /// The name of the first task that ended or panicked.
    pub broken: SetOnce<String>,
}

impl Tasks {
    pub fn spawn(self: &Arc<Self>, name: String, task: BoxFuture<'static, ()>) -> JoinHandle<()> {
        let this = self.clone();
        let supervised = async move {
            let task = AssertUnwindSafe(task).catch_unwind();
            if this.closed.run_until_cancelled(task).await.is_some() {
                _ = this.broken.set(name);
            }
        };
        tokio::spawn(supervised.in_current_span())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_named() {
        for task in [async {}.boxed(), async { panic!("on purpose") }.boxed()] {
            let tasks = Arc::<Tasks>::default();
            tasks.spawn("the watch".into(), task);
            assert_eq!(tasks.broken.wait().await, "the watch");
        }
    }

    #[tokio::test]
    async fn a_task_that_is_closed_is_not_broken() {
        let tasks = Arc::<Tasks>::default();
        let task = tasks.spawn("the watch".into(), std::future::pending().boxed());
        tasks.closed.cancel();
        task.await.unwrap();
        assert_eq!(tasks.broken.get(), None);
    }
}
