//! Reviews a write to a Node: asks the policy, fetches what it needs, and reports the answer.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    error::WebhookError,
    reply::Reply,
    request::{NodeWrite, Review},
};
use crate::{
    controller::{
        context::ClusterContext,
        telemetry::{Channel, EventTarget, Outcome},
    },
    k8s::{
        client::{ApiError, Object},
        denial::{RefusedWrite, WriteAction, address_list},
        inventory::{
            Health,
            objects::{NodeAddress, NodeObject},
        },
    },
    limits::{Budget, Rate},
    policy::{
        Action, AddressDigest, Admission, Evidence, Need, NodeName, Overlay, Reason, Reread, Route,
        Verdict, Write,
    },
    text,
};

const READS_PER_NODE: Rate = Rate {
    burst: 5,
    refill: Duration::from_secs(2),
};
const READS: Rate = Rate {
    burst: 100,
    refill: Duration::from_millis(50),
};
/// A Machine that is not in the cache yet cannot be read by name, so its watch gets a moment.
const GRACE_PERIOD: Duration = Duration::from_millis(200);

pub struct NodeGate {
    context: Arc<ClusterContext>,
    health: watch::Receiver<Health>,
    reads: Budget,
}

impl NodeGate {
    pub fn new(context: Arc<ClusterContext>) -> Self {
        Self {
            health: context.inventory.health(),
            context,
            reads: Budget::new(READS_PER_NODE, READS),
        }
    }

    pub async fn review(
        &self,
        route: Route,
        review: &Review,
        objects: &NodeWrite,
    ) -> Result<Reply, WebhookError> {
        // The API server refuses a name that cannot be read.
        let Some(mut incoming) = objects.incoming.record() else {
            return Ok(Reply::allow(&[]));
        };
        let stored = objects.stored.as_ref().and_then(NodeObject::record);
        if stored.is_none() {
            incoming.created = Some(self.context.inventory.now());
        }
        let status_changes = match (&stored, &objects.stored) {
            (Some(node), Some(object)) if node.addresses != incoming.addresses => {
                objects.incoming.status_changes(object)
            }
            _ => Vec::new(),
        };
        let write = Write {
            route,
            user: &review.user.username,
            stored: stored.as_ref(),
            incoming: &incoming,
            changes_conditions: !status_changes.is_empty(),
        };

        let (admission, read_error) = self.decide(write).await;
        if !review.is_dry_run {
            self.report(write, objects, &admission, &status_changes);
        }
        Ok(match admission.action {
            Action::Allow | Action::Repair(_) => {
                Reply::allow(&admission.warnings()).with_patch(patch(objects, &admission))
            }
            Action::Deny => Reply::deny(&denial(&admission.verdict, &status_changes)),
            // As the API server words it. A kubelet goes by the reason.
            Action::Conflict => Reply::failure(
                409,
                "AlreadyExists",
                &format!("nodes \"{}\" already exists", incoming.name),
            ),
            Action::CannotDecide => {
                return Err(read_error.map_or(WebhookError::NotSynced, WebhookError::Unconfirmed));
            }
        })
    }

    /// Asks the policy until it needs nothing more. Also returns why a read failed, if one did.
    async fn decide(&self, write: Write<'_>) -> (Admission, Option<ApiError>) {
        let name = &write.incoming.name;
        let mut evidence = Evidence::default();
        let mut overlay = Overlay::default();
        let mut read_error = None;
        let mut has_budget = None;
        loop {
            evidence.cache = self.health.borrow().cache_state();
            let admission = self
                .context
                .inventory
                .read_with(&overlay, |view| view.review_write(write, &evidence));
            let Some(need) = &admission.needs else {
                return (admission, read_error);
            };
            let may_read = *has_budget.get_or_insert_with(|| self.reads.spend(name));
            if *need == Need::Existence {
                evidence.exists = Some(self.exists(name, may_read).await);
                continue;
            }
            evidence.reread = Some(Reread::Done);
            if !may_read {
                continue;
            }
            if admission.verdict.reason() == Some(Reason::NoMachine) {
                tokio::time::sleep(GRACE_PERIOD).await;
            }
            match self.context.live.reread(&admission.verdict, false).await {
                Ok(fresh) => overlay = fresh,
                Err(error) => {
                    evidence.reread = Some(Reread::Failed);
                    read_error = Some(error);
                }
            }
        }
    }

