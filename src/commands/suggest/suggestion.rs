//! What has been worked out for one cluster. The steps add to it.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Write},
    net::IpAddr,
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::yaml::{self, Setting};
use crate::{
    commands::{error::CommandError, terminal::Printable},
    policy::{Config, NodeName, Reason, Violation},
    text,
};

pub const PRIMARY: &str = "networks.primary";
pub const APPROVE_IN: &str = "nodesWithoutMachine.approveIn";
pub const DOMAINS: &str = "domains";
pub const GRANTS: &str = "extraAddresses";

/// For one Node or CSR.
const MOST_PROBLEMS: usize = 5;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    /// What the settings make together.
    pub config: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    pub settings: Vec<Setting>,
    /// Settings that only a person can decide on.
    pub hints: Vec<Setting>,
    pub undecided: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// Items of the given config that this one lacks.
    pub dropped: Vec<String>,
    #[serde(skip)]
    pub summary: String,
    /// The nodes that differ from their peers, and how. Later steps do not learn from them.
    #[serde(skip)]
    pub suspects: HashMap<NodeName, String>,
    /// VIPs that Machines list, so that only `networks.primary` can keep them out of first place.
    #[serde(skip)]
    pub vips: BTreeSet<IpAddr>,
    /// The subnets in which no primary IP belongs, or that are in doubt.
    #[serde(skip)]
    pub secondary_subnets: BTreeSet<IpNet>,
}

#[derive(Serialize)]
pub struct LeftOut {
    kind: &'static str,
    name: String,
    /// Empty if it only differs from its peers in a way that no rule can refuse.
    reasons: BTreeSet<Reason>,
    problems: Vec<String>,
}

impl Suggestion {
    pub fn starting_with(settings: Vec<Setting>) -> Self {
        let mut draft = Self {
            config: json!({}),
            ..Self::default()
        };
        for setting in settings {
            draft.add(&setting.key, setting.value, setting.evidence, "");
        }
        draft
    }

    /// Sets `key`, or adds to the list that it has.
    pub fn add(&mut self, key: &str, value: Value, evidence: impl ToString, trusts: &str) {
        let path = key.split('.');
        let slot = path.fold(&mut self.config, |parent, name| &mut parent[name]);
        match (slot, value.clone()) {
            (Value::Array(items), Value::Array(more)) => items.extend(more),
            (slot, value) => *slot = value,
        }
        self.settings
            .push(Setting::new(key, value, evidence, trusts));
    }

    pub fn add_domain(&mut self, domain: &str, evidence: String) {
        let trusts = "a node with its own short name under this domain";
        self.add(DOMAINS, json!([domain]), evidence, trusts);
    }

    pub fn has(&self, key: &str) -> bool {
        !yaml::lookup(&self.config, key).is_null()
    }

    pub fn leave_open(&mut self, question: impl Into<String>) {
        self.undecided.push(question.into());
    }

    /// Lists a Node or a CSR, if anything is wrong with it.
    pub fn leave_out(
        &mut self,
        kind: &'static str,
        name: &str,
        suspicion: Option<String>,
        violations: &[Violation],
    ) {
        let mut problems = Vec::from_iter(suspicion);
        for violation in violations.iter().take(MOST_PROBLEMS) {
            problems.push(format!("{} ({})", violation.problem(), violation.reason));
        }
        if !problems.is_empty() {
            self.left_out.push(LeftOut {
                kind,
                name: text::excerpt(name),
                reasons: violations.iter().map(|it| it.reason).collect(),
                problems,
            });
        }
    }

    pub fn parse(&self) -> Result<Config, CommandError> {
        Config::deserialize(&self.config).map_err(|error| CommandError::BadInput {
            name: "the suggested config".into(),
            // A kept setting is read without its type, so the name `no` has become false.
            problem: text::excerpt(&error.to_string())
                + "; put that value in quotes in the given config",
        })
    }

    /// What goes to standard error.
    pub fn remarks(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for question in &self.undecided {
            lines.push(format!("Undecided: {question}"));
        }
        for it in &self.left_out {
            let fate = if it.reasons.is_empty() {
                "Odd, but breaks no rule"
            } else {
                "Stays a violation"
            };
            let problems = it.problems.join("; ");
            lines.push(format!("{fate}: {}/{}: {problems}", it.kind, it.name));
        }
        for item in &self.dropped {
            lines.push(format!(
                "Not carried over; add it back if a later node needs it: {item}"
            ));
        }
        lines
    }

    pub fn yaml(&self) -> String {
        self.yaml_of(&self.settings)
    }

    pub fn yaml_of(&self, settings: &[Setting]) -> String {
        let mut heading = yaml::comment(&self.summary);
        for question in &self.undecided {
            heading += &yaml::comment(&format!("Undecided: {question}."));
        }
        let mut body = yaml::mapping(settings.iter().collect(), 0);
        body.extend(self.hints.iter().map(|hint| hint.line("# ", &hint.key)));
        match (&self.values, settings) {
            (None, []) => format!("{heading}{body}{{}}\n"),
            (None, _) => heading + &body,
            (Some(_), []) => heading + &yaml::block("config: {}", &body),
            (Some(_), _) => heading + &yaml::block("config:", &body),
        }
    }
}

impl Printable for Suggestion {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.yaml().as_bytes())
    }
}
