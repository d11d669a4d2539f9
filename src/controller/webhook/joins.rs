//! Reviews a bootstrap token's client CSR, which kube-controller-manager would approve for any node name.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    error::WebhookError,
    reply::Reply,
    request::{Join, Review},
};
use crate::{
    controller::{
        context::ClusterContext,
        telemetry::{Channel, EventTarget, Outcome},
    },
    k8s::node_lease,
    limits::{Budget, Rate},
    policy::{Gate, NodeName, Verdict, config::Guard},
    text,
};

/// The `gate` label of its metrics.
const GATE: &str = "join";
/// Far below the webhook's timeout.
const READ_TIMEOUT: Duration = Duration::from_millis(1500);
const READS_PER_NODE: Rate = Rate {
    burst: 20,
    refill: Duration::from_millis(500),
};
const READS: Rate = Rate {
    burst: 500,
    refill: Duration::from_millis(10),
};

pub struct JoinGuard {
    context: Arc<ClusterContext>,
    reads: Budget,
}

impl JoinGuard {
    pub fn new(context: Arc<ClusterContext>) -> Self {
        Self {
            context,
            reads: Budget::new(READS_PER_NODE, READS),
        }
    }

    pub async fn review(&self, review: &Review, join: &Join) -> Result<Reply, WebhookError> {
        let config = self.context.inventory.config();
        if !review.user.is_bootstrap_token() || config.node_client_cert.guard == Guard::Disabled {
            return Ok(Reply::allow(&[]));
        }

        let Some(verdict) = self.decide(join).await else {
            self.context.metrics.decided(GATE, Outcome::Error, None);
            return Err(WebhookError::NotSynced);
        };
        let outcome = if verdict.is_clean() {
            Outcome::Allowed
        } else if verdict
            .violations
            .iter()
            .all(|violation| config.only_warns(violation.reason))
        {
            Outcome::Warned
        } else {
            Outcome::Denied
        };
        if !review.is_dry_run {
            self.report(review, &verdict, outcome);
        }
        Ok(match outcome {
            Outcome::Denied => Reply::deny(&verdict.to_string()),
            Outcome::Warned => Reply::allow(&[verdict.to_string()]),
            _ => Reply::allow(&[]),
        })
    }

    /// `None` if the answer needs records that cannot be read.
    async fn decide(&self, join: &Join) -> Option<Verdict> {
        // The signer might read another name out of a request that nodevet cannot read.
        if let Some(problem) = &join.problem {
            return Some(Verdict::bad_request(
                Gate::Client,
                join.node.clone(),
                problem.clone(),
            ));
        }
        let is_running = self.is_running(&join.node).await;
        let cache = self.context.inventory.health().borrow().cache_state();
        self.context
            .inventory
            .read(|view| view.review_join(&join.node, is_running, cache))
    }

    /// Where the Lease cannot be read, a Ready Node counts as running, so that a flood does not open the way.
    async fn is_running(&self, node: &NodeName) -> bool {
        if self.reads.spend(node)
            && let Ok(Ok(is_running)) = timeout(
                READ_TIMEOUT,
                node_lease::is_running(&self.context.connection, node),
            )
            .await
        {
            return is_running;
        }
        self.context.is_ready(node)
    }

    fn report(&self, review: &Review, verdict: &Verdict, outcome: Outcome) {
        let ClusterContext {
            inventory,
            notices,
            metrics,
            ..
        } = &*self.context;
        metrics.decided(GATE, outcome, verdict.reason());
        let result = match outcome {
            Outcome::Denied => "refused",
            Outcome::Warned => "let through",
            _ => return,
        };
        // The user's name holds the token's ID, which is public, and never its secret.
        let user = text::excerpt(&review.user.username);
        let message = format!("join {result}: {user} asks for the identity of {verdict}");
        let target = inventory.read(|view| EventTarget::node(view.node(&verdict.node)));
        if let Some(notice) = notices.draft(verdict, target, message) {
            _ = notices.post(Channel::Joins, notice);
        }
    }
}
