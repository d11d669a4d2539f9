//! Runs the steps, and holds what they have worked out for one cluster.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::{
    approve_in,
    draft::Draft,
    joins, kept,
    left_out::{self, LeftOut},
    names, primary, ranges, shared_ips,
    survey::Survey,
    writers,
    yaml::{self, Setting},
};
use crate::{
    commands::{
        connect::LoadedConfig,
        error::CommandError,
        snapshot::Snapshot,
        terminal::{Printable, count},
    },
    policy::{Cluster, MachineApi},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    pub config: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    pub settings: Vec<Setting>,
    /// Settings that only a person can decide on.
    hints: Vec<Setting>,
    undecided: Vec<String>,
    left_out: Vec<LeftOut>,
    /// Items of the given config that this one lacks.
    dropped: Vec<String>,
    #[serde(skip)]
    summary: String,
}

impl Suggestion {
    /// `rest` gives all but the Nodes, Machines and facts.
    pub fn new(
        cluster: &Cluster,
        rest: &Snapshot,
        given: &LoadedConfig,
    ) -> Result<Self, CommandError> {
        let mut draft = Draft::starting_with(kept::settings(given));
        let mut survey = Survey::new(cluster, rest, &*draft.config()?);
        if !rest.redacted.is_empty() {
            let line = "some addresses are redacted, and nothing is concluded from their nodes";
            draft.undecided.push(line.into());
        }
        // Each goes by what those before it have added, and by the hosts that they have left.
        shared_ips::grant(&mut survey, &mut draft)?;
        primary::choose(&mut survey, &mut draft)?;
        approve_in::choose(&mut survey, &mut draft)?;
        names::choose_domains(&survey, &mut draft);
        names::grant(&mut survey, &mut draft)?;
        ranges::grant(&survey, &mut draft)?;
        joins::allow(&survey, &mut draft)?;

        let left_out = left_out::find(&survey, &*draft.config()?);
        let nodes = cluster.nodes().len();
        let failing = left_out.iter().filter(|it| it.is_node()).count();
        let machines = MachineApi::ALL.map(|api| cluster.machines(api).count());
        let config = draft.value();
        Ok(Self {
            hints: Vec::from_iter(writers::hint(&survey, &mut draft, failing)?),
            dropped: kept::dropped(given, &config),
            values: None,
            config,
            summary: format!(
                "Worked out from {} and {}. Healthy under it: {} of {nodes}.",
                count(nodes, "Node"),
                count(machines.iter().sum(), "Machine"),
                nodes - failing
            ),
            settings: draft.settings,
            undecided: draft.undecided,
            left_out,
        })
    }

    /// What goes to standard error.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let undecided = self
            .undecided
            .iter()
            .map(|line| format!("Undecided: {line}"));
        let left_out = self.left_out.iter().map(ToString::to_string);
        let dropped = self
            .dropped
            .iter()
            .map(|item| format!("Not carried over; add it back if a later node needs it: {item}"));
        undecided.chain(left_out).chain(dropped)
    }

    pub fn yaml(&self) -> String {
        self.yaml_of(&self.settings)
    }

    pub fn yaml_of(&self, settings: &[Setting]) -> String {
        let mut heading = vec![self.summary.clone()];
        heading.extend(self.undecided.iter().map(|it| format!("Undecided: {it}.")));
        yaml::document(&heading, settings, &self.hints, self.values.is_some())
    }
}

impl Printable for Suggestion {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.yaml().as_bytes())
    }
}
