//! The approver's loop. Deciding takes a few lookups and happens here. All that waits on a network runs beside it.

use std::{panic::resume_unwind, sync::Arc, time::Duration};

use governor::DefaultDirectRateLimiter;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};
use tracing::{debug, info, warn};

use super::{
    approval::{self, ApproveError},
    backlog::Backlog,
    evidence::{CsrBody, Fetch, FetchError, Fetched, Fetcher},
    identities::Identities,
    kubelet::KubeletTarget,
    queue::Queue,
};
use crate::{
    controller::{
        context::ClusterContext,
        telemetry::{Channel, EventTarget, Outcome, fingerprint},
    },
    k8s::csr::{Csr, csr_source},
    limits::Rate,
    policy::{Gate, Need, Reason, Verdict, config::ApproverMode},
    text,
};

/// A failed approval keeps its slot this long, which slows the whole approver while the API server is in trouble.
const FAILURE_PAUSE: Duration = Duration::from_millis(250);
/// How often a client CSR is retried until the saved identities have been read.
const IDENTITY_POLL: Duration = Duration::from_millis(100);
const WARNINGS: Rate = Rate {
    burst: 5,
    refill: Duration::from_secs(30),
};
/// Stands for "would approve" among the hashes of results.
const WOULD_APPROVE: u64 = 0;

struct Reconciler {
    context: Arc<ClusterContext>,
    backlog: Arc<Backlog>,
    fetcher: Arc<Fetcher>,
    queue: Queue,
    attempts: JoinSet<Attempt>,
    fetches: JoinSet<(Arc<Csr>, Result<Fetched, FetchError>)>,
    warnings: DefaultDirectRateLimiter,
}

/// An approval that has ended.
struct Attempt {
    csr: Arc<Csr>,
    mode: ApproverMode,
    result: Result<Verdict, ApproveError>,
}

/// What the policy said on one turn.
struct Turn {
    body: CsrBody,
    verdict: Verdict,
    needs: Option<Need>,
    /// Whom to ask for [`Need::Certificate`].
    kubelet: Option<KubeletTarget>,
}

/// Starts the approver's tasks on the cluster's connection. At most `concurrency` approvals are under way at once.
pub fn start(
    context: &Arc<ClusterContext>,
    is_leader: watch::Receiver<bool>,
    concurrency: usize,
) -> Arc<Backlog> {
    let connection = &context.connection;
    let backlog = Arc::new(Backlog::new(
        context,
        Identities::start(context, is_leader.clone()),
    ));
    let (sender, arrivals) = mpsc::unbounded_channel();
    let watched = backlog.clone();
    let watch = csr_source(connection).watch(move |update| {
        if let Some(name) = watched.apply(update) {
            _ = sender.send(name);
        }
    });
    connection.spawn("the watch of CSRs", watch);
    let reconciler = Reconciler {
        context: context.clone(),
        backlog: backlog.clone(),
        fetcher: Arc::new(Fetcher::new(connection)),
        queue: Queue::default(),
        attempts: JoinSet::new(),
        fetches: JoinSet::new(),
        warnings: WARNINGS.limiter(),
    };
    connection.spawn(
        "the approver",
        reconciler.run(arrivals, is_leader, concurrency),
    );
    backlog
}

/// A task that has panicked would leave its CSR stuck for ever, so the loop ends with it.
async fn next_ended<T: 'static>(tasks: &mut JoinSet<T>) -> Option<T> {
    match tasks.join_next().await? {
        Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
        result => result.ok(),
    }
}

/// The key of the identity that a CSR holds while its approval is under way. No CSR's name has a slash.
fn reservation(csr_name: &str) -> String {
    format!("approving/{csr_name}")
}

impl Reconciler {
    /// Works through the CSRs that `arrivals` names, while it leads and the inventory is current.
    async fn run(
        mut self,
        mut arrivals: mpsc::UnboundedReceiver<Arc<str>>,
        mut is_leader: watch::Receiver<bool>,
        concurrency: usize,
    ) {
        let changes = self.context.inventory.subscribe();
        let mut health = self.context.inventory.health();
        loop {
            let mode = self.context.inventory.config().approver;
            // A dry run writes nothing, so it needs no Lease.
            let is_on = mode == ApproverMode::DryRun
                || mode == ApproverMode::Active && *is_leader.borrow_and_update();
            let may_work = is_on
                && self.attempts.len() < concurrency
                && health.borrow_and_update().is_current()
                && self.queue.has_turns();
            tokio::select! {
                Some(name) = arrivals.recv() => self.arrived(&name),
                changes = changes.next() => self.queue.wake_affected(&changes),
                Some(attempt) = next_ended(&mut self.attempts) => self.attempted(attempt),
                Some((csr, result)) = next_ended(&mut self.fetches) => self.fetched(&csr, result),
                () = self.queue.run_timers() => {}
                Ok(()) = is_leader.changed() => {}
                Ok(()) = health.changed() => {}
                () = tokio::task::yield_now(), if may_work => self.take_turn(mode),
            }
        }
    }

