//! The answer to every question that the policy is asked.

use std::fmt;

use super::{Cause, Entry, Finding, MachineId, Matched, NodeName, Reason, Step, Violation, violation::Holder};

/// Well above the addresses of a real Node, and it keeps a message to a size that the API server will carry.
const MOST_FINDINGS: usize = 300;

/// Where a question comes from.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Gate {
    /// A Node's addresses.
    Webhook,
    /// A serving CSR.
    Serving,
    /// A client CSR.
    Client,
}

/// Why an address breaks no rule.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::Display)]
pub enum Voucher {
    /// The Machine lists it.
    #[strum(to_string = "listed on the Machine")]
    Machine,
    /// The Machine lists it with a domain.
    #[strum(to_string = "the short form of a name on the Machine")]
    ShortForm,
    /// The Node is called so.
    #[strum(to_string = "the node's own name")]
    OwnName,
    /// `domains` allows it.
    #[strum(to_string = "a short name of the node under one of domains")]
    Domain,
    /// `extraAddresses` allows it.
    #[strum(to_string = "granted by extraAddresses")]
    Grant,
    /// `extraAddresses` allows it, whoever else has it.
    #[strum(to_string = "granted by extraAddresses as shared")]
    SharedGrant,
    /// OVN assigned it.
    #[strum(to_string = "an egress IP assigned to the node")]
    EgressIp,
    /// OpenShift moves it between hosts.
    #[strum(to_string = "one of the cluster's VIPs")]
    Vip,
    /// `nodesWithoutMachine.approveIn` allows it.
    #[strum(to_string = "stored on the Node, and in nodesWithoutMachine.approveIn")]
    ApproveIn,
    /// The renewal rule allows it.
    #[strum(to_string = "already served by the kubelet")]
    Renewal,
    /// The Machine says nothing about this IP family. That earns a warning.
    #[strum(to_string = "unchecked, because the Machine lists no IP of its family")]
    UnlistedFamily,
    /// There is no Machine to ask.
    #[strum(to_string = "vouched for by nobody, for want of a Machine")]
    Nobody,
}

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
    pub vouched: Vec<(Entry, Voucher)>,
    /// Every broken rule.
    pub violations: Vec<Violation>,
}

impl Verdict {
    /// A verdict with nothing in it yet.
    pub fn new(gate: Gate, node: NodeName) -> Self {
        Self { gate, node, matched: Matched::default(), vouched: Vec::new(), violations: Vec::new() }
    }

    /// Whether no rule is broken.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    /// The first violation's reason.
    pub fn reason(&self) -> Option<Reason> {
        self.violations.first().map(Violation::reason)
    }

    /// The violations, ready to be put into words.
    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        self.violations.iter().map(|violation| Finding { verdict: self, violation })
    }

    /// The entries that break no rule, but that nobody speaks for.
    pub(super) fn unvouched(&self) -> impl Iterator<Item = &Entry> {
        self.vouched.iter().filter(|(_, voucher)| *voucher == Voucher::Nobody).map(|(entry, _)| entry)
    }

    /// Whether all that is missing is somebody to vouch, which the renewal rule can make up for.
    pub fn is_renewable(&self) -> bool {
        let is_mere_lack = |violation: &Violation| match violation.cause {
            Cause::NoMachine | Cause::NotOnMachine => true,
            // Any other candidate may be another host.
            Cause::AmbiguousMachine => self.matched.step == Some(Step::NodeRef),
            _ => false,
        };
        self.gate == Gate::Serving && !self.is_clean() && self.violations.iter().all(is_mere_lack)
    }

    /// The Machines and the other Nodes that it rests on, the node's own Machine first.
    pub fn witnesses(&self) -> (Vec<&MachineId>, Vec<&NodeName>) {
        let (mut machines, mut nodes): (Vec<_>, Vec<_>) = (self.matched.copies.iter().collect(), Vec::new());
        for violation in &self.violations {
            match &violation.cause {
                Cause::Taken(Holder::Machine(machine)) if !machines.contains(&machine) => machines.push(machine),
                Cause::Taken(Holder::Node(node) | Holder::NodeName(node)) if !nodes.contains(&node) => nodes.push(node),
                _ => {}
            }
        }
        (machines, nodes)
    }

    pub(super) fn record(&mut self, entry: &Entry, answer: Result<Voucher, Cause>) {
        match answer {
            Ok(voucher) => self.vouched.push((entry.clone(), voucher)),
            Err(cause) => self.violations.push(Violation::of(entry, cause)),
        }
    }
}

/// One line with the node, its Machine and every finding.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.node)?;
        if let (Some(machine), Some(step)) = (self.matched.machine(), self.matched.step) {
            write!(f, " (Machine {machine}, by {step})")?;
        }
        for (index, finding) in self.findings().take(MOST_FINDINGS).enumerate() {
            write!(f, "{} {finding}", if index == 0 { ":" } else { ";" })?;
        }
        match self.violations.len().saturating_sub(MOST_FINDINGS) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}
