//! The verdict on a Node or a CSR, as `audit` and `explain` report it. Every string is printable.

use std::{cell::Cell, collections::BTreeSet, ops::Not};

use serde::{Serialize, Serializer};

use super::{
    denials::{Denial, Denials},
    snapshot::{Snapshot, next_certificate},
    terminal::{BAD, GOOD, MILD, paint},
};
use crate::{
    k8s::csr::Csr,
    policy::{
        self, Config, Entry, Gate, Node, Reason, Verdict, View, Violation, config::ApproverMode,
    },
    text,
};

/// Past this many in one report, an entry has one violation for each reason, and a count.
const MOST_VIOLATIONS: usize = 200_000;
/// Which IP comes first, and what the Machine lists, cannot be told from a part of the addresses.
const NEED_ALL_ADDRESSES: [Reason; 4] = [
    Reason::NotPrimary,
    Reason::NoAddress,
    Reason::NotOnMachine,
    Reason::NoMachine,
];

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportEntry {
    pub name: String,
    #[serde(flatten)]
    pub csr: Option<CsrFields>,
    pub machine: Option<String>,
    pub matched_by: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub exempt: bool,
    pub violations: Vec<ShownViolation>,
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted_violations: usize,
    /// How many addresses of the Node and its Machine a support tool has blanked.
    #[serde(skip_serializing_if = "is_zero")]
    pub redacted: usize,
    #[serde(rename = "noIP", skip_serializing_if = "Not::not")]
    pub no_ip: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_certificate: Option<NextCertificate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denial: Option<Box<Denial>>,
}

#[derive(Serialize)]
pub struct CsrFields {
    pub node: String,
    pub gate: &'static str,
    pub verdict: CsrVerdict,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CsrVerdict {
    Approve,
    Pending,
    /// It is somebody else's to approve.
    Ignored,
    /// The node has got its identity by another CSR.
    Superseded,
}

/// The answer to the serving CSR that the stored addresses would make.
#[derive(Serialize)]
pub struct NextCertificate {
    pub verdict: CsrVerdict,
    pub violations: Vec<ShownViolation>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShownViolation {
    pub reason: Reason,
    pub address: Option<String>,
    /// It is worded only when it is printed, because every Node of a large cluster may have one.
    #[serde(rename = "message", serialize_with = "as_text")]
    pub violation: Violation,
    /// An addition to the config that would allow it.
    #[serde(rename = "fix")]
    pub config_fix: Option<String>,
    /// The webhook lets it through with a warning.
    #[serde(skip_serializing_if = "Not::not")]
    pub warn_only: bool,
}

impl ReportEntry {
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    pub fn csr_verdict(&self) -> Option<CsrVerdict> {
        self.csr.as_ref().map(|csr| csr.verdict)
    }

    /// Why its next serving certificate would be refused. Empty if it would not be.
    pub fn next_violations(&self) -> &[ShownViolation] {
        let next = self.next_certificate.as_ref();
        next.map_or(&[], |next| &next.violations)
    }

    /// The result in a few words.
    pub fn summary(&self) -> String {
        let own = reasons(&self.violations);
        let mut parts = Vec::new();
        match self.csr_verdict() {
            Some(CsrVerdict::Approve) => parts.push(paint(GOOD, "approve")),
            Some(CsrVerdict::Pending) => parts.push(paint(BAD, format_args!("pending: {own}"))),
            Some(CsrVerdict::Ignored) => parts.push("ignored".into()),
            Some(CsrVerdict::Superseded) => parts.push("superseded".into()),
            None if self.exempt => parts.push("exempt".into()),
            None if self.is_clean() => {}
            None if self.violations.iter().all(|it| it.warn_only) => {
                parts.push(format!("warn only: {own}"));
            }
            None => parts.push(paint(BAD, &own)),
        }
        parts.extend(self.denial.as_deref().map(Denial::summary));
        if self.no_ip {
            parts.push(paint(MILD, "no IP"));
        }
        match reasons(self.next_violations()) {
            next if next.is_empty() => {}
            next if next == own => parts.push(paint(MILD, "no next certificate")),
            next => parts.push(paint(MILD, format_args!("no next certificate: {next}"))),
        }
        if self.redacted > 0 {
            parts.push(paint(MILD, "redacted"));
        }
        if parts.is_empty() {
            return paint(GOOD, "ok");
        }
        parts.join("; ")
    }
}

/// Makes the entries of one report.
pub struct EntryBuilder<'a> {
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    pub denials: &'a Denials,
    /// How many more violations may be spelled out.
    room: Cell<usize>,
}

impl<'a> EntryBuilder<'a> {
    pub fn new(snapshot: &'a Snapshot, config: &'a Config, denials: &'a Denials) -> Self {
        Self {
            snapshot,
            config,
            denials,
            room: Cell::new(MOST_VIOLATIONS),
        }
    }