    async fn exists(&self, name: &NodeName, may_read: bool) -> bool {
        if may_read && let Ok(exists) = self.context.live.exists(name).await {
            return exists;
        }
        self.context
            .inventory
            .read(|view| view.node(name).is_some())
    }

    /// Counts the answer, and tells the operator of one that found fault.
    fn report(
        &self,
        write: Write<'_>,
        objects: &NodeWrite,
        admission: &Admission,
        status_changes: &[String],
    ) {
        let verdict = &admission.verdict;
        let outcome = match admission.action {
            Action::Allow if !admission.warnings().is_empty() => Outcome::Warned,
            Action::Allow | Action::Conflict => Outcome::Allowed,
            Action::Deny => Outcome::Denied,
            Action::Repair(_) => Outcome::Repaired,
            Action::CannotDecide => Outcome::Error,
        };
        self.context
            .metrics
            .decided(write.route.into(), outcome, verdict.reason());
        if verdict.is_clean() {
            return;
        }
        if outcome == Outcome::Denied && write.changes_conditions {
            self.context.metrics.status_held_back.inc();
        }

        let message = match outcome {
            Outcome::Denied => format!("denied: {}", denial(verdict, status_changes)),
            Outcome::Repaired => format!("repaired: {verdict}"),
            _ => format!("admitted: {verdict}"),
        };
        // On a CREATE the uid is new with each attempt, so only a stored Node's counts.
        let target = EventTarget::node(write.stored);
        if let Some(mut notice) = self.context.notices.draft(verdict, target, message) {
            notice.write = self.refused_write(write, objects, &admission.action);
            _ = self.context.notices.post(Channel::Webhook, notice);
        }
    }

    /// `None` if the write is stored as it came.
    fn refused_write(
        &self,
        write: Write<'_>,
        objects: &NodeWrite,
        action: &Action,
    ) -> Option<Box<RefusedWrite>> {
        let incoming = &write.incoming.addresses;
        let stored = write.stored.map(|node| &*node.addresses);
        let mut refused = RefusedWrite {
            action: WriteAction::Denied,
            written: address_list(incoming),
            kept: stored.map(address_list),
            heartbeat: None,
            refresh_seconds: self.context.notices.period().as_secs(),
        };
        match action {
            Action::Deny if write.user.starts_with("system:node:") => {
                refused.heartbeat = objects
                    .stored
                    .as_ref()
                    .map(|it| text::excerpt(it.heartbeat()));
            }
            Action::Deny => {}
            Action::Repair(repair) => {
                refused.action = WriteAction::Repaired;
                refused.kept = Some(address_list(
                    &repair.apply(stored.unwrap_or_default(), incoming),
                ));
            }
            _ => return None,
        }
        Some(Box::new(refused))
    }
}

/// Also says what else is lost, because a kubelet sends its whole status in one write.
fn denial(verdict: &Verdict, status_changes: &[String]) -> String {
    if status_changes.is_empty() {
        return verdict.to_string();
    }
    format!(
        "{verdict}; this also holds back the node's {}",
        text::excerpt(&text::list(status_changes))
    )
}

/// `add` also replaces, and does not need its target to be there.
fn patch(objects: &NodeWrite, admission: &Admission) -> Vec<Value> {
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let incoming = &objects.incoming;
    let mut operations = Vec::new();
    if let Action::Repair(repair) = &admission.action {
        let stored = objects
            .stored
            .as_ref()
            .map_or(&[][..], NodeObject::addresses);
        operations.push(add(
            "/status/addresses",
            json!(repair.apply(stored, incoming.addresses())),
        ));
    }
    if admission.adds_refresh_entry {
        operations.push(add(
            "/status/addresses/-",
            json!(NodeAddress::refresh(&incoming.meta().name)),
        ));
    }
    if let Some(digest) = &admission.label {
        let digest = digest.to_string();
        operations.push(if incoming.meta().has_labels() {
            add(
                &format!(
                    "/metadata/labels/{}",
                    AddressDigest::LABEL.replace('/', "~1")
                ),
                digest.into(),
            )
        } else {
            add("/metadata/labels", json!({AddressDigest::LABEL: digest}))
        });
    }
    operations
}
