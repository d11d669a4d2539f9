//! A verdict as both commands report it. Every string in it is printable.

use serde::Serialize;

use super::terminal::{BAD, GOOD, paint};
use crate::{
    approver::Csr,
    policy::{Entry, Finding, Gate, Reason, Verdict, View},
    text,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub name: String,
    #[serde(flatten)]
    pub request: Option<Request>,
    pub machine: Option<String>,
    pub matched_by: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exempt: bool,
    pub violations: Vec<Complaint>,
}

/// What only a CSR has.
#[derive(Serialize)]
pub struct Request {
    pub node: String,
    pub gate: &'static str,
    pub verdict: Outcome,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Approve,
    Pending,
    /// It is somebody else's to approve.
    Ignored,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Complaint {
    pub reason: Reason,
    pub address: Option<String>,
    pub message: String,
    /// An addition to the config that would allow it.
    pub fix: Option<String>,
    /// The webhook lets it through with a warning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub warn_only: bool,
}

impl Decision {
    pub fn on_node(verdict: &Verdict, view: &View<'_>) -> Self {
        let machine = verdict.matched.machine();
        Self {
            name: verdict.node.to_string(),
            request: None,
            machine: machine.map(ToString::to_string),
            matched_by: machine.and(verdict.matched.step).map(|step| step.to_string()),
            exempt: verdict.gate == Gate::Webhook && view.config.exempts_node(&verdict.node),
            violations: verdict.findings().map(|finding| Complaint::new(finding, view)).collect(),
        }
    }

    pub fn on_csr(csr: &Csr, verdict: &Verdict, view: &View<'_>) -> Self {
        let outcome = match (csr.is_covered(view.config), verdict.is_clean()) {
            (false, _) => Outcome::Ignored,
            (true, true) => Outcome::Approve,
            (true, false) => Outcome::Pending,
        };
        let request = Request { node: csr.node.to_string(), gate: csr.gate.into(), verdict: outcome };
        Self { name: text::excerpt(&csr.meta.name), request: Some(request), ..Self::on_node(verdict, view) }
    }

    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    /// The result in a few words.
    pub fn summary(&self) -> String {
        let mut reasons: Vec<_> = self.violations.iter().map(|complaint| complaint.reason).collect();
        reasons.sort();
        reasons.dedup();
        match self.request.as_ref().map(|request| request.verdict) {
            Some(Outcome::Approve) => paint(GOOD, "approve"),
            Some(Outcome::Pending) => paint(BAD, format_args!("pending: {}", text::list(reasons))),
            Some(Outcome::Ignored) => "ignored".into(),
            None if self.exempt => "exempt".into(),
            None if self.is_clean() => paint(GOOD, "ok"),
            None if self.violations.iter().all(|it| it.warn_only) => format!("warn only: {}", text::list(reasons)),
            None => paint(BAD, text::list(reasons)),
        }
    }
}

impl Complaint {
    fn new(finding: Finding<'_>, view: &View<'_>) -> Self {
        let reason = finding.violation.reason();
        Self {
            reason,
            address: finding.violation.entry.as_ref().map(Entry::text),
            message: finding.to_string(),
            fix: view.fix(finding),
            warn_only: finding.verdict.gate == Gate::Webhook && view.config.only_warns(reason),
        }
    }
}
