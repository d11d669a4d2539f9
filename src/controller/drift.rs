//! The drift audit: reports stored Nodes that break the policy, as they and their Machines change.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use itertools::Itertools;
use jiff::Timestamp;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior},
};

use crate::{
    controller::{
        context::ClusterContext,
        telemetry::{Channel, EventTarget, fingerprint},
    },
    k8s::inventory::{Dependents, Health},
    limits::Spent,
    policy::{NodeName, Reason, Violation},
};

/// How long an Event that was over the budget waits for another try.
const RETRY: Duration = Duration::from_secs(30);
/// How long no Event is even worded, once the budget for all Nodes is spent.
const PAUSE: Duration = Duration::from_millis(500);
/// How long it works before it lets other tasks run.
const TIME_SLICE: Duration = Duration::from_millis(2);

/// Keeps `nodevet_node_violations` on every replica, and writes Events on the leader.
pub struct Drift {
    context: Arc<ClusterContext>,
    dependents: Dependents<NodeName>,
    /// Nodes that are wrong, or have been.
    drifted: HashMap<NodeName, DriftedNode>,
    /// Those that still need an Event. Only names are kept: every Node of a large cluster can be wrong at once.
    unreported: BTreeSet<NodeName>,
    paused_until: Instant,
    last_yield: Instant,
}

#[derive(Default)]
struct DriftedNode {
    reasons: BTreeSet<Reason>,
    /// A hash of the Node's uid and its violations.
    problem: Option<u64>,
    /// When time alone may end a violation, as when another host's join window closes.
    deadline: Option<Timestamp>,
    /// When its Event was written.
    reported: Option<Instant>,
    /// How often it was put right. A relapse is worth a new Event.
    recoveries: u64,
}

impl Drift {
    pub fn new(context: Arc<ClusterContext>) -> Self {
        Self {
            context,
            dependents: Dependents::default(),
            drifted: HashMap::new(),
            unreported: BTreeSet::new(),
            paused_until: Instant::now(),
            last_yield: Instant::now(),
        }
    }

    /// Watches the inventory for ever.
    pub async fn run(mut self, mut is_leader: watch::Receiver<bool>) {
        let subscription = self.context.inventory.subscribe();
        let mut health = self.context.inventory.health();
        let mut retry = tokio::time::interval(RETRY.min(self.context.notices.period() / 8));
        retry.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let due = tokio::select! {
                changes = subscription.next() => {
                    let mut due = self.dependents.affected(&changes);
                    due.extend(changes.nodes);
                    if changes.everything {
                        due.extend(self.context.inventory.node_names());
                    }
                    for name in &due {
                        _ = health.wait_for(Health::is_current).await;
                        self.check(name).await;
                    }
                    due
                }
                Ok(()) = is_leader.changed() => self.unreported.clone(),
                _ = retry.tick(), if !self.drifted.is_empty() => {
                    if health.borrow().is_current() {
                        self.check_overdue().await;
                    }
                    self.unreported.clone()
                }
            };
            if *is_leader.borrow() {
                for name in &due {
                    self.report(name).await;
                }
            }
        }
    }

    /// An Event is gone after an hour, and `kubectl describe` must still say why on the next day.
    async fn check_overdue(&mut self) {
        let period = self.context.notices.period();
        let now = self.context.inventory.now();
        let overdue = self.drifted.iter().filter(|(_, node)| {
            node.is_event_older_than(period) || node.deadline.is_some_and(|time| time <= now)
        });
        for name in overdue.map(|(name, _)| name.clone()).collect_vec() {
            self.check(&name).await;
        }
    }

    async fn check(&mut self, name: &NodeName) {
        self.share_the_cpu().await;
        let ClusterContext {
            inventory,
            notices,
            metrics,
            ..
        } = &*self.context;
        let audit = inventory.read(|view| {
            let node = view.node(name)?;
            Some((
                node.uid.clone(),
                view.audit(node).violations,
                view.take_dependencies(),
                view.take_deadline(),
            ))
        });
        let is_gone = audit.is_none();
        let (uid, violations, dependencies, deadline) = audit.unwrap_or_default();
        self.dependents.set(name, dependencies);
        if violations.is_empty() && !self.drifted.contains_key(name) {
            return;
        }

        let node = self.drifted.entry(name.clone()).or_default();
        let reasons: BTreeSet<_> = violations
            .iter()
            .map(|violation| violation.reason)
            .collect();
        let series = |reason: &Reason| [("node", name.to_string()), ("reason", reason.to_string())];
        for reason in node.reasons.difference(&reasons) {
            metrics.node_violations.remove(&series(reason));
        }
        for reason in &reasons {
            metrics
                .node_violations
                .get_or_create(&series(reason))
                .set(1);
        }
        node.reasons = reasons;
        node.deadline = deadline;

        // Not the whole message: a Machine that gets its nodeRef makes the problem no newer.
        let problems = violations
            .iter()
            .take(16)
            .map(Violation::problem)
            .collect_vec();
        let problem = Some(fingerprint(&(uid, problems)));
        if violations.is_empty() {
            node.recoveries += u64::from(node.problem.take().is_some());
            node.reported = None;
            self.unreported.remove(name);
        } else if node.problem != problem || node.is_event_older_than(notices.period()) {
            node.problem = problem;
            node.reported = None;
            self.unreported.insert(name.clone());
        }
        if is_gone {
            self.drifted.remove(name);
        }
    }

    async fn report(&mut self, name: &NodeName) {
        if !self.unreported.contains(name) || self.paused_until > Instant::now() {
            return;
        }
        self.share_the_cpu().await;
        let Some(drifted) = self.drifted.get_mut(name) else {
            return;
        };
        let notice = self.context.inventory.read(|view| {
            let node = view.node(name)?;
            let verdict = view.audit(node);
            self.context.notices.draft(
                &verdict,
                EventTarget::node(Some(node)),
                format!("stored: {verdict}"),
            )
        });
        let Some(mut notice) = notice else { return };
        notice.dedup_epoch ^= drifted.recoveries.rotate_right(16);
        match self.context.notices.post(Channel::Drift, notice) {
            Ok(()) => {
                self.unreported.remove(name);
                drifted.reported = Some(Instant::now());
            }
            Err(Spent::ForAll) => self.paused_until = Instant::now() + PAUSE,
            Err(Spent::ForThisNode) => {}
        }
    }

    async fn share_the_cpu(&mut self) {
        if self.last_yield.elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            self.last_yield = Instant::now();
        }
    }
}

impl DriftedNode {
    fn is_event_older_than(&self, period: Duration) -> bool {
        self.reported.is_some_and(|time| time.elapsed() >= period)
    }
}