    pub fn view(&self) -> View<'a> {
        self.snapshot.view(self.config)
    }

    pub fn node(&self, node: &Node) -> (ReportEntry, Verdict) {
        let mut verdict = self.view().audit(node);
        if self.snapshot.redacted.under(&verdict) > 0 {
            let violations = &mut verdict.violations;
            violations.retain(|violation| !NEED_ALL_ADDRESSES.contains(&violation.reason));
            return (self.entry(&verdict), verdict);
        }
        let mut entry = self.entry(&verdict);
        entry.no_ip = !node.ips().any(policy::is_usable);
        // With the approver off, somebody else decides on certificates.
        if self.config.approver != ApproverMode::Disabled
            && let Some(next) = next_certificate(&self.view(), node)
        {
            entry.next_certificate = Some(NextCertificate {
                verdict: approve_if(next.is_clean()),
                violations: self.violations(&next),
            });
        }
        (entry, verdict)
    }

    pub fn csr(&self, csr: &Csr) -> (ReportEntry, Verdict) {
        let mut verdict = Verdict::new(csr.gate, csr.node.clone());
        let mut shown = CsrVerdict::Ignored;
        if csr.is_covered(self.config) {
            verdict = csr.verdict(&self.view());
            shown = approve_if(verdict.is_clean());
        }
        // The advice on such a leftover would be about a host that is healthy.
        let mut reasons = verdict.violations.iter().map(|it| it.reason);
        if reasons.any(|it| matches!(it, Reason::NodeExists | Reason::MachineBound))
            && self.snapshot.is_superseded(csr)
        {
            verdict.violations.clear();
            shown = CsrVerdict::Superseded;
        }
        let entry = ReportEntry {
            name: text::excerpt(&csr.meta.name),
            csr: Some(CsrFields {
                node: csr.node.to_string(),
                gate: csr.gate.into(),
                verdict: shown,
            }),
            ..self.entry(&verdict)
        };
        (entry, verdict)
    }

    pub fn entry(&self, verdict: &Verdict) -> ReportEntry {
        let machine = verdict.matched.machine();
        let step = machine.and(verdict.matched.step);
        let violations = self.violations(verdict);
        let mut entry = ReportEntry {
            name: verdict.node.to_string(),
            machine: machine.map(ToString::to_string),
            matched_by: step.map(|step| step.to_string()),
            omitted_violations: verdict.violations.len() - violations.len(),
            violations,
            redacted: self.snapshot.redacted.under(verdict),
            ..ReportEntry::default()
        };
        if verdict.gate == Gate::Webhook {
            entry.exempt = self.config.exempts_node(&verdict.node);
            entry.denial = self.denials.of(&verdict.node).cloned().map(Box::new);
        }
        entry
    }

    fn violations(&self, verdict: &Verdict) -> Vec<ShownViolation> {
        let room = self.room.get().checked_sub(verdict.violations.len());
        self.room.set(room.unwrap_or(0));
        let mut seen = BTreeSet::new();
        let mut kept = Vec::from_iter(&verdict.violations);
        kept.retain(|violation| room.is_some() || seen.insert(violation.reason));
        let show = |violation: &Violation| ShownViolation {
            reason: violation.reason,
            address: violation.entry.as_ref().map(Entry::text),
            violation: violation.clone(),
            config_fix: self.view().config_fix(verdict, violation),
            warn_only: verdict.gate == Gate::Webhook && self.config.only_warns(violation.reason),
        };
        kept.into_iter().map(show).collect()
    }
}

fn approve_if(is_clean: bool) -> CsrVerdict {
    if is_clean {
        CsrVerdict::Approve
    } else {
        CsrVerdict::Pending
    }
}

fn reasons(violations: &[ShownViolation]) -> String {
    text::list(BTreeSet::from_iter(violations.iter().map(|it| it.reason)))
}

fn as_text<S: Serializer>(violation: &Violation, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(violation)
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