    fn arrived(&mut self, name: &Arc<str>) {
        // If the approval has landed, the backlog has recorded its identity by now.
        self.context
            .inventory
            .set_identity(&reservation(name), None);
        self.queue.replace(name, self.backlog.get(name));
    }

    fn take_turn(&mut self, mode: ApproverMode) {
        let Some(csr) = self.queue.next_turn() else {
            return;
        };
        if !csr.is_covered(&self.context.inventory.config()) {
            return;
        }
        let knows_identities = self.backlog.is_current()
            && (mode == ApproverMode::DryRun || self.backlog.identities.is_loaded());
        if csr.gate == Gate::Client && !knows_identities {
            self.queue.wake_within(&csr.meta.name, IDENTITY_POLL);
            return;
        }

        let Some(turn) = self.decide(&csr) else {
            return self.fetch(csr, Fetch::WholeCsr);
        };
        if !turn.verdict.is_clean() {
            self.leave_pending(csr, turn, mode);
        } else if !turn.body.csr.is_whole() {
            self.fetch(csr, Fetch::WholeCsr);
        } else if let Some(Need::Dns(names)) = turn.needs {
            self.fetch(csr, Fetch::Dns(names));
        } else {
            self.approve(csr, turn, mode);
        }
    }

    /// Asks the policy. `None` if the CSR is a large one that has to be read first.
    fn decide(&mut self, csr: &Arc<Csr>) -> Option<Turn> {
        let mut cache = self.queue.item(csr)?.evidence.as_deref_mut();
        let (evidence, body) = cache
            .as_mut()
            .map(|cache| cache.for_turn())
            .unwrap_or_default();
        let body = if csr.is_whole() {
            CsrBody {
                csr: csr.clone(),
                permit: None,
            }
        } else {
            body?
        };

        let inventory = &self.context.inventory;
        let (turn, dependencies, deadline) = inventory.read(|view| {
            let (verdict, needs) = body.csr.decide(view, &evidence);
            let mut sample = None;
            if !csr.is_whole() {
                // What a large CSR rests on is as large. The sample's dependencies are enough to wake it.
                view.take_dependencies();
                sample
                    .insert(Arc::new(body.csr.sample(&verdict)))
                    .verdict(view);
            }
            if let Some(cache) = cache {
                cache.end_turn(sample);
            }
            let kubelet = if needs == Some(Need::Certificate) {
                KubeletTarget::of(view, &verdict.node)
            } else {
                None
            };
            let turn = Turn {
                body,
                verdict,
                needs,
                kubelet,
            };
            (turn, view.take_dependencies(), view.take_deadline())
        });

        self.queue.set_dependencies(&csr.meta.name, dependencies);

        if let Some(deadline) = deadline {
            let delay = deadline
                .duration_since(inventory.now())
                .try_into()
                .unwrap_or_default();
            // The timer's range is limited, and the Event's refresh comes sooner anyway.
            self.queue
                .wake_within(&csr.meta.name, self.context.notices.period().min(delay));
        }
        Some(turn)
    }

    fn fetch(&mut self, csr: Arc<Csr>, fetch: Fetch) {
        let Some(item) = self.queue.item(&csr) else {
            return;
        };
        if item.evidence.get_or_insert_default().begin_fetch() {
            let fetcher = self.fetcher.clone();
            self.fetches.spawn(async move {
                let result = fetcher.fetch(&csr, fetch).await;
                (csr, result)
            });
        }
    }

    fn fetched(&mut self, csr: &Arc<Csr>, result: Result<Fetched, FetchError>) {
        let Some(cache) = self.queue.item(csr).and_then(|item| item.evidence.as_mut()) else {
            return;
        };
        let Err(error) = cache.end_fetch(result) else {
            return self.queue.wake(&csr.meta.name);
        };
        let delay = cache.retries.delay();
        self.queue.wake_within(&csr.meta.name, delay);
        if !matches!(error, FetchError::PutOff) {
            self.report_error(csr, &error);
        }
    }

