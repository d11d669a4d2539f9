//! Decides a write, with the safeguards that keep a good node from being locked out.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    Refusal, Route,
    body::Bodies,
    decision::{Decision, denial, keep, mutate, validate},
    reply::Reply,
    review::Request,
};
use crate::{
    inventory::{Health, Inventory, Live},
    limits::{Budget, Rate},
    policy::{Reason, Verdict, View, Violation, Write, config::Mode},
    telemetry::{Channel, Metrics, Notice, Notices, Subject, metrics::Outcome},
};

const REREADS_PER_NODE: Rate = Rate { burst: 5, refill: Duration::from_secs(2) };
const REREADS: Rate = Rate { burst: 100, refill: Duration::from_millis(50) };
/// A Machine that is not in the cache yet cannot be read by name, so its watch gets a moment.
const GRACE: Duration = Duration::from_millis(200);
/// A write that keeps coming is told again before its Event, which lives an hour, is gone.
const RETELL_SECONDS: u64 = 3000;

/// Everything that answering a review needs.
pub struct Webhook {
    inventory: Arc<Inventory>,
    health: watch::Receiver<Health>,
    live: Arc<Live>,
    notices: Arc<Notices>,
    rereads: Budget,
    pub(super) metrics: Arc<Metrics>,
    pub(super) bodies: Bodies,
}

impl Webhook {
    /// A gate that judges by `inventory`.
    pub fn new(inventory: Arc<Inventory>, live: Arc<Live>, notices: Arc<Notices>, metrics: Arc<Metrics>) -> Self {
        let (health, rereads) = (inventory.health(), Budget::new(REREADS_PER_NODE, REREADS));
        Self { inventory, health, live, notices, rereads, metrics, bodies: Bodies::default() }
    }

    pub(super) async fn decide(&self, route: Route, request: &Request) -> Result<Reply, Refusal> {
        let Some((stored, incoming)) = request.nodes() else { return Ok(Reply::allow()) };
        let write = Write { user: request.user(), stored: stored.as_ref(), incoming: &incoming };
        let decision = match route {
            _ if !self.health.borrow().has_synced() => Err(Refusal::NotSynced),
            Route::Validate => self.confirmed(write, |view| validate(view, write, request)).await,
            Route::Keep => self.confirmed(write, |view| keep(view, write, request)).await,
            Route::Mutate => self.confirmed(write, |view| mutate(view, write, request)).await,
        };
        if !request.is_dry_run() {
            self.report(route, write, request, decision.as_ref().ok());
        }
        match decision {
            // A heartbeat never depends on an answer that nodevet cannot give.
            Err(Refusal::Unconfirmed(_)) if !write.changes_addresses() => Ok(Reply::allow()),
            decision => Ok(decision?.reply),
        }
    }

    /// Denies or repairs only on facts that were read just now or, past the budget, are being followed.
    async fn confirmed(&self, write: Write<'_>, judge: impl Fn(&View<'_>) -> Decision) -> Result<Decision, Refusal> {
        let cached = self.inventory.read(&judge);
        let Some(verdict) = cached.interference() else { return self.trusted(cached, write) };
        let is_create = write.stored.is_none();
        let is_certain = !verdict.violations.iter().all(Violation::rests_on_inventory);
        // Every kubelet restart sends a CREATE, and needs its 409.
        let judge = |view: &View<'_>| match is_create && view.node(verdict.node.as_str()).is_some() {
            true => Decision::allow(),
            false => judge(view),
        };
        let is_worth_reading = is_create || verdict.violations.iter().any(Violation::rests_on_inventory);
        if !is_worth_reading || !self.rereads.spend(verdict.node.as_str()) {
            return self.trusted(self.inventory.read(judge), write);
        }
        if verdict.reason() == Some(Reason::NoMachine) {
            tokio::time::sleep(GRACE).await;
        }
        match self.live.reread(verdict, is_create).await {
            Ok(fresh) => self.trusted(self.inventory.read_with(&fresh, judge), write),
            Err(_) if is_certain => self.trusted(self.inventory.read(judge), write),
            Err(error) => Err(Refusal::Unconfirmed(error)),
        }
    }

    /// Withholds a decision that leans on records which are not being followed.
    fn trusted(&self, decision: Decision, write: Write<'_>) -> Result<Decision, Refusal> {
        let health = self.health.borrow();
        let is_sound = match (decision.interference(), &decision.verdict) {
            _ if health.is_current() || self.inventory.config().mode == Mode::Warn => true,
            (Some(verdict), _) if decision.outcome == Outcome::Denied => {
                !verdict.violations.iter().all(Violation::rests_on_inventory)
            }
            (Some(verdict), _) => !verdict.violations.iter().any(Violation::rests_on_inventory),
            (None, Some(verdict)) => health.knows_machines() || verdict.matched.step.is_some(),
            (None, None) => true,
        };
        match is_sound {
            true => Ok(decision),
            false if write.changes_addresses() => Err(Refusal::NotSynced),
            false => Ok(Decision::allow()),
        }
    }

    fn report(&self, route: Route, write: Write<'_>, request: &Request, decision: Option<&Decision>) {
        let outcome = decision.map_or(Outcome::Error, |decision| decision.outcome);
        let verdict = decision.and_then(|decision| decision.verdict.as_ref());
        self.metrics.decided(route.into(), outcome, verdict.and_then(Verdict::reason).map(Into::into));
        let Some((verdict, reason)) = verdict.zip(verdict.and_then(Verdict::reason)) else { return };
        if outcome == Outcome::Denied && request.news().is_some() {
            self.metrics.status_held_back.inc();
        }
        let message = match outcome {
            Outcome::Denied => format!("denied: {}", denial(verdict, request)),
            Outcome::Repaired => format!("repaired: {verdict}"),
            _ => format!("admitted: {verdict}"),
        };
        let notice = Notice {
            node: verdict.node.clone(),
            // On a CREATE the uid is new with each attempt.
            subject: Subject::Node { uid: write.stored.map(|node| node.uid.to_string()).unwrap_or_default() },
            is_quiet: false,
            reason,
            message,
            occasion: Timestamp::now().as_second().unsigned_abs() / RETELL_SECONDS,
        };
        self.notices.post(Channel::Webhook, notice);
    }
}
