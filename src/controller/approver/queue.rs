//! The state of each pending CSR. A CSR gets a turn when it is new, when its facts change, or when its delay is over.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use tokio_util::time::{DelayQueue, delay_queue};

use super::{
    evidence::EvidenceCache,
    fair_queue::{FairQueue, Ticket},
};
use crate::{
    k8s::{
        csr::Csr,
        inventory::{Changes, Dependents},
    },
    limits::Backoff,
    policy::DependencyKey,
};

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It waits for a change, for evidence or for a timer.
    Waiting,
    /// It waits for its turn.
    Queued(Ticket),
    /// Its approval is under way, or written and not yet seen by the watch.
    Approving,
    /// The same, and something that it rests on has changed meanwhile.
    ApprovingStale,
}

/// One version of a pending CSR, and what is remembered of it between turns.
pub struct QueuedCsr {
    csr: Arc<Csr>,
    state: State,
    /// Since when it has wanted a turn.
    due: Instant,
    timer: Option<delay_queue::Key>,
    /// Most CSRs never need any.
    pub evidence: Option<Box<EvidenceCache>>,
    pub reported: Reported,
    pub approval_retries: Backoff,
    /// For Events that are over the budget.
    pub event_retries: Backoff,
}

/// Hashes of the last result that was counted, and of the last notice that was posted.
#[derive(Default)]
pub struct Reported {
    pub counted: Option<u64>,
    pub posted: Option<u64>,
}

#[derive(Default)]
pub struct Queue {
    items: HashMap<Arc<str>, QueuedCsr>,
    turns: FairQueue,
    timers: DelayQueue<Arc<str>>,
    dependents: Dependents<Arc<str>>,
}

impl Queue {
    /// A changed CSR starts afresh: under the same name it may be another request.
    pub fn replace(&mut self, name: &Arc<str>, csr: Option<Arc<Csr>>) {
        let old = self.remove(name);
        let Some(csr) = csr else { return };
        let same = old.filter(|old| old.csr.meta.uid == csr.meta.uid);
        let item = QueuedCsr {
            csr,
            state: State::Waiting,
            due: Instant::now(),
            timer: None,
            evidence: None,
            reported: same.map(|old| old.reported).unwrap_or_default(),
            approval_retries: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
            event_retries: Backoff::new(Duration::from_secs(10), Duration::from_secs(600)),
        };
        self.items.insert(name.clone(), item);
        self.wake(name);
    }

    fn remove(&mut self, name: &Arc<str>) -> Option<QueuedCsr> {
        let item = self.items.remove(name)?;
        if let State::Queued(ticket) = item.state {
            self.turns.remove(item.csr.username(), ticket);
        }
        if let Some(timer) = &item.timer {
            self.timers.try_remove(timer);
        }
        self.dependents.set(name, Vec::new());
        Some(item)
    }

    /// `None` if this version of the CSR is no longer pending.
    pub fn item(&mut self, csr: &Arc<Csr>) -> Option<&mut QueuedCsr> {
        self.items
            .get_mut(csr.meta.name.as_str())
            .filter(|item| Arc::ptr_eq(&item.csr, csr))
    }

    pub fn wake(&mut self, name: &str) {
        let Some(item) = self.items.get_mut(name) else {
            return;
        };
        match item.state {
            State::Waiting => {
                item.state = State::Queued(self.turns.push(item.csr.username(), name.into()));
                item.due = Instant::now();
            }
            State::Approving => item.state = State::ApprovingStale,
            State::Queued(_) | State::ApprovingStale => {}
        }
    }

    pub fn wake_affected(&mut self, changes: &Changes) {
        let names = if changes.everything {
            self.items.keys().cloned().collect()
        } else {
            self.dependents.affected(changes)
        };
        for name in names {
            self.wake(&name);
        }
    }

    /// Of several delays the shortest counts, so each turn must ask again for those that it still needs.
    pub fn wake_within(&mut self, name: &str, delay: Duration) {
        let Some(item) = self.items.get_mut(name) else {
            return;
        };
        let deadline = tokio::time::Instant::now() + delay;
        match &item.timer {
            Some(timer) => self
                .timers
                .reset_at(timer, deadline.min(self.timers.deadline(timer))),
            None => item.timer = Some(self.timers.insert_at(name.into(), deadline)),
        }
    }

    /// Waits for a delay to end, and queues that CSR.
    pub async fn run_timers(&mut self) {
        let Some(expired) = self.timers.next().await else {
            return std::future::pending().await;
        };
        if let Some(item) = self.items.get_mut(expired.get_ref()) {
            item.timer = None;
        }
        self.wake(expired.get_ref());
    }

    pub fn set_dependencies(&mut self, name: &str, keys: Vec<DependencyKey>) {
        self.dependents.set(&name.into(), keys);
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    pub fn next_turn(&mut self) -> Option<Arc<Csr>> {
        let item = self.items.get_mut(&self.turns.pop()?)?;
        item.state = State::Waiting;
        Some(item.csr.clone())
    }

    /// Returns since when the CSR has been due.
    pub fn begin_approval(&mut self, csr: &Arc<Csr>) -> Option<Instant> {
        let item = self.item(csr)?;
        item.state = State::Approving;
        Some(item.due)
    }

    /// For an approval that was not written.
    pub fn cancel_approval(&mut self, csr: &Arc<Csr>) {
        let Some(item) = self.item(csr) else { return };
        if std::mem::replace(&mut item.state, State::Waiting) == State::ApprovingStale {
            self.wake(&csr.meta.name);
        }
    }
}