    /// If the renewal rule may still apply, it first fetches the kubelet's certificate.
    fn leave_pending(&mut self, csr: Arc<Csr>, turn: Turn, mode: ApproverMode) {
        let Some(item) = self.queue.item(&csr) else {
            return;
        };
        let mut retry = None;
        if let Some(kubelet) = turn.kubelet {
            retry = item.evidence.get_or_insert_default().wait_for(&kubelet);
            if retry == Some(Duration::ZERO) {
                return self.fetch(csr, Fetch::Certificate(kubelet));
            }
        } else if turn.verdict.reason() == Some(Reason::NotInDNS) {
            retry = Some(item.evidence.get_or_insert_default().retries.delay());
        }
        if let Some(delay) = retry {
            self.queue.wake_within(&csr.meta.name, delay);
        }
        self.report_pending(&csr, &turn.verdict, mode);
    }

    fn approve(&mut self, csr: Arc<Csr>, turn: Turn, mode: ApproverMode) {
        let Some(due) = self.queue.begin_approval(&csr) else {
            return;
        };
        // Reserved at once, or two names that are decided together could both get the Machine.
        if mode == ApproverMode::Active {
            let key = reservation(&csr.meta.name);
            self.context
                .inventory
                .set_identity(&key, turn.body.csr.identity(&key, &turn.verdict));
        }
        let context = self.context.clone();
        self.attempts.spawn(async move {
            let result =
                approval::approve(&context, &turn.body.csr, turn.verdict, turn.needs, mode).await;
            drop(turn.body.permit);
            match result {
                Ok(_) if mode == ApproverMode::Active => {
                    context
                        .metrics
                        .decided(csr.gate.into(), Outcome::Approved, None);
                    context
                        .metrics
                        .approval_duration
                        .observe(due.elapsed().as_secs_f64());
                }
                Err(ApproveError::Api(_)) => tokio::time::sleep(FAILURE_PAUSE).await,
                _ => {}
            }
            Attempt { csr, mode, result }
        });
    }

    fn attempted(&mut self, Attempt { csr, mode, result }: Attempt) {
        if result.is_ok() && mode == ApproverMode::Active {
            return;
        }
        self.queue.cancel_approval(&csr);
        let Some(item) = self.queue.item(&csr) else {
            return;
        };
        let name = &csr.meta.name;
        let delay = item.approval_retries.delay();
        match result {
            Ok(verdict) => {
                item.reported.posted = None;
                if item.reported.counted.replace(WOULD_APPROVE) != Some(WOULD_APPROVE) {
                    info!(node = %csr.node, "would approve {} CSR {} for {verdict}", csr.gate, text::excerpt(name));
                    self.context
                        .metrics
                        .decided(csr.gate.into(), Outcome::WouldApprove, None);
                }
                return;
            }
            Err(ApproveError::Refused(verdict)) => {
                self.context
                    .inventory
                    .set_identity(&reservation(name), None);
                self.report_pending(&csr, &verdict, mode);
            }
            // After these two the identity stays reserved: the write may have landed, and the watch will tell.
            Err(ApproveError::Changed) => {
                debug!("CSR {} or its Machine has changed", text::excerpt(name))
            }
            Err(ApproveError::Api(error)) => self.report_error(&csr, &error),
        }
        self.queue.wake_within(name, delay);
    }

    fn report_error(&self, csr: &Csr, error: &dyn std::error::Error) {
        self.context
            .metrics
            .decided(csr.gate.into(), Outcome::Error, None);
        if self.warnings.check().is_ok() {
            warn!(node = %csr.node, "cannot approve CSR {}, and will try again: {error}", text::excerpt(&csr.meta.name));
        }
    }

    /// Counts each new verdict, and says why the CSR waits: at once, and again before that Event expires.
    fn report_pending(&mut self, csr: &Arc<Csr>, verdict: &Verdict, mode: ApproverMode) {
        let notices = &self.context.notices;
        let notice = notices.draft(verdict, EventTarget::csr(csr), verdict.to_string());
        let (Some(item), Some(mut notice)) = (self.queue.item(csr), notice) else {
            return;
        };
        notice.is_log_only = mode == ApproverMode::DryRun;
        let result = fingerprint(&(&notice.message, notice.reason, notice.is_log_only));
        if item.reported.counted.replace(result) != Some(result) {
            self.context
                .metrics
                .decided(csr.gate.into(), Outcome::Pending, verdict.reason());
        }

        let posted = Some(fingerprint(&notice));
        let mut delay = notices.period();
        if item.reported.posted == posted || notices.post(Channel::Approver, notice).is_ok() {
            item.reported.posted = posted;
        } else {
            delay = delay.min(item.event_retries.delay());
        }
        self.queue.wake_within(&csr.meta.name, delay);
    }
}
