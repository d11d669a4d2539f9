//! What `check` prints.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use itertools::Itertools;
use serde::Serialize;

use super::diagnosis::{CheckResult, NodeCheck};
use crate::commands::{
    denials::{self, Denial},
    fleet_report::ClusterFindings,
    terminal::{BAD, GOOD, HEADING, MILD, Printable, count, first_few, paint},
};

/// Of the nodes that have the same result and the same fix.
const MOST_DETAILS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    nodes: Vec<NodeCheck>,
    denials: Vec<Denial>,
    /// Whether clients can verify every kubelet. `None` if that rests on nodes that were left out.
    safe_to_verify: Option<bool>,
    #[serde(skip)]
    left_out: usize,
}

impl CheckReport {
    /// `total` is the number of Nodes in the cluster.
    pub fn new(nodes: Vec<NodeCheck>, denials: Vec<Denial>, total: usize) -> Self {
        let left_out = total - nodes.len();
        let all_ok = nodes.iter().all(|node| node.result == CheckResult::Ok);
        Self {
            safe_to_verify: (!all_ok || left_out == 0).then_some(all_ok),
            nodes,
            denials,
            left_out,
        }
    }

    fn failing(&self) -> impl Iterator<Item = &NodeCheck> {
        self.nodes.iter().filter(|it| it.result != CheckResult::Ok)
    }
}

impl ClusterFindings for CheckReport {
    /// A node that cannot even register has no line of its own.
    fn is_clean(&self) -> bool {
        self.failing().next().is_none() && self.denials.iter().all(|denial| denial.exists)
    }

    fn is_spotless(&self) -> bool {
        self.is_clean() && self.denials.is_empty()
    }

    fn summary(&self) -> String {
        let nodes = count(self.nodes.len(), "node");
        if self.nodes.is_empty() {
            return format!("{nodes}.");
        }
        let results = self
            .nodes
            .iter()
            .map(|node| node.result)
            .sorted()
            .dedup_with_count();
        format!(
            "{nodes}: {}.",
            results
                .map(|(n, result)| format!("{n} {result}"))
                .join(", ")
        )
    }
}

impl Printable for CheckReport {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.nodes.is_empty() {
            writeln!(out, "{}", paint(HEADING, "NODE\tADDRESS\tRESULT"))?;
            for node in &self.nodes {
                let address = node.address.as_deref().unwrap_or("-");
                writeln!(out, "{}\t{address}\t{}", node.name, painted(node.result))?;
            }
            writeln!(out)?;
        }

        let mut causes: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
        for node in self.failing() {
            let details = causes.entry((node.result, &node.advice)).or_default();
            details.entry(&node.detail).or_default().push(&node.name);
        }
        for ((result, advice), details) in causes {
            writeln!(out, "{}", painted(result))?;
            for (detail, nodes) in details.iter().take(MOST_DETAILS) {
                writeln!(out, "  {}: {detail}", first_few(nodes))?;
            }
            let more = details.values().skip(MOST_DETAILS).flatten().count();
            if more > 0 {
                writeln!(out, "  and {}", count(more, "more node"))?;
            }
            writeln!(out, "  -> {}\n", advice.as_deref().unwrap_or_default())?;
        }
        denials::write_all(out, &self.denials)?;

        let answer = match self.safe_to_verify {
            Some(true) => paint(GOOD, "Yes."),
            Some(false) => {
                let nodes = first_few(self.failing().map(|node| &node.name));
                format!("{} In the way: {nodes}.", paint(BAD, "No."))
            }
            None => {
                let nodes = count(self.left_out, "node");
                format!("{} This run left out {nodes}.", paint(MILD, "Not known."))
            }
        };
        writeln!(
            out,
            "{}\nIs it safe to set --kubelet-certificate-authority, and to drop \
             --kubelet-insecure-tls?\n{answer}",
            self.summary()
        )
    }
}

fn painted(result: CheckResult) -> String {
    let style = match result {
        CheckResult::Ok => GOOD,
        CheckResult::SelfSigned | CheckResult::Expiring | CheckResult::Unknown => MILD,
        _ => BAD,
    };
    paint(style, result)
}
