//! `nodevet audit`: every Node and pending CSR.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    census::Census,
    decision::Decision,
    snapshot::Snapshot,
    terminal::{Columns, HEADING, Report, count, paint},
};
use crate::policy::{Config, View};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    nodes: Vec<Decision>,
    csrs: Vec<Decision>,
    first_networks: Census,
    #[serde(skip)]
    machines: usize,
    /// Client CSRs that are somebody else's to approve.
    #[serde(skip)]
    ignored: usize,
}

impl Audit {
    pub fn of(snapshot: &Snapshot, config: &Config) -> Self {
        // A view remembers all that it looks up, so each decision gets its own.
        let view = || View::new(&snapshot.cluster, config);
        let nodes = snapshot.cluster.nodes().map(|node| Decision::on_node(&view().audit(node), &view()));
        let covered = snapshot.csrs.values().filter(|csr| csr.is_covered(config));
        let csrs: Vec<_> = covered.map(|csr| Decision::on_csr(csr, &csr.judge(&view()), &view())).collect();
        Self {
            nodes: nodes.collect(),
            first_networks: Census::of(&snapshot.cluster, config),
            machines: snapshot.machine_count(),
            ignored: snapshot.csrs.len() - csrs.len(),
            csrs,
        }
    }

    fn write_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        let bad = |decisions: &[Decision]| decisions.iter().filter(|decision| !decision.is_clean()).count();
        let (nodes, csrs) = (count(self.nodes.len(), "Node"), count(self.csrs.len(), "pending CSR"));
        let (machines, bad_nodes, bad_csrs) = (count(self.machines, "Machine"), bad(&self.nodes), bad(&self.csrs));
        writeln!(out, "{machines}; {nodes}, {bad_nodes} with violations; {csrs}, {bad_csrs} with violations.")?;
        if self.ignored > 0 {
            writeln!(out, "Not listed: {} that nodeClientCert does not cover.", count(self.ignored, "client CSR"))?;
        }
        if !self.is_clean() {
            writeln!(out, "`nodevet explain node/NAME` or `csr/NAME` shows a decision step by step.")?;
        }
        Ok(())
    }
}

impl Report for Audit {
    fn is_clean(&self) -> bool {
        self.nodes.iter().chain(&self.csrs).all(Decision::is_clean)
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write_table(out, ["NODE", "MACHINE", "MATCHED BY"], &self.nodes, |node| {
            [&node.name, or_dash(&node.machine), or_dash(&node.matched_by)]
        })?;
        write_table(out, ["CSR", "KIND", "NODE", "MACHINE", "MATCHED BY"], &self.csrs, |csr| {
            let (gate, node) = csr.request.as_ref().map_or(("-", "-"), |request| (request.gate, &request.node));
            [&csr.name, gate, node, or_dash(&csr.machine), or_dash(&csr.matched_by)]
        })?;
        self.first_networks.write_text(out)?;
        self.write_totals(out)
    }
}

fn write_table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    decisions: &[Decision],
    cells: fn(&Decision) -> [&str; N],
) -> io::Result<()> {
    if decisions.is_empty() {
        return Ok(());
    }
    let columns = Columns::fitting(decisions.iter().map(cells).chain([headings]));
    writeln!(out, "{}", paint(HEADING, columns.row(headings, "RESULT")))?;
    for decision in decisions {
        writeln!(out, "{}", columns.row(cells(decision), decision.summary()))?;
        decision.violations.iter().try_for_each(|complaint| writeln!(out, "    {}", complaint.message))?;
    }
    writeln!(out)
}

fn or_dash(cell: &Option<String>) -> &str {
    cell.as_deref().unwrap_or("-")
}
