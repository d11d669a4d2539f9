//! What `explain` prints.

use std::{
    collections::HashMap,
    fmt::Display,
    io::{self, Write},
};

use itertools::Itertools;
use serde::Serialize;

use super::{
    notes,
    steps::{self, MatchAttempt},
};
use crate::{
    commands::{
        entries::{EntryBuilder, ReportEntry, ShownViolation},
        terminal::{BAD, GOOD, HEADING, Printable, age, paint},
    },
    k8s::{csr::Csr, denial::WriteAction},
    policy::{Entry, Gate, Node, Reason, Verdict},
    text,
};

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    entry: ReportEntry,
    steps: Vec<MatchAttempt>,
    /// The Machine that was found, or all that fit equally well.
    candidates: Vec<CandidateMachine>,
    /// Where the first InternalIP belongs.
    primary: Option<String>,
    addresses: Vec<JudgedAddress>,
    notes: Vec<&'static str>,
    #[serde(flatten)]
    node: Option<NodeFields>,
}

#[derive(Serialize)]
struct NodeFields {
    /// False if only its CSRs or a denied CREATE know the name.
    exists: bool,
    /// Those that are pending.
    csrs: Vec<Explanation>,
}

#[derive(Serialize)]
struct CandidateMachine {
    name: String,
    api: &'static str,
    /// Only what is usable.
    addresses: Vec<String>,
}

/// An address with either its source or the rule that it breaks.
#[derive(Serialize)]
struct JudgedAddress {
    r#type: String,
    address: String,
    #[serde(rename = "voucher")]
    source: Option<String>,
    reason: Option<Reason>,
    #[serde(skip)]
    label: String,
}

impl Explanation {
    /// `None` if nothing knows the name.
    pub fn of_node(name: &str, builder: &EntryBuilder<'_>) -> Option<Self> {
        let csrs = builder.snapshot.csrs.values();
        let csrs = csrs
            .filter(|csr| csr.node.as_str() == name)
            .sorted_by_key(|csr| csr.meta.order())
            .map(|csr| Self::of_csr(csr, builder))
            .collect_vec();
        let node = builder.snapshot.cluster.node(name);
        let mut explanation;
        if let Some(node) = node {
            explanation = Self::new(builder.node(node), builder);
            let primary = builder.view().primary_network(node);
            explanation.primary = (!primary.is_empty()).then(|| primary.to_string());
        } else if csrs.is_empty() && builder.denials.of(name).is_none() {
            return None;
        } else {
            let verdict = Verdict::new(Gate::Webhook, name.parse().ok()?);
            explanation = Self::new((builder.entry(&verdict), verdict), builder);
            explanation.steps.clear();
        }
        let exists = node.is_some();
        explanation.node = Some(NodeFields { exists, csrs });
        Some(explanation)
    }

    pub fn of_csr(csr: &Csr, builder: &EntryBuilder<'_>) -> Self {
        Self::new(builder.csr(csr), builder)
    }

    fn new((entry, verdict): (ReportEntry, Verdict), builder: &EntryBuilder<'_>) -> Self {
        let cluster = &builder.snapshot.cluster;
        let node = cluster.node(&verdict.node);
        let candidates = verdict.matched.candidates.iter().map(|id| {
            let listed = cluster.machine(id).into_iter().flat_map(|it| &it.addresses);
            CandidateMachine {
                name: id.to_string(),
                api: id.api.group(),
                addresses: listed.map(|(kind, it)| format!("{kind} {it}")).collect(),
            }
        });
        Self {
            steps: steps::attempts(&verdict, node),
            candidates: candidates.collect(),
            primary: None,
            addresses: judged_addresses(&verdict, node),
            notes: notes::on(&entry, &verdict, builder.config),
            node: None,
            entry,
        }
    }

    /// A node's CSRs count only until its Node exists, because the question was about the Node.
    pub fn is_clean(&self) -> bool {
        let denial = self.entry.denial.as_ref();
        if denial.is_some_and(|denial| denial.action == WriteAction::Denied) {
            return false;
        }
        match &self.node {
            Some(node) if !node.exists => node.csrs.iter().all(Self::is_clean),
            _ => self.entry.is_clean(),
        }
    }
}

