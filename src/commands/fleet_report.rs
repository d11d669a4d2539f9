//! What `audit --fleet` and `check --fleet` print: a line for each cluster, then the details.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    connect::{FleetCluster, Management},
    error::CommandError,
    terminal::{BAD, GOOD, HEADING, MILD, Printable, count, paint},
};

/// A command's report on one cluster.
pub trait ClusterFindings: Printable {
    /// Whether the exit status is 0.
    fn is_clean(&self) -> bool;
    /// Whether there is nothing at all to show.
    fn is_spotless(&self) -> bool;
    /// The report in one line.
    fn summary(&self) -> String;

    /// How many Nodes would get no serving certificate, and how many there are.
    fn uncertified_nodes(&self) -> (usize, usize) {
        (0, 0)
    }
}

#[derive(Serialize)]
pub struct FleetFindings<T> {
    clusters: Vec<ClusterEntry<T>>,
}

#[derive(Serialize)]
struct ClusterEntry<T> {
    cluster: String,
    state: EntryState,
    /// Whose config it was judged by.
    config: Option<String>,
    error: Option<String>,
    #[serde(flatten)]
    findings: Option<T>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum EntryState {
    Ok,
    Violations,
    /// The fleet leaves it alone, and so does the command.
    Paused,
    Unreadable,
}

impl<T: ClusterFindings> FleetFindings<T> {
    /// `inspect` returns a cluster's report, and whose config that went by.
    pub async fn gather(
        management: &Management,
        inspect: impl AsyncFn(&FleetCluster) -> Result<(T, String), CommandError>,
    ) -> Result<Self, CommandError> {
        let visit = async |cluster: &FleetCluster| {
            let mut entry = ClusterEntry {
                cluster: cluster.member.key.to_string(),
                state: EntryState::Paused,
                config: None,
                error: None,
                findings: None,
            };
            if cluster.member.is_paused {
                return entry;
            }
            match inspect(cluster).await {
                Ok((findings, config)) => {
                    entry.state = if findings.is_clean() {
                        EntryState::Ok
                    } else {
                        EntryState::Violations
                    };
                    entry.config = Some(config);
                    entry.findings = Some(findings);
                }
                Err(error) => {
                    entry.state = EntryState::Unreadable;
                    entry.error = Some(error.to_string());
                }
            }
            entry
        };
        let clusters = management.visit_all(visit).await?;
        Ok(Self { clusters })
    }

    /// Whether every cluster passes `test`. One that could not be read is an error.
    pub fn all(&self, test: impl Fn(&T) -> bool) -> Result<bool, CommandError> {
        CommandError::if_missing(self.count(EntryState::Unreadable), "cluster")?;
        Ok(self.clusters.iter().flat_map(|it| &it.findings).all(test))
    }

    fn count(&self, state: EntryState) -> usize {
        self.clusters.iter().filter(|it| it.state == state).count()
    }
}

impl<T: ClusterFindings> Printable for FleetFindings<T> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", paint(HEADING, "CLUSTER\tRESULT"))?;
        for entry in &self.clusters {
            let summary = match (&entry.findings, &entry.error) {
                (Some(findings), _) if findings.is_spotless() => paint(GOOD, findings.summary()),
                (Some(findings), _) if findings.is_clean() => paint(MILD, findings.summary()),
                (Some(findings), _) => paint(BAD, findings.summary()),
                (None, Some(error)) => paint(BAD, format!("unreadable: {error}")),
                (None, None) => "paused".into(),
            };
            writeln!(out, "{}\t{summary}", entry.cluster)?;
        }
        for entry in &self.clusters {
            if let (Some(findings), Some(config)) = (&entry.findings, &entry.config)
                && !findings.is_spotless()
            {
                let heading = paint(HEADING, format_args!("Cluster {}", entry.cluster));
                writeln!(out, "\n{heading}, by {config}")?;
                findings.write_text(out)?;
            }
        }
        writeln!(
            out,
            "\n{}: {} with violations, {} unreadable, {} paused.",
            count(self.clusters.len(), "cluster"),
            self.count(EntryState::Violations),
            self.count(EntryState::Unreadable),
            self.count(EntryState::Paused)
        )?;
        let findings = self.clusters.iter().flat_map(|it| &it.findings);
        let (uncertified, nodes): (Vec<_>, Vec<_>) = findings.map(T::uncertified_nodes).unzip();
        let uncertified: usize = uncertified.iter().sum();
        if uncertified > 0 {
            let nodes = count(nodes.iter().sum(), "Node");
            let warning =
                format!("{uncertified} of {nodes} would not get the next serving certificate.");
            writeln!(out, "{}", paint(MILD, warning))?;
        }
        Ok(())
    }
}
