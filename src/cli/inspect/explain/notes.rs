//! What a verdict alone would leave the operator to wonder about.

use crate::{
    cli::inspect::decision::{Decision, Outcome},
    policy::{
        Config, Gate, Verdict,
        config::{ApproverMode, Mode},
    },
};

pub fn on(decision: &Decision, verdict: &Verdict, config: &Config) -> Vec<String> {
    let outcome = decision.request.as_ref().map(|request| request.verdict);
    let is_refused = verdict.gate == Gate::Webhook && decision.violations.iter().any(|it| !it.warn_only);
    let notes = [
        (decision.exempt, "The node is in exemptNodes, so its addresses are not checked."),
        (
            is_refused && config.mode == Mode::Enforce,
            "The webhook denies only a write that adds a violation, so what is already stored stays.",
        ),
        (is_refused && config.mode == Mode::Repair, "The webhook mends what it can on the node's next status write."),
        (
            decision.violations.iter().any(|complaint| complaint.warn_only),
            "What mode or warnOnly lets through with a warning is still listed here.",
        ),
        (
            verdict.is_renewable(),
            "The renewal rule is not tried here, because it dials the kubelet. The approver may yet approve this CSR \
             if the kubelet already serves a valid certificate with the same names.",
        ),
        (
            outcome == Some(Outcome::Ignored) && config.node_client_cert.disabled,
            "nodeClientCert.disabled is set, so nodevet leaves client CSRs alone.",
        ),
        (
            outcome == Some(Outcome::Ignored) && !config.node_client_cert.disabled,
            "Its requester is not in nodeClientCert.requesters, so nodevet leaves it alone. A node's renewal of its \
             client certificate is kube-controller-manager's job.",
        ),
        (
            outcome == Some(Outcome::Approve) && config.approver != ApproverMode::Active,
            "approver is not active in this config, so no approval is written.",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}
