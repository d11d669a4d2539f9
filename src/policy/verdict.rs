//! The result of every decision, and the words in which an operator reads it.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use ipnet::IpNet;
use itertools::Itertools;

use super::{
    claims::{MatchedNode, Source},
    matching::Matched,
    model::{Address, Entry, Gate, MachineId, NodeName, Reason},
};
use crate::text;

/// Well above the addresses of a real Node, and it keeps a message to a size that the API server will carry.
const MAX_SHOWN: usize = 300;

/// A decision, with everything that led to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Who asked.
    pub gate: Gate,
    /// The node in question.
    pub node: NodeName,
    /// Its Machine.
    pub matched: Matched,
    /// The entries that break no rule.
    pub accepted: Vec<(Entry, Source)>,
    /// Every broken rule.
    pub violations: Vec<Violation>,
    /// What the webhook admits with a warning in any mode.
    pub warnings: Vec<Violation>,
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{} ({reason}): {fix}", self.problem())]
pub struct Violation {
    /// `None` if it is about the node or the request as a whole.
    pub entry: Option<Entry>,
    /// The rule's public name.
    pub reason: Reason,
    /// The one most likely fix.
    pub fix: String,
    /// An addition to the config that would allow it.
    pub config_change: Option<ConfigChange>,
    /// What else it is about.
    pub related: Option<Related>,
    /// All that is missing is a source, which the renewal rule can make up for.
    pub(super) is_renewable: bool,
    /// Whether a certificate that is given in spite of it breaks a safety guarantee.
    pub is_unsafe: bool,
    /// Follows the entry, if there is one.
    problem: String,
}

/// The other thing that a violation is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Related {
    /// The Node that has the address, the name or the Machine.
    Node(NodeName),
    /// The Machine that has the address.
    Machine(MachineId),
    /// The IP that should be first.
    FirstIp(IpAddr),
}

/// An addition to the config that would allow a violation.
#[derive(Clone, Debug, PartialEq)]
pub enum ConfigChange {
    /// An item of `domains`.
    Domain(String),
    /// A grant of the violation's address.
    Grant,
    /// A `shared` grant of it.
    SharedGrant,
    /// The address in `networks.allowed`.
    Allowed,
    /// An item of `networks.primary`.
    Primary(IpNet),
    /// `nodesWithoutMachine.admit`.
    Admit,
    /// Whatever covers the SANs that have no source.
    ApproveIn,
    /// Whatever makes a Machine give this identity.
    NameSources,
    /// `nodeClientCert.window`, in minutes.
    Window(i64),
    /// `maxCertificateLifetime`, in hours.
    Lifetime(u64),
}

