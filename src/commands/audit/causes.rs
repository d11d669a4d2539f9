//! Groups the Nodes and CSRs that have the same cause, and gives one fix for each group.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use crate::commands::{
    entries::{ReportEntry, ShownViolation},
    terminal::{BAD, MILD, count, paint},
};

/// Of one group. The table above names them all.
const MOST_SHOWN: usize = 10;

pub fn write<'a>(
    out: &mut dyn Write,
    entries: impl Iterator<Item = &'a ReportEntry>,
) -> io::Result<()> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        // The same address mostly fails at both gates, and once is enough.
        let is_forecast = entry.is_clean();
        let violations = if is_forecast {
            entry.next_violations()
        } else {
            &entry.violations
        };
        for ShownViolation { violation, .. } in violations {
            // The words that have a digit differ from node to node.
            let mut fix = Vec::from_iter(violation.fix.split(' '));
            fix.retain(|word| !word.contains(char::is_numeric));
            let group = groups.entry((is_forecast, violation.reason, fix));
            group.or_default().push((&entry.name, violation));
        }
    }
    for ((is_forecast, reason, _), members) in groups {
        let heading = if is_forecast {
            paint(MILD, format!("{reason}, for the next certificate"))
        } else {
            paint(BAD, reason)
        };
        writeln!(out, "{heading}")?;
        for (name, violation) in members.iter().take(MOST_SHOWN) {
            writeln!(out, "  {name}: {}", violation.problem())?;
        }
        if members.len() > MOST_SHOWN {
            let more = count(members.len() - MOST_SHOWN, "more violation");
            writeln!(out, "  and {more}")?;
        }
        let (name, first) = members[0];
        if members.iter().all(|(_, it)| it.fix == first.fix) {
            writeln!(out, "  -> {}\n", first.fix)?;
        } else {
            writeln!(out, "  -> as for {name}: {}\n", first.fix)?;
        }
    }
    Ok(())
}
