//! Shares the CPU between the clusters of a fleet.
//!
//! tokio shares it between tasks, and cannot interrupt one. So each poll of a cluster's tasks is timed. A cluster that
//! uses more than its allowance is busy. A busy cluster runs one task at a time on one of a few extra threads, which
//! leaves the runtime's own threads to all others.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::ready,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// A cluster may use one part in this many of a CPU.
const ALLOWANCE: u32 = 20;
/// How far ahead of that allowance it may get.
const BURST: Duration = Duration::from_millis(100);
/// Limits how long a cluster counts as busy after it has stopped.
const MAX_DEBT: Duration = Duration::from_secs(2);

const BUSY_THREADS: usize = 4;

/// The queue in which busy clusters wait for a thread.
static BUSY: Semaphore = Semaphore::const_new(BUSY_THREADS);

/// The CPU time that one cluster has used lately.
pub struct CpuAccount {
    /// Gives the cluster one place in the queue, however many tasks it has.
    place: Semaphore,
    /// When the allowance will have covered all that was used.
    paid_off: Mutex<Instant>,
}

impl CpuAccount {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            place: Semaphore::new(1),
            paid_off: Mutex::new(Instant::now()),
        })
    }

    /// Runs `task` on this account. It needs a runtime with several threads.
    pub async fn run<T>(&self, task: impl Future<Output = T>) -> T {
        let mut task = pin!(task);
        let mut waiting = None;
        poll_fn(|context| {
            if waiting.is_none() && !self.is_busy() {
                return self.charge(|| task.as_mut().poll(context));
            }
            let turn = waiting.get_or_insert_with(|| {
                Box::pin(async { (self.place.acquire().await, BUSY.acquire().await) })
            });
            let _turn = ready!(turn.as_mut().poll(context));
            waiting = None;
            tokio::task::block_in_place(|| self.charge(|| task.as_mut().poll(context)))
        })
        .await
    }

    fn is_busy(&self) -> bool {
        *self.paid_off.lock() > Instant::now() + BURST * ALLOWANCE
    }

    fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = thread_time();
        let result = work();
        let used = thread_time().saturating_sub(before);
        let now = Instant::now();
        let mut paid_off = self.paid_off.lock();
        *paid_off = (paid_off.max(now) + used * ALLOWANCE).min(now + MAX_DEBT * ALLOWANCE);
        result
    }
}

/// The CPU time of this thread. By the time of day, every cluster would look busy on a crowded node.
#[cfg(target_os = "linux")]
fn thread_time() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
fn thread_time() -> Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Without the queue, the first busy task would block the only thread for ever.
    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_quiet_cluster_runs_while_busy_ones_do_not_yield() {
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let releases = [(); BUSY_THREADS + 1].map(|()| {
            let account = CpuAccount::new();
            *account.paid_off.lock() += MAX_DEBT * ALLOWANCE;
            let (release, released) = mpsc::channel::<()>();
            let started = started.clone();
            let hog = async move {
                started.send(()).unwrap();
                _ = released.recv();
            };
            tokio::spawn(async move { account.run(hog).await });
            release
        });
        for _ in 0..BUSY_THREADS {
            starts.recv().await;
        }
        let quiet = CpuAccount::new();
        tokio::spawn(async move { quiet.run(async {}).await })
            .await
            .unwrap();
        assert!(starts.is_empty(), "too many busy clusters ran at once");
        drop(releases);
        starts.recv().await;
    }
}
