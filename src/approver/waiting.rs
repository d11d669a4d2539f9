//! The order in which CSRs get their turn, and what is remembered of each between turns.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use tokio_util::time::{DelayQueue, delay_queue::Key};

use super::{Csr, renewal::Target};
use crate::{
    inventory::{Changes, Dependents},
    limits::Backoff,
    policy::{Served, Topic},
};

pub type Name = Arc<str>;

/// A pending CSR.
pub struct Waiting {
    pub csr: Arc<Csr>,
    /// Since when it has wanted a turn.
    pub due: Instant,
    /// An approval is under way, or done and not yet seen by the watch.
    pub is_taken: bool,
    /// The last verdict that was counted, as a hash, and whether it has been told.
    pub last_verdict: Option<(u64, bool)>,
    /// The kubelet that was last asked.
    pub asked: Option<(Target, Evidence)>,
    /// For approvals that fail.
    pub retries: Backoff,
    /// For kubelets that do not answer and Events that are over the budget.
    pub slow_retries: Backoff,
    is_queued: bool,
    timer: Option<Key>,
}

pub enum Evidence {
    Awaited,
    Found(Served, Instant),
    /// The kubelet is worth asking again from this time on.
    Missing(Option<Instant>),
}

/// All pending CSRs. One gets a turn when it is new, when its facts change, or when its delay is over.
#[derive(Default)]
pub struct Queue {
    waiting: HashMap<Name, Waiting>,
    turns: VecDeque<Name>,
    delayed: DelayQueue<Name>,
    dependents: Dependents<Name>,
}

impl Queue {
    /// A changed CSR starts afresh: under the same name it may be another request.
    pub fn replace(&mut self, name: &Name, csr: Option<Arc<Csr>>) {
        let old = self.waiting.remove(name);
        old.as_ref().and_then(|old| old.timer.as_ref()).map(|timer| self.delayed.try_remove(timer));
        self.dependents.set(name, Vec::new());
        let Some(csr) = csr else { return };
        let waiting = Waiting {
            last_verdict: old.filter(|old| old.csr.meta.uid == csr.meta.uid).and_then(|old| old.last_verdict),
            csr,
            due: Instant::now(),
            is_taken: false,
            asked: None,
            retries: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
            slow_retries: Backoff::new(Duration::from_secs(10), Duration::from_secs(600)),
            is_queued: false,
            timer: None,
        };
        self.waiting.insert(name.clone(), waiting);
        self.wake(name);
    }

    /// The entry of this very version of a CSR, if it still waits.
    pub fn entry(&mut self, csr: &Arc<Csr>) -> Option<&mut Waiting> {
        self.waiting.get_mut(csr.meta.name.as_str()).filter(|waiting| Arc::ptr_eq(&waiting.csr, csr))
    }

    pub fn wake(&mut self, name: &str) {
        if let Some(waiting) = self.waiting.get_mut(name).filter(|waiting| !waiting.is_queued) {
            (waiting.is_queued, waiting.due) = (true, Instant::now());
            self.turns.push_back(name.into());
        }
    }

    pub fn wake_affected(&mut self, changes: &Changes) {
        let everyone = || self.waiting.keys().cloned().collect();
        let names = if changes.everything { everyone() } else { self.dependents.affected(changes) };
        names.iter().for_each(|name| self.wake(name));
    }

    /// Replaces any earlier delay.
    pub fn wake_after(&mut self, name: &str, delay: Duration) {
        if let Some(waiting) = self.waiting.get_mut(name) {
            waiting.timer.take().map(|timer| self.delayed.try_remove(&timer));
            waiting.timer = Some(self.delayed.insert(name.into(), delay));
        }
    }

    /// Waits for a delay to end, and gives that CSR a turn.
    pub async fn run_timers(&mut self) {
        let Some(expired) = self.delayed.next().await else { return std::future::pending().await };
        self.waiting.get_mut(expired.get_ref()).and_then(|waiting| waiting.timer.take());
        self.wake(expired.get_ref());
    }

    pub fn depends(&mut self, name: &str, topics: Vec<Topic>) {
        self.dependents.set(&name.into(), topics);
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    /// The next in line, unless it has gone or is being approved.
    pub fn next_turn(&mut self) -> Option<Arc<Csr>> {
        let waiting = self.waiting.get_mut(&self.turns.pop_front()?)?;
        waiting.is_queued = false;
        (!waiting.is_taken).then(|| waiting.csr.clone())
    }
}