impl Printable for Explanation {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let entry = &self.entry;
        let title = match &entry.csr {
            Some(csr) => format!("CSR {} ({}, for node {})", entry.name, csr.gate, csr.node),
            None => format!("Node {}", entry.name),
        };
        let summary = match &entry.denial {
            _ if self.node.iter().all(|node| node.exists) => entry.summary(),
            Some(denial) => format!("not registered; {}", denial.summary()),
            None => "not registered".into(),
        };
        writeln!(out, "{}: {summary}", paint(HEADING, title))?;
        if let Some(denial) = &entry.denial {
            let when = age(denial.age_seconds);
            let heading = format!("A write that nodevet {}, {when} ago", denial.action);
            section(
                out,
                &heading,
                [&text::list(&denial.addresses), &denial.message],
            )?;
        }
        section(out, "Finding the Machine", &self.steps)?;
        for machine in &self.candidates {
            let heading = format!("Machine {} ({})", machine.name, machine.api);
            let listed = match &machine.addresses[..] {
                [] => "lists no usable address".into(),
                addresses => text::list(addresses),
            };
            section(out, &heading, [listed])?;
        }
        section(out, "Primary network", &self.primary)?;
        let addresses = self.addresses.iter().map(|it| match it.reason {
            Some(reason) => format!("{}\t{}", it.label, paint(BAD, reason)),
            None => format!(
                "{}\t{}",
                it.label,
                paint(GOOD, it.source.as_deref().unwrap_or_default())
            ),
        });
        section(out, "Addresses", addresses)?;
        section(out, "Violations", violation_lines(&entry.violations))?;
        let next = violation_lines(entry.next_violations());
        section(out, "Its next serving certificate would be refused", next)?;
        section(out, "Notes", &self.notes)?;

        for csr in self.node.iter().flat_map(|node| &node.csrs) {
            writeln!(out)?;
            csr.write_text(out)?;
        }
        Ok(())
    }
}

impl Printable for Vec<Explanation> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for (position, explanation) in self.iter().enumerate() {
            if position > 0 {
                writeln!(out)?;
            }
            explanation.write_text(out)?;
        }
        Ok(())
    }
}

/// In the Node's own order, which is what `NotPrimary` is about.
fn judged_addresses(verdict: &Verdict, node: Option<&Node>) -> Vec<JudgedAddress> {
    let accepted = verdict.accepted.iter();
    let accepted = accepted.map(|(entry, source)| (entry, Some(source.to_string()), None));
    let refused = verdict.violations.iter();
    let refused = refused.filter_map(|it| Some((it.entry.as_ref()?, None, Some(it.reason))));
    let stored = node.into_iter().flat_map(|node| &node.addresses);
    let positions: HashMap<&Entry, _> = stored.zip(0..).collect();
    accepted
        .chain(refused)
        .sorted_by_key(|(entry, ..)| positions.get(entry))
        .map(|(entry, source, reason)| JudgedAddress {
            r#type: entry.kind.to_string(),
            address: entry.text(),
            source,
            reason,
            label: entry.to_string(),
        })
        .collect()
}

fn violation_lines(violations: &[ShownViolation]) -> Vec<String> {
    let mut lines = Vec::new();
    for shown in violations {
        let violation = &shown.violation;
        lines.push(format!("{} ({})", violation.problem(), violation.reason));
        lines.push(format!("  -> {}", violation.fix));
        if let (Some(fix), Some(change)) = (&shown.config_fix, &violation.config_change) {
            lines.push(format!(
                "  or, if the node is right, add to the config:  {fix}"
            ));
            lines.push(format!("     Then {}.", change.risk()));
        }
    }
    lines
}

/// Nothing, if there are no lines.
fn section(
    out: &mut dyn Write,
    heading: &str,
    lines: impl IntoIterator<Item = impl Display>,
) -> io::Result<()> {
    let lines = lines.into_iter().join("\n  ");
    if !lines.is_empty() {
        writeln!(out, "\n{}\n  {lines}", paint(HEADING, heading))?;
    }
    Ok(())
}