impl Verdict {
    /// A verdict with nothing in it yet.
    pub fn new(gate: Gate, node: NodeName) -> Self {
        Self {
            gate,
            node,
            matched: Matched::default(),
            accepted: Vec::new(),
            violations: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// A verdict with nothing in it yet but the node's Machine.
    pub(super) fn on(node: &MatchedNode<'_>, gate: Gate) -> Self {
        Self {
            matched: node.candidates.matched(),
            ..Self::new(gate, node.name.clone())
        }
    }

    /// On a CSR that no kubelet would make.
    pub fn bad_request(gate: Gate, node: NodeName, problem: String) -> Self {
        let violation = Violation::new(
            Reason::BadRequest,
            problem,
            "delete the CSR, and find out what made it",
        );
        Self {
            violations: vec![violation],
            ..Self::new(gate, node)
        }
    }

    /// On a request for the identity of a node whose kubelet is running.
    pub fn node_is_running(node: NodeName) -> Self {
        let problem = format!("a kubelet is running as Node {node}");
        let fix =
            "give this host a name of its own, or retry a minute after that kubelet has stopped";
        Self {
            violations: vec![Violation::new(Reason::NodeExists, problem, fix)],
            ..Self::new(Gate::Client, node)
        }
    }

    /// Whether no rule is broken.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    /// The first violation's reason.
    pub fn reason(&self) -> Option<Reason> {
        self.violations.first().map(|violation| violation.reason)
    }

    /// The entries that break no rule, but that have no source.
    pub fn unchecked(&self) -> impl Iterator<Item = &Entry> {
        let unchecked = self
            .accepted
            .iter()
            .filter(|(_, source)| *source == Source::None);
        unchecked.map(|(entry, _)| entry)
    }

    /// Whether the renewal rule could make up for all that is wrong.
    pub fn is_renewable(&self) -> bool {
        self.gate == Gate::Serving
            && !self.is_clean()
            && self
                .violations
                .iter()
                .all(|violation| violation.is_renewable)
    }

    /// The Machines and the other Nodes that it rests on, the node's own Machine first.
    pub fn objects(&self) -> (Vec<&MachineId>, Vec<&NodeName>) {
        let mut machines = Vec::from_iter(&self.matched.copies);
        let mut nodes = Vec::new();
        for violation in &self.violations {
            match (violation.reason, &violation.related) {
                (Reason::Taken, Some(Related::Machine(machine))) => machines.push(machine),
                (Reason::Taken, Some(Related::Node(node))) => nodes.push(node),
                _ => {}
            }
        }
        (
            machines.into_iter().unique().collect(),
            nodes.into_iter().unique().collect(),
        )
    }
}

impl Violation {
    pub(super) fn new(reason: Reason, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            entry: None,
            reason,
            fix: fix.into(),
            config_change: None,
            related: None,
            is_renewable: false,
            is_unsafe: matches!(
                reason,
                Reason::Taken | Reason::Reserved | Reason::ExcludedNetwork | Reason::NodeExists
            ),
            problem: problem.into(),
        }
    }

    pub(super) fn of_entry(mut self, entry: &Entry) -> Self {
        self.entry = Some(entry.clone());
        self
    }

    pub(super) fn allowed_by(mut self, change: ConfigChange) -> Self {
        self.config_change = Some(change);
        self
    }

    pub(super) fn related_to(mut self, related: Related) -> Self {
        self.related = Some(related);
        self
    }

    /// What is wrong.
    pub fn problem(&self) -> String {
        match &self.entry {
            Some(entry) => format!("{entry} {}", self.problem),
            None => self.problem.clone(),
        }
    }

    /// The address that it is about.
    pub fn address(&self) -> Option<&Address> {
        self.entry.as_ref()?.address()
    }

    /// Whether a change to a Machine or to another Node could end it.
    pub(super) fn rests_on_inventory(&self) -> bool {
        !matches!(
            self.reason,
            Reason::Malformed | Reason::Reserved | Reason::ExcludedNetwork | Reason::NoAddress
        )
    }
}

impl ConfigChange {
    /// The key that it sets.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Domain(_) => "domains",
            Self::Grant | Self::SharedGrant => "extraAddresses",
            Self::Allowed => "networks.allowed",
            Self::Primary(_) => "networks.primary",
            Self::Admit => "nodesWithoutMachine.admit",
            Self::ApproveIn => "nodesWithoutMachine.approveIn",
            Self::NameSources => "nodeClientCert.nameSources",
            Self::Window(_) => "nodeClientCert.window",
            Self::Lifetime(_) => "maxCertificateLifetime",
        }
    }

    /// What it gives away.
    pub fn risk(&self) -> &'static str {
        match self {
            Self::Domain(_) => "every node gets its own name in that domain",
            Self::Grant => "the address is certified on your word alone",
            Self::SharedGrant => {
                "this node can pose as the address's holder, so use it only for a floating IP"
            }
            Self::Allowed => "every node may list that address",
            Self::Primary(_) => "every node may put an IP of that network first",
            Self::Admit => "any node that has no Machine can join",
            Self::ApproveIn => "a node with no Machine is taken at its word",
            Self::NameSources => "more of a Machine's names can join",
            Self::Window(_) => "a stolen bootstrap credential has longer",
            Self::Lifetime(_) => "a stolen key stays good for longer",
        }
    }
}

/// One line with the node, its Machine and every violation.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.node)?;
        if let (Some(machine), Some(step)) = (self.matched.machine(), self.matched.step) {
            write!(f, " (Machine {machine}, by {step})")?;
        }
        if !self.is_clean() {
            write!(
                f,
                ": {}",
                self.violations.iter().take(MAX_SHOWN).format("; ")
            )?;
        }
        if self.violations.len() > MAX_SHOWN {
            write!(f, "; and {} more", self.violations.len() - MAX_SHOWN)?;
        }
        let changes = self
            .violations
            .iter()
            .filter_map(|violation| violation.config_change.as_ref());
        let keys: BTreeSet<_> = changes.map(ConfigChange::key).collect();
        if !keys.is_empty() {
            write!(f, "; if the node is right, see {}", text::list(keys))?;
        }
        Ok(())
    }
}
