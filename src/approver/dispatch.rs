//! The approver's loop. Judging is a few lookups and happens here; all that waits on a network runs beside it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use governor::DefaultDirectRateLimiter;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};
use tracing::{debug, info, warn};

use super::{
    Approvals, Backlog, Csr, Kubelets,
    approval::Setback,
    renewal::{NoEvidence, Target},
    waiting::{Evidence, Name, Queue},
};
use crate::{
    inventory::Inventory,
    limits::Rate,
    policy::{Served, Verdict, config::ApproverMode},
    telemetry::{Channel, Metrics, Notice, Notices, Subject, metrics::Outcome},
    text,
};

/// A failed approval keeps its slot this long, which slows the whole approver while the API server is in trouble.
const SLOT_HOLD: Duration = Duration::from_millis(250);
/// How long what a kubelet served counts as evidence.
const EVIDENCE_LIFE: Duration = Duration::from_secs(60);
const COMPLAINTS: Rate = Rate { burst: 5, refill: Duration::from_secs(30) };

/// What the approver works with.
pub struct Approver {
    /// What it judges by.
    pub inventory: Arc<Inventory>,
    /// What it judges.
    pub backlog: Arc<Backlog>,
    /// How it approves.
    pub approvals: Arc<Approvals>,
    /// Whom it asks for the renewal rule.
    pub kubelets: Arc<Kubelets>,
    /// How it says why a CSR waits.
    pub notices: Arc<Notices>,
    /// What it counts in.
    pub metrics: Arc<Metrics>,
    /// The most approvals under way at once.
    pub concurrency: usize,
}

struct Attempt {
    csr: Arc<Csr>,
    verdict: Verdict,
    mode: ApproverMode,
    due: Instant,
    result: Result<(), Setback>,
}

struct Dispatcher {
    parts: Approver,
    queue: Queue,
    attempts: JoinSet<Attempt>,
    dials: JoinSet<(Arc<Csr>, Target, Result<Served, NoEvidence>)>,
    complaints: DefaultDirectRateLimiter,
}

impl Approver {
    /// Works through the CSRs that `arrivals` names, while it leads and the inventory is current.
    pub async fn run(self, mut arrivals: mpsc::UnboundedReceiver<Name>, mut is_leader: watch::Receiver<bool>) {
        let (subscription, mut health) = (self.inventory.subscribe(), self.inventory.health());
        let (queue, attempts, dials) = Default::default();
        let mut this = Dispatcher { parts: self, queue, attempts, dials, complaints: COMPLAINTS.limiter() };
        loop {
            let mode = this.parts.inventory.config().approver;
            // A dry run writes nothing, so it needs no Lease.
            let is_on = mode == ApproverMode::DryRun || mode == ApproverMode::Active && *is_leader.borrow_and_update();
            let has_slot = this.attempts.len() < this.parts.concurrency;
            let may_judge = is_on && has_slot && health.borrow_and_update().is_current() && this.queue.has_turns();
            tokio::select! {
                Some(name) = arrivals.recv() => this.queue.replace(&name, this.parts.backlog.get(&name)),
                changes = subscription.next() => this.queue.wake_affected(&changes),
                Some(Ok(attempt)) = this.attempts.join_next() => this.attempted(attempt),
                Some(Ok((csr, target, answer))) = this.dials.join_next() => this.dialled(&csr, target, answer),
                () = this.queue.run_timers() => {}
                Ok(()) = is_leader.changed() => {}
                Ok(()) = health.changed() => {}
                () = tokio::task::coop::consume_budget(), if may_judge => {
                    this.queue.next_turn().and_then(|csr| this.judge(csr, mode));
                }
            }
        }
    }
}

impl Dispatcher {
    fn judge(&mut self, csr: Arc<Csr>, mode: ApproverMode) -> Option<()> {
        let waiting = self.queue.entry(&csr)?;
        let served = match &waiting.asked {
            Some((_, Evidence::Found(served, at))) if at.elapsed() < EVIDENCE_LIFE => Some(served),
            _ => None,
        };
        let (verdict, target, topics) = self.parts.inventory.read(|view| {
            csr.is_covered(view.config).then(|| {
                let verdict = match (csr.judge(view), served, &csr.sans) {
                    (verdict, Some(served), Ok(sans)) if verdict.is_renewable() => {
                        view.renewal(&csr.node, sans, served)
                    }
                    (verdict, ..) => verdict,
                };
                let target = verdict.is_renewable().then(|| Target::of(view, &csr.node)).flatten();
                (verdict, target, view.take_topics())
            })
        })?;
        self.queue.depends(&csr.meta.name, topics);
        if verdict.is_clean() {
            self.approve(csr, verdict, mode)
        } else if target.is_some_and(|target| self.awaits_kubelet(&csr, target) == Some(true)) {
            None
        } else {
            self.hold(&csr, &verdict, mode)
        }
    }

