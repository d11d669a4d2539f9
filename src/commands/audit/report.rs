//! What `audit` prints for one cluster.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::{
    causes,
    networks::{self, NetworkUse},
};
use crate::{
    commands::{
        denials::{self, Denial, Denials},
        entries::{EntryBuilder, ReportEntry},
        fleet_report::ClusterFindings,
        foreign::{self, WrongApproval},
        snapshot::{Snapshot, unused_primary},
        terminal::{HEADING, Printable, count, paint},
    },
    policy::{Config, config::ApproverMode},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditReport {
    nodes: Vec<ReportEntry>,
    csrs: Vec<ReportEntry>,
    first_networks: Vec<NetworkUse>,
    denials: Vec<Denial>,
    foreign_approvals: Vec<WrongApproval>,
    /// What breaks no rule today, and will hurt.
    warnings: Vec<String>,
    #[serde(skip)]
    totals: String,
    /// The pending CSRs that are somebody else's to approve, in words.
    #[serde(skip)]
    not_listed: Option<String>,
}

impl AuditReport {
    pub fn new(snapshot: &Snapshot, config: &Config, denials: &Denials) -> Self {
        let builder = EntryBuilder::new(snapshot, config, denials);
        let is_approver = config.approver != ApproverMode::Disabled;
        let csrs = snapshot.csrs.values();
        let csrs = csrs.filter(|csr| is_approver && csr.is_covered(config));
        let csrs = csrs.map(|csr| builder.csr(csr).0).collect_vec();
        let nodes = snapshot.cluster.nodes().map(|node| builder.node(node).0);
        let nodes = nodes.collect_vec();
        let denials = denials.iter().cloned().collect_vec();
        let foreign_approvals = foreign::wrong_approvals(snapshot, config);

        let mut warnings = Vec::new();
        let no_ip = nodes.iter().filter(|it| it.no_ip).count();
        for (number, what) in [
            (no_ip, "with no IP at all"),
            (
                uncertified(&nodes),
                "would not get the next serving certificate",
            ),
            (denials.len(), "with a write that nodevet is refusing"),
        ] {
            if number > 0 {
                warnings.push(format!("{} {what}.", count(number, "Node")));
            }
        }
        if !foreign_approvals.is_empty() {
            warnings.push(format!(
                "Another approver let through {} that nodevet would refuse.",
                count(foreign_approvals.len(), "CSR")
            ));
        }
        if let Some(problem) = unused_primary(&snapshot.cluster, config) {
            warnings.push(format!("Check the config: {problem}."));
        }
        let not_listed = match snapshot.csrs.len() - csrs.len() {
            0 => None,
            others if is_approver => {
                Some(count(others, "client CSR") + " that nodeClientCert does not cover")
            }
            others => Some(count(others, "pending CSR") + ", because approver is disabled"),
        };
        Self {
            totals: format!(
                "{}; {}; {}.",
                count(snapshot.cluster.machine_count(), "Machine"),
                tally(&nodes, "Node"),
                tally(&csrs, "pending CSR")
            ),
            nodes,
            csrs,
            first_networks: networks::count(snapshot, config),
            denials,
            foreign_approvals,
            warnings,
            not_listed,
        }
    }
}

impl ClusterFindings for AuditReport {
    fn is_clean(&self) -> bool {
        let mut entries = self.nodes.iter().chain(&self.csrs);
        entries.all(ReportEntry::is_clean) && !self.foreign_approvals.iter().any(|it| it.is_unsafe)
    }

    fn is_spotless(&self) -> bool {
        self.is_clean() && self.warnings.is_empty()
    }

    fn uncertified_nodes(&self) -> (usize, usize) {
        (uncertified(&self.nodes), self.nodes.len())
    }

    fn summary(&self) -> String {
        [&self.totals].into_iter().chain(&self.warnings).join(" ")
    }
}

impl Printable for AuditReport {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write_table(out, "NODE", &self.nodes)?;
        write_table(out, "CSR\tKIND\tNODE", &self.csrs)?;
        causes::write(out, self.nodes.iter().chain(&self.csrs))?;
        denials::write_all(out, &self.denials)?;
        foreign::write_all(out, &self.foreign_approvals)?;
        networks::write(out, &self.first_networks)?;

        writeln!(out, "{}", self.totals)?;
        for warning in &self.warnings {
            writeln!(out, "{warning}")?;
        }
        if let Some(csrs) = &self.not_listed {
            writeln!(out, "Not listed: {csrs}.")?;
        }
        if !self.is_spotless() {
            writeln!(
                out,
                "`nodevet explain NAME` has the other fixes. `nodevet suggest` writes a config."
            )?;
        }
        Ok(())
    }
}

fn uncertified(nodes: &[ReportEntry]) -> usize {
    nodes
        .iter()
        .filter(|it| !it.next_violations().is_empty())
        .count()
}

fn tally(entries: &[ReportEntry], noun: &str) -> String {
    let faulty = entries.iter().filter(|it| !it.is_clean()).count();
    format!("{}, {faulty} with violations", count(entries.len(), noun))
}

fn write_table(
    out: &mut dyn Write,
    first_headings: &str,
    entries: &[ReportEntry],
) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let headings = format!("{first_headings}\tMACHINE\tMATCHED BY\tRESULT");
    writeln!(out, "{}", paint(HEADING, headings))?;
    for entry in entries {
        write!(out, "{}", entry.name)?;
        if let Some(csr) = &entry.csr {
            write!(out, "\t{}\t{}", csr.gate, csr.node)?;
        }
        let machine = entry.machine.as_deref().unwrap_or("-");
        let step = entry.matched_by.as_deref().unwrap_or("-");
        writeln!(out, "\t{machine}\t{step}\t{}", entry.summary())?;
    }
    writeln!(out)
}
