//! What a verdict alone would leave the operator to wonder about.

use crate::{
    commands::entries::{CsrVerdict, ReportEntry},
    policy::{
        Config, Gate, Reason, Verdict,
        config::{ApproverMode, Mode},
    },
};

pub fn on(entry: &ReportEntry, verdict: &Verdict, config: &Config) -> Vec<&'static str> {
    let shown = entry.csr_verdict();
    let is_refused = shown.is_none() && entry.violations.iter().any(|it| !it.warn_only);
    let is_ignored = shown == Some(CsrVerdict::Ignored);
    let is_approved = shown == Some(CsrVerdict::Approve);
    let is_judged = is_approved || shown == Some(CsrVerdict::Pending);
    let has_no_machine = verdict.gate == Gate::Serving && verdict.matched.step.is_none();
    let notes = [
        // On a Node.
        (
            entry.exempt,
            "The node is in exemptNodes, so its addresses are not checked.",
        ),
        (
            is_refused && config.mode == Mode::Enforce,
            "The webhook denies only a write that adds a violation, so what is stored stays.",
        ),
        (
            is_refused && config.mode == Mode::Repair,
            "The webhook repairs what it can on the node's next status write.",
        ),
        (
            is_refused,
            "As a last resort, a reason in warnOnly is only warned about, on every node.",
        ),
        (
            entry.violations.iter().any(|it| it.warn_only),
            "What mode or warnOnly lets through with a warning is still listed here.",
        ),
        (
            entry.no_ip,
            "The Node lists no IP. Check its cloud controller, or its kubelet's --node-ip.",
        ),
        (
            entry.is_clean() && !entry.next_violations().is_empty(),
            "Before you allow an address, see with `nodevet check` that it is the right one.",
        ),
        // On a CSR.
        (
            shown == Some(CsrVerdict::Superseded),
            "The node has got its certificate by another CSR, and a kubelet never deletes its old \
             ones. Nothing needs doing: Kubernetes deletes this CSR after a day.",
        ),
        (
            is_ignored && config.node_client_cert.disabled,
            "nodeClientCert.disabled is set, so nodevet leaves client CSRs alone.",
        ),
        (
            is_ignored && !config.node_client_cert.disabled,
            "Its requester is not in nodeClientCert.requesters, so nodevet leaves it alone. \
             kube-controller-manager renews client certificates.",
        ),
        (
            is_judged && config.approver != ApproverMode::Active,
            "approver is not active in this config, so nodevet writes no approval.",
        ),
        (
            verdict.is_renewable(),
            "The renewal rule is not tried here. The approver may yet approve this CSR, if the \
             kubelet already serves a valid certificate with the same names.",
        ),
        (
            verdict.gate == Gate::Client && verdict.reason() == Some(Reason::NoMachine),
            "If this is a new host that has no Machine: nodevet recover NAME --new",
        ),
        (
            is_approved && has_no_machine && config.nodes_without_machine.resolve,
            "DNS is not asked here. The approver also needs the names to resolve to the IPs.",
        ),
        // On either.
        (
            entry.redacted > 0,
            "Some addresses are redacted in the dump, so the server's answer may differ.",
        ),
    ];
    let fitting = notes.into_iter().filter(|(applies, _)| *applies);
    fitting.map(|(_, note)| note).collect()
}
