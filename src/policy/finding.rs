//! Puts a violation into words: what is wrong, and what to do.

use std::fmt;

use jiff::SignedDuration;

use super::{
    Cause, Entry, Gate, MAX_ADDRESSES, Verdict, Violation,
    name::{domain, label},
    violation::{Exclusion, Holder, Reservation},
};
use crate::text;

/// A violation in its verdict.
#[derive(Clone, Copy)]
pub struct Finding<'v> {
    /// The whole decision.
    pub verdict: &'v Verdict,
    /// The broken rule.
    pub violation: &'v Violation,
}

impl Finding<'_> {
    /// What is wrong.
    pub fn problem(&self) -> String {
        let Verdict { node, matched, gate, .. } = self.verdict;
        let candidates = text::list(matched.candidates.iter().take(8));
        let predicate = match &self.violation.cause {
            Cause::Malformed(flaw) => flaw.to_string(),
            Cause::TooManyAddresses => format!("the list is longer than the limit of {MAX_ADDRESSES} addresses"),
            Cause::Reserved(Reservation::Always(what)) => format!("is {what}"),
            Cause::Reserved(Reservation::ServiceNetwork(network) | Reservation::ConfiguredServiceNetwork(network)) => {
                format!("is in the Service network {network}")
            }
            Cause::Reserved(Reservation::ApiEndpoint) => "is the API endpoint's name".into(),
            Cause::Reserved(Reservation::ConfiguredName) => "is a reserved name".into(),
            Cause::Taken(Holder::Machine(machine)) => format!("belongs to Machine {machine}"),
            Cause::Taken(Holder::NodeName(_)) => "is another Node's name".into(),
            Cause::Taken(Holder::Node(other)) => format!("is held by Node {other}"),
            Cause::Taken(Holder::Egress(other)) => format!("is an egress IP of Node {other}"),
            Cause::NotOnMachine => format!("is not on Machine {candidates}"),
            Cause::Excluded(Exclusion::LinkLocal) => "is link-local".into(),
            Cause::Excluded(Exclusion::Excluded(network)) => format!("is in the excluded network {network}"),
            Cause::Excluded(Exclusion::NotAllowed(_)) => "is outside the allowed networks".into(),
            Cause::NotPrimary { primary, .. } => format!("is first, but {node}'s primary network is {primary}"),
            Cause::VipFirst { .. } => "is first, but it is a VIP that moves between hosts".into(),
            Cause::NoMachine if !candidates.is_empty() => format!("Machine {candidates} lists no usable IP"),
            Cause::NoMachine if *gate == Gate::Client => format!("no new Machine lists the name {node}"),
            Cause::NoMachine if *gate == Gate::Serving && self.verdict.unvouched().next().is_some() => {
                let sans = text::list(self.verdict.unvouched().take(8).map(Entry::text));
                format!("no Machine matches {node}, and nothing else vouches for {sans}")
            }
            Cause::NoMachine => format!("no Machine matches {node}"),
            Cause::AmbiguousMachine => format!("{node} matches several Machines: {candidates}"),
            Cause::BadRequest(problem) => problem.clone(),
            Cause::NodeExists(existing) => format!("Node {existing} exists"),
            Cause::MachineBound(bound) => format!("Machine {candidates} is bound to Node {bound}"),
            Cause::OutsideWindow { delay: None, .. } => "the CSR or its Machine has no creation time".into(),
            Cause::OutsideWindow { delay: Some(delay), .. } if delay.is_negative() => {
                format!("the CSR is {:#} older than its Machine", delay.abs())
            }
            Cause::OutsideWindow { delay: Some(delay), window } => {
                let window = SignedDuration::try_from(*window).unwrap_or(SignedDuration::MAX);
                format!("the CSR came {delay:#} after its Machine, and the window is {window:#}")
            }
        };
        self.violation.entry.as_ref().map_or(predicate.clone(), |entry| format!("{entry} {predicate}"))
    }

    /// What to do, with the setting that would allow it.
    pub fn advice(&self) -> String {
        let is_webhook = self.verdict.gate == Gate::Webhook;
        let advice = match &self.violation.cause {
            Cause::NotPrimary { better, .. } | Cause::VipFirst { better: Some(better) } => {
                return format!("put {better} first, or set mode: repair");
            }
            Cause::VipFirst { better: None } => "put the host's own IP first, or list the reason in warnOnly",
            Cause::Reserved(Reservation::ConfiguredServiceNetwork(_)) => "drop it, or correct networks.service",
            Cause::Reserved(Reservation::ConfiguredName) => "drop it, or take it out of reservedNames",
            Cause::Excluded(Exclusion::Excluded(_)) => "drop it, or take it out of networks.excluded",
            Cause::Excluded(Exclusion::NotAllowed(_)) => "drop it, or add it to networks.allowed",
            Cause::Malformed(_) | Cause::TooManyAddresses | Cause::Reserved(_) | Cause::Excluded(_) => match is_webhook
            {
                true => "fix what writes it, or list the reason in warnOnly",
                false => "fix the node's name or addresses",
            },
            Cause::Taken(_) => "drop it, or grant it in extraAddresses as shared",
            Cause::NotOnMachine if self.violation.entry.iter().any(|entry| self.new_domain(entry).is_some()) => {
                "add it to the Machine, or its domain to domains"
            }
            Cause::NotOnMachine => "add it to the Machine, or grant it in extraAddresses",
            Cause::NoMachine => match self.verdict.gate {
                Gate::Webhook => "give it a Machine, or set nodesWithoutMachine.admit: true",
                Gate::Serving => {
                    "give it a Machine, or see nodesWithoutMachine.approveIn (for its Node's IPs) and domains"
                }
                Gate::Client => "check the Machine's Hostname and InternalDNS, or see domains",
            },
            Cause::AmbiguousMachine if is_webhook => "delete the stale one, or set nodesWithoutMachine.admit: true",
            Cause::AmbiguousMachine => "delete the stale one, or tell them apart by name",
            Cause::BadRequest(_) => "delete the CSR, and find out what made it",
            Cause::NodeExists(_) => "if the host was rebuilt, delete that Node",
            Cause::MachineBound(_) => "replace the Machine, or check the CSR and approve it by hand",
            Cause::OutsideWindow { .. } => "check the CSR and approve it by hand, or see nodeClientCert.window",
        };
        advice.into()
    }

    /// The domain of a name that is the node's own label under a domain that is not known.
    pub(super) fn new_domain<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        let (name, own) = (entry.address()?.name()?, self.verdict.node.as_str());
        domain(name).filter(|_| name == own || label(name) == own)
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.problem(), self.violation.reason(), self.advice())
    }
}
