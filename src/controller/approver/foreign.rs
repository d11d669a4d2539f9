//! Reports kubelet CSRs that somebody else approved, and that nodevet would have refused.

use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::mpsc;
use tracing::debug;

use crate::{
    controller::{
        context::ClusterContext,
        telemetry::{Channel, EventTarget},
    },
    k8s::{
        client::{ApiError, ApiSource, Connection, Object},
        csr::{Csr, CsrObject, csr_source},
        inventory::{Health, objects::NodeObject},
        node_lease,
    },
    policy::Gate,
    text,
};

/// An older approval would be held against addresses that the node may have changed since.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(10);
/// Only names are queued, because a CSR can be large.
const QUEUE_LENGTH: usize = 10_000;

pub struct ForeignApprovals {
    context: Arc<ClusterContext>,
    sender: mpsc::Sender<Seen>,
}

struct Seen {
    csr: String,
    /// Whether its node was Ready at the moment of the approval. `None` if that moment was missed.
    was_ready: Option<bool>,
}

impl ForeignApprovals {
    pub fn start(context: &Arc<ClusterContext>) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
        context.connection.spawn(
            "the review of other approvers",
            review_all(context.clone(), queue),
        );
        Self {
            context: context.clone(),
            sender,
        }
    }

    /// Takes a CSR that was not approved before. `was_pending` is whether the watch saw it wait.
    pub fn offer(&self, object: &CsrObject, was_pending: bool) {
        let inventory = &self.context.inventory;
        let time = object.foreign_approval_time();
        if time.is_none_or(|time| inventory.now().duration_since(time) > MAX_AGE) {
            return;
        }
        let was_ready = match object.identity() {
            Some(identity) if was_pending => Some(self.context.is_ready(&identity.node)),
            _ => None,
        };
        // That is an ordinary join.
        if was_ready != Some(false) {
            let csr = object.meta().name.clone();
            _ = self.sender.try_send(Seen { csr, was_ready });
        }
    }
}

async fn review_all(context: Arc<ClusterContext>, mut queue: mpsc::Receiver<Seen>) {
    let mut health = context.inventory.health();
    while let Some(seen) = queue.recv().await {
        _ = health.wait_for(Health::is_current).await;
        if let Err(error) = Box::pin(review(&context, &seen)).await {
            debug!(
                "cannot review the approval of CSR {}: {error}",
                text::excerpt(&seen.csr)
            );
        }
    }
}

async fn review(context: &ClusterContext, seen: &Seen) -> Result<(), ApiError> {
    let ClusterContext {
        connection,
        inventory,
        live,
        notices,
        metrics,
        ..
    } = context;
    let object = csr_source(connection).get("v1", &seen.csr).await?;
    let Some(approval) = object.and_then(CsrObject::foreign_approval) else {
        return Ok(());
    };
    let csr = &approval.csr;
    let was_running = csr.gate == Gate::Client && was_running(connection, csr, seen).await?;
    let Some(cached) = inventory.read(|view| approval.objection(view, was_running)) else {
        return Ok(());
    };
    // The other approver may have seen a Node or a Machine that the cache has yet to see.
    let fresh = live.reread(&cached, true).await?;
    if let Some(verdict) = inventory.read_with(&fresh, |view| approval.objection(view, was_running))
        && let Some(mut notice) =
            notices.draft(&verdict, EventTarget::csr(csr), approval.describe(&verdict))
    {
        metrics.count_foreign_approval(approval.breaks_a_guarantee(&verdict));
        // An approval happens once, however late a replica sees it.
        notice.dedup_epoch = 0;
        _ = notices.post(Channel::OtherApprovers, notice);
    }
    Ok(())
}

/// The kubelet that got this certificate soon makes its Node Ready too, so only a Node that was Ready before counts.
async fn was_running(connection: &Connection, csr: &Csr, seen: &Seen) -> Result<bool, ApiError> {
    if seen.was_ready.is_none() {
        let nodes = ApiSource::v1(connection, "", "nodes");
        let node = nodes.get::<NodeObject>("v1", &csr.node).await?;
        if !node.is_some_and(|node| node.was_ready_before(csr.meta.creation_timestamp)) {
            return Ok(false);
        }
    }
    match node_lease::is_running(connection, &csr.node).await {
        Err(error) if error.code() == Some(403) => Ok(true),
        other => other,
    }
}
