//! The evidence and the result that `recover` prints.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    node::{CsrSummary, NodeRecovery},
    refusal::RecoverRefusal,
};
use crate::{
    commands::terminal::{BAD, GOOD, HEADING, MILD, Printable, age, paint},
    text,
};

/// Of a node's other CSRs. A kubelet that waits makes one every quarter of an hour.
const MOST_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct RecoverReport<'a> {
    pub nodes: Vec<NodeRecovery<'a>>,
    /// What will keep kubelets out, whatever is approved.
    pub warnings: Vec<String>,
}

impl<'a> RecoverReport<'a> {
    /// The nodes that have not been refused.
    pub fn open(&mut self) -> impl Iterator<Item = &mut NodeRecovery<'a>> {
        self.nodes.iter_mut().filter(|node| node.refusal.is_none())
    }

    pub fn has_succeeded(&self) -> bool {
        let mut waits = self.nodes.iter().flat_map(|node| &node.wait).peekable();
        if waits.peek().is_some() {
            return waits.all(|wait| wait.back);
        }
        self.nodes.iter().any(|node| node.approved)
    }

    pub fn write_evidence(&self, out: &mut dyn Write, now: Timestamp) -> io::Result<()> {
        for node in &self.nodes {
            write_node(out, node, now)?;
        }
        for warning in &self.warnings {
            writeln!(out, "{} {warning}\n", paint(MILD, "Warning:"))?;
        }
        out.flush()
    }
}

fn write_node(out: &mut dyn Write, node: &NodeRecovery<'_>, now: Timestamp) -> io::Result<()> {
    writeln!(out, "{}", paint(HEADING, &node.name))?;
    let mut field = |label, value: Option<String>| {
        writeln!(out, "  {label:9}{}", value.unwrap_or("none".into()))
    };
    let readiness = if node.ready { "Ready" } else { "not Ready" };
    let stored = |list: &Vec<_>| format!("{readiness}; {}", text::list(list.iter().take(8)));
    field("Node", node.addresses.as_ref().map(stored))?;
    field(
        "Machine",
        (!node.machines.is_empty()).then(|| node.machines.join(", ")),
    )?;
    field(
        "Lease",
        node.lease_age_seconds
            .map(|it| format!("last renewed {} ago", age(it))),
    )?;
    field("CSR", node.csr.as_ref().map(|csr| describe(csr, now)))?;
    for csr in node.other_csrs.iter().take(MOST_SHOWN) {
        field("not", Some(describe(csr, now)))?;
    }
    if let more @ 1.. = node.other_csrs.len().saturating_sub(MOST_SHOWN) {
        field("not", Some(format!("{more} more")))?;
    }
    for warning in &node.warnings {
        writeln!(out, "  {} {warning}", paint(MILD, "Warning:"))?;
    }
    match &node.refusal {
        Some(refusal @ RecoverRefusal::Superseded) => writeln!(out, "  Superseded: {refusal}")?,
        Some(refusal) => writeln!(out, "  {} {refusal}", paint(BAD, "Refused:"))?,
        None => {}
    }
    writeln!(out)
}

fn describe(csr: &CsrSummary, now: Timestamp) -> String {
    let made = |created| format!(", made {} ago", age(now.duration_since(created).as_secs()));
    let made = csr.created.map(made).unwrap_or_default();
    let key = csr.key.as_deref().unwrap_or("unreadable");
    format!("{}{made}, by {}, key {key}", csr.name, csr.requester)
}

impl Printable for RecoverReport<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.nodes.is_empty() {
            return writeln!(out, "No client CSR is pending.");
        }
        for node in &self.nodes {
            let wait = node.wait.as_ref().map(|wait| {
                let state = if wait.back {
                    paint(GOOD, "back")
                } else {
                    paint(BAD, "not back")
                };
                format!("{state}: {}", wait.detail)
            });
            let result = match (&node.csr, &node.refusal, wait) {
                (Some(csr), _, wait) if node.approved => {
                    let wait = wait.map(|wait| format!("; {wait}")).unwrap_or_default();
                    format!("{} {}{wait}", paint(GOOD, "approved"), csr.name)
                }
                (_, _, Some(wait)) => wait,
                (_, Some(RecoverRefusal::Superseded), _) => "superseded".into(),
                (_, Some(refusal), _) => {
                    format!("{} ({})", paint(BAD, "refused"), <&str>::from(refusal))
                }
                _ => paint(BAD, "not approved"),
            };
            writeln!(out, "{}: {result}", node.name)?;
        }
        Ok(())
    }
}
