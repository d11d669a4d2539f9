//! Kubelet CSRs that have been approved, by nodevet or by somebody else.

use super::{pending::Csr, pkcs10::BadRequest};
use crate::{
    k8s::client::CreationOrder,
    policy::{Gate, Identity, NodeName, Verdict, View},
};

/// The condition reason of cluster-machine-approver, and of nodevet's approver too.
pub const APPROVAL_REASON: &str = "NodeCSRApprove";

/// The little that is kept of an approved CSR.
#[derive(Clone)]
pub struct ApprovedCsr {
    pub node: NodeName,
    pub gate: Gate,
    pub order: CreationOrder,
    /// What it gave a joining host.
    pub identity: Option<Box<Identity>>,
}

/// An approval that nodevet did not write.
pub struct ForeignApproval {
    pub csr: Csr,
    /// The condition's reason, as printable text.
    pub reason: String,
    /// The condition's message, as printable text.
    pub message: String,
}

impl ForeignApproval {
    /// Why nodevet would have refused it. `was_running` is whether a kubelet ran as its node when it was made.
    pub fn objection(&self, view: &View<'_>, was_running: bool) -> Option<Verdict> {
        let verdict = match self.csr.gate {
            Gate::Client if was_running => Verdict::node_is_running(self.csr.node.clone()),
            Gate::Client => return None,
            _ => self.csr.verdict(view),
        };
        // cluster-machine-approver has the same renewal rule.
        let is_renewal = self.reason == APPROVAL_REASON && verdict.is_renewable();
        if verdict.is_clean() || is_renewal {
            None
        } else {
            Some(verdict)
        }
    }

    /// Whether the certificate lets its holder pose as another node, a Service or the API server.
    pub fn breaks_a_guarantee(&self, verdict: &Verdict) -> bool {
        matches!(self.csr.bad_request(), Some(BadRequest::Requester { .. }))
            || verdict.violations.iter().any(|it| it.is_unsafe)
    }

    /// One line for an operator.
    pub fn describe(&self, verdict: &Verdict) -> String {
        format!(
            "approved by another approver ({}: {}), but nodevet would refuse it: {verdict}",
            self.reason, self.message
        )
    }
}