    fn approve(&mut self, csr: Arc<Csr>, verdict: Verdict, mode: ApproverMode) -> Option<()> {
        let waiting = self.queue.entry(&csr)?;
        waiting.is_taken = true;
        let (due, approvals) = (waiting.due, self.parts.approvals.clone());
        self.attempts.spawn(async move {
            let result = approvals.approve(&csr, &verdict, mode == ApproverMode::DryRun).await;
            if matches!(&result, Err(Setback::Failed(error)) if !matches!(error.code(), Some(404 | 409))) {
                tokio::time::sleep(SLOT_HOLD).await;
            }
            Attempt { csr, verdict, mode, due, result }
        });
        Some(())
    }

    fn attempted(&mut self, Attempt { csr, verdict, mode, due, result }: Attempt) {
        let (name, metrics) = (text::excerpt(&csr.meta.name), &self.parts.metrics);
        if result.is_ok() && mode == ApproverMode::Active {
            info!(node = %csr.node, "approved {} CSR {name} for {verdict}", csr.gate);
            metrics.decided(csr.gate.into(), Outcome::Approved, None);
            metrics.approval_duration.observe(due.elapsed().as_secs_f64());
            return;
        }
        let Some(waiting) = self.queue.entry(&csr) else { return };
        waiting.is_taken = false;
        let delay = waiting.retries.delay();
        match result {
            Ok(()) => {
                if waiting.last_verdict.replace((0, true)) != Some((0, true)) {
                    info!(node = %csr.node, "would approve {} CSR {name} for {verdict}", csr.gate);
                    metrics.decided(csr.gate.into(), Outcome::WouldApprove, None);
                }
                if self.parts.inventory.config().approver != mode {
                    self.queue.wake(&csr.meta.name);
                }
                return;
            }
            Err(Setback::Refuted(verdict)) => _ = self.hold(&csr, &verdict, mode),
            Err(Setback::Failed(error)) if matches!(error.code(), Some(404 | 409)) => {
                debug!("CSR {name} has changed: {error}")
            }
            Err(Setback::Failed(error)) => {
                metrics.decided(csr.gate.into(), Outcome::Error, None);
                if self.complaints.check().is_ok() {
                    warn!(node = %csr.node, "cannot approve CSR {name}, and will try again: {error}");
                }
            }
        }
        self.queue.wake_after(&csr.meta.name, delay);
    }

    /// Asks the kubelet unless it has been asked. Returns whether a first answer is still to come.
    fn awaits_kubelet(&mut self, csr: &Arc<Csr>, target: Target) -> Option<bool> {
        let waiting = self.queue.entry(csr)?;
        match waiting.asked.as_ref().filter(|(asked, _)| *asked == target).map(|(_, evidence)| evidence) {
            Some(Evidence::Awaited) => return Some(true),
            Some(Evidence::Found(_, at)) if at.elapsed() < EVIDENCE_LIFE => return Some(false),
            Some(Evidence::Missing(again)) if again.is_none_or(|again| Instant::now() < again) => return Some(false),
            _ => waiting.asked = Some((target.clone(), Evidence::Awaited)),
        }
        let (csr, kubelets) = (csr.clone(), self.parts.kubelets.clone());
        self.dials.spawn(async move {
            let answer = kubelets.ask(&target).await;
            (csr, target, answer)
        });
        Some(true)
    }

    fn dialled(&mut self, csr: &Arc<Csr>, target: Target, answer: Result<Served, NoEvidence>) {
        let Some(waiting) = self.queue.entry(csr) else { return };
        let Some((_, evidence)) = waiting.asked.as_mut().filter(|(asked, _)| *asked == target) else { return };
        let answer = answer.inspect_err(|lack| debug!("no renewal for {}: {lack}", csr.node));
        let delay = matches!(answer, Err(NoEvidence::Unreachable | NoEvidence::HostSubnet(_)))
            .then(|| waiting.slow_retries.delay());
        *evidence = match answer {
            Ok(served) => Evidence::Found(served, Instant::now()),
            Err(_) => Evidence::Missing(delay.map(|delay| Instant::now() + delay)),
        };
        self.queue.wake(&csr.meta.name);
        delay.inspect(|delay| self.queue.wake_after(&csr.meta.name, *delay));
    }

    /// Counts and tells why a CSR waits, once for each new verdict.
    fn hold(&mut self, csr: &Arc<Csr>, verdict: &Verdict, mode: ApproverMode) -> Option<()> {
        let (waiting, reason) = (self.queue.entry(csr)?, verdict.reason()?);
        let subject = Subject::Csr { name: csr.meta.name.clone(), uid: csr.meta.uid.clone() };
        let is_quiet = mode == ApproverMode::DryRun;
        let notice =
            Notice { node: csr.node.clone(), subject, is_quiet, reason, message: verdict.to_string(), occasion: 0 };
        let fingerprint = notice.fingerprint();
        match waiting.last_verdict {
            Some((last, true)) if last == fingerprint => return None,
            Some((last, false)) if last == fingerprint => {}
            _ => self.parts.metrics.decided(csr.gate.into(), Outcome::Pending, Some(reason.into())),
        }
        let is_told = self.parts.notices.post(Channel::Approver, notice);
        waiting.last_verdict = Some((fingerprint, is_told));
        let delay = (!is_told).then(|| waiting.slow_retries.delay())?;
        self.queue.wake_after(&csr.meta.name, delay);
        Some(())
    }
}
