//! An explanation for a terminal.

use std::io::{self, Write};

use super::{Explanation, Ruling};
use crate::{
    cli::inspect::terminal::{BAD, Columns, GOOD, HEADING, Report, paint},
    text,
};

impl Report for Explanation {
    fn is_clean(&self) -> bool {
        self.decision.is_clean()
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let (name, summary) = (&self.decision.name, self.decision.summary());
        let title = match &self.decision.request {
            Some(request) => format!("CSR {name} ({}, for node {})", request.gate, request.node),
            None => format!("Node {name}"),
        };
        writeln!(out, "{}: {summary}", paint(HEADING, title))?;

        let columns = Columns::fitting(self.steps.iter().map(|attempt| [&attempt.step]));
        let steps = self.steps.iter().map(|attempt| columns.row([&attempt.step], &attempt.detail));
        section(out, "Finding the Machine", steps)?;
        for candidate in &self.candidates {
            let listed = Some(text::list(&candidate.addresses)).filter(|listed| !listed.is_empty());
            let heading = format!("Machine {} ({})", candidate.name, candidate.api);
            section(out, &heading, [listed.unwrap_or_else(|| "lists no usable address".into())])?;
        }
        section(out, "Primary network", self.primary.clone())?;

        let columns = Columns::fitting(self.addresses.iter().map(|ruling| [&ruling.label]));
        section(out, "Addresses", self.addresses.iter().map(|ruling| columns.row([&ruling.label], ruling.answer())))?;
        let violations = self.decision.violations.iter().flat_map(|complaint| {
            let fix = complaint.fix.as_ref().map(|fix| format!("  to allow it, add to the config:  {fix}"));
            [complaint.message.clone()].into_iter().chain(fix)
        });
        section(out, "Violations", violations)?;
        section(out, "Notes", self.notes.iter().cloned())
    }
}

impl Ruling {
    fn answer(&self) -> String {
        match self.reason {
            Some(reason) => paint(BAD, reason),
            None => paint(GOOD, self.voucher.as_deref().unwrap_or_default()),
        }
    }
}

/// Nothing, if there are no lines.
fn section(out: &mut dyn Write, heading: &str, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut lines = lines.into_iter().peekable();
    if lines.peek().is_some() {
        writeln!(out, "\n{}", paint(HEADING, heading))?;
    }
    lines.try_for_each(|line| writeln!(out, "  {line}"))
}
