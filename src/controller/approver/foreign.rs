//! Reports kubelet CSRs that somebody else approved, and that nodevet would have refused.

use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::mpsc;
use tracing::debug;

use crate::{
    controller::telemetry::{Channel, EventTarget, Metrics, Notice, Notices},
    k8s::{
        client::{ApiError, ApiSource, Connection, Object},
        csr::{Csr, CsrObject, csr_source},
        inventory::{Health, Inventory, LiveReader, objects::NodeObject},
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
    pub connection: Connection,
    pub inventory: Arc<Inventory>,
    pub live: Arc<LiveReader>,
    pub notices: Arc<Notices>,
    pub metrics: Arc<Metrics>,
}

/// The way into [`ForeignApprovals`].
pub struct ForeignQueue {
    sender: mpsc::Sender<Seen>,
    inventory: Arc<Inventory>,
}

struct Seen {
    csr: String,
    /// Whether its node was Ready at the moment of the approval. `None` if that moment was missed.
    was_ready: Option<bool>,
}

impl ForeignQueue {
    /// Takes a CSR that was not approved before. `was_pending` is whether the watch saw it wait.
    pub fn offer(&self, object: &CsrObject, was_pending: bool) {
        let Some(time) = object.foreign_approval_time() else {
            return;
        };
        if self.inventory.now().duration_since(time) > MAX_AGE {
            return;
        }
        let was_ready = match object.identity() {
            Some(identity) if was_pending => Some(self.inventory.read(|view| {
                view.node(identity.node.as_str())
                    .is_some_and(|node| node.is_ready)
            })),
            _ => None,
        };
        // That is an ordinary join.
        if was_ready != Some(false) {
            _ = self.sender.try_send(Seen {
                csr: object.meta().name.clone(),
                was_ready,
            });
        }
    }
}

impl ForeignApprovals {
    pub fn start(self) -> ForeignQueue {
        let (sender, mut queue) = mpsc::channel::<Seen>(QUEUE_LENGTH);
        let inventory = self.inventory.clone();
        self.connection
            .clone()
            .spawn("the review of other approvers", async move {
                let mut health = self.inventory.health();
                while let Some(seen) = queue.recv().await {
                    _ = health.wait_for(Health::is_current).await;
                    if let Err(error) = Box::pin(self.review(&seen)).await {
                        debug!(
                            "cannot review the approval of CSR {}: {error}",
                            text::excerpt(&seen.csr)
                        );
                    }
                }
            });
        ForeignQueue { sender, inventory }
    }

    async fn review(&self, seen: &Seen) -> Result<(), ApiError> {
        let object = csr_source(&self.connection)
            .get::<CsrObject>("v1", &seen.csr)
            .await?;
        let Some(approval) = object.and_then(CsrObject::foreign_approval) else {
            return Ok(());
        };
        let csr = &approval.csr;
        let was_running = csr.gate == Gate::Client && self.was_running(csr, seen).await?;
        let Some(cached) = self
            .inventory
            .read(|view| approval.objection(view, was_running))
        else {
            return Ok(());
        };
        // The other approver may have seen a Node or a Machine that the cache has yet to see.
        let fresh = self.live.reread(&cached, true).await?;
        let Some(verdict) = self
            .inventory
            .read_with(&fresh, |view| approval.objection(view, was_running))
        else {
            return Ok(());
        };
        let Some(reason) = verdict.reason() else {
            return Ok(());
        };

        self.metrics
            .count_foreign_approval(approval.breaks_a_guarantee(&verdict));
        let notice = Notice {
            node: verdict.node.clone(),
            target: EventTarget::Csr {
                name: csr.meta.name.clone(),
                uid: csr.meta.uid.clone(),
            },
            is_log_only: false,
            reason,
            message: approval.describe(&verdict),
            dedup_epoch: 0,
        };
        self.notices.post(Channel::OtherApprovers, notice);
        Ok(())
    }

    /// The kubelet that got this certificate soon makes its Node Ready too, so only a Node that was Ready before counts.
    async fn was_running(&self, csr: &Csr, seen: &Seen) -> Result<bool, ApiError> {
        if seen.was_ready.is_none() {
            let nodes = ApiSource::v1(&self.connection, "", "nodes");
            let node = nodes.get::<NodeObject>("v1", csr.node.as_str()).await?;
            if !node.is_some_and(|node| node.was_ready_before(csr.meta.creation_timestamp)) {
                return Ok(false);
            }
        }
        match node_lease::is_running(&self.connection, &csr.node).await {
            Err(error) if error.code() == Some(403) => Ok(true),
            other => other,
        }
    }
}
