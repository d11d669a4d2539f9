//! A verdict as the commands report it. Every string in it is printable.

use std::{cell::Cell, collections::BTreeSet, ops::Not};

use serde::Serialize;

use crate::{
    approver::Csr,
    cli::{
        certificate,
        origin::Snapshot,
        terminal::{BAD, GOOD, MILD, paint},
    },
    policy::{self, Config, Entry, Finding, Gate, Node, Reason, Verdict, View},
    text,
};

/// Past this many in one report, a row has one violation for each reason, and a count of the rest.
const MOST_VIOLATIONS: usize = 200_000;

/// A Node or a CSR.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub request: Option<Request>,
    pub machine: Option<String>,
    pub matched_by: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub exempt: bool,
    pub violations: Vec<Violation>,
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted_violations: usize,
    /// How many addresses of the Node and its Machine a support tool has blanked.
    #[serde(skip_serializing_if = "is_zero")]
    pub redacted: usize,
    #[serde(rename = "noIP", skip_serializing_if = "Not::not")]
    pub no_ip: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_certificate: Option<NextCertificate>,
}

/// What only a CSR has.
#[derive(Serialize)]
pub struct Request {
    pub node: String,
    pub gate: &'static str,
    pub verdict: Answer,
}

/// What the approver does with a CSR.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Approve,
    Pending,
    /// It is somebody else's to approve.
    Ignored,
}

/// The answer to the serving CSR that the stored addresses would make.
#[derive(Serialize)]
pub struct NextCertificate {
    pub verdict: Answer,
    pub violations: Vec<Violation>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Violation {
    pub reason: Reason,
    pub address: Option<String>,
    pub message: String,
    /// An addition to the config that would allow it.
    pub fix: Option<String>,
    /// The webhook lets it through with a warning.
    #[serde(skip_serializing_if = "Not::not")]
    pub warn_only: bool,
}

/// Makes the rows of one report.
pub struct Rows<'a> {
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    room: Cell<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(snapshot: &'a Snapshot, config: &'a Config) -> Self {
        Self { snapshot, config, room: Cell::new(MOST_VIOLATIONS) }
    }

    /// A view remembers all that it looks up, so each question gets its own.
    pub fn view(&self) -> View<'a> {
        View::new(&self.snapshot.cluster, self.config)
    }

    pub fn node(&self, node: &Node) -> (Row, Verdict) {
        let mut verdict = self.view().audit(node);
        if self.snapshot.redacted.under(&verdict) > 0 {
            // Which IP comes first, and what the Machine lists, cannot be told from the rest.
            let needs_all = [Reason::NotPrimary, Reason::NoAddress, Reason::NotOnMachine, Reason::NoMachine];
            verdict.violations.retain(|violation| !needs_all.contains(&violation.reason()));
            return (self.row(&verdict), verdict);
        }
        let next = certificate::next(&self.view(), node).map(|next| NextCertificate {
            verdict: if next.is_clean() { Answer::Approve } else { Answer::Pending },
            violations: self.violations(&next),
        });
        let no_ip = !node.ips().any(policy::is_usable);
        (Row { no_ip, next_certificate: next, ..self.row(&verdict) }, verdict)
    }

    pub fn csr(&self, csr: &Csr) -> (Row, Verdict) {
        let is_covered = csr.is_covered(self.config);
        let verdict = if is_covered { csr.judge(&self.view()) } else { Verdict::new(csr.gate, csr.node.clone()) };
        let answer = match (is_covered, verdict.is_clean()) {
            (false, _) => Answer::Ignored,
            (true, true) => Answer::Approve,
            (true, false) => Answer::Pending,
        };
        let request = Request { node: csr.node.to_string(), gate: csr.gate.into(), verdict: answer };
        (Row { name: text::excerpt(&csr.meta.name), request: Some(request), ..self.row(&verdict) }, verdict)
    }

    pub fn row(&self, verdict: &Verdict) -> Row {
        let (machine, violations) = (verdict.matched.machine(), self.violations(verdict));
        Row {
            name: verdict.node.to_string(),
            request: None,
            machine: machine.map(ToString::to_string),
            matched_by: machine.and(verdict.matched.step).map(|step| step.to_string()),
            exempt: verdict.gate == Gate::Webhook && self.config.exempts_node(&verdict.node),
            omitted_violations: verdict.violations.len() - violations.len(),
            violations,
            redacted: self.snapshot.redacted.under(verdict),
            no_ip: false,
            next_certificate: None,
        }
    }

    fn violations(&self, verdict: &Verdict) -> Vec<Violation> {
        let (room, mut seen) = (self.room.get().checked_sub(verdict.violations.len()), BTreeSet::new());
        self.room.set(room.unwrap_or(0));
        let shown = verdict.findings().filter(|finding| room.is_some() || seen.insert(finding.violation.reason()));
        shown.map(|finding| Violation::new(finding, &self.view())).collect()
    }
}

impl Row {
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    /// Why its next serving certificate would be refused. Empty if it would not be.
    pub fn next_violations(&self) -> &[Violation] {
        self.next_certificate.as_ref().map_or(&[], |next| &next.violations)
    }

    /// The result in a few words.
    pub fn summary(&self) -> String {
        let own = reasons(&self.violations);
        let mut parts = vec![match self.request.as_ref().map(|request| request.verdict) {
            Some(Answer::Approve) => paint(GOOD, "approve"),
            Some(Answer::Pending) => paint(BAD, format_args!("pending: {own}")),
            Some(Answer::Ignored) => "ignored".into(),
            None if self.exempt => "exempt".into(),
            None if self.is_clean() => String::new(),
            None if self.violations.iter().all(|it| it.warn_only) => format!("warn only: {own}"),
            None => paint(BAD, &own),
        }];
        let next = reasons(self.next_violations());
        parts.extend(self.no_ip.then(|| paint(MILD, "no IP")));
        let why = if next == own { String::new() } else { format!(": {next}") };
        parts.extend((!next.is_empty()).then(|| paint(MILD, format_args!("no next certificate{why}"))));
        parts.extend((self.redacted > 0).then(|| paint(MILD, "redacted")));
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() { paint(GOOD, "ok") } else { parts.join("; ") }
    }
}

impl Violation {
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

fn reasons(violations: &[Violation]) -> String {
    text::list(violations.iter().map(|violation| violation.reason).collect::<BTreeSet<_>>())
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
