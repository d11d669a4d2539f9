//! `NoMachine` and `AmbiguousMachine`: the node's host is not known.

use super::{Cause, Finding, Widening, Words};
use crate::{
    policy::{
        hosts::Subject,
        model::{Entry, Gate},
    },
    text,
};

/// Why the node has no host, if it has none. Each gate knows when that matters.
pub fn test(subject: &Subject<'_>) -> Option<Cause> {
    let cause = if subject.found.hosts.len() > 1 { Cause::AmbiguousMachine } else { Cause::NoMachine };
    subject.host.is_none().then_some(cause)
}

pub(super) fn words(finding: Finding<'_>) -> Words {
    let (verdict, node, machines) = (finding.verdict, &finding.verdict.node, finding.machines());
    let problem = match verdict.gate {
        _ if !machines.is_empty() => format!("Machine {machines} lists no usable IP"),
        Gate::Client => format!("no new Machine lists the name {node}"),
        Gate::Serving if verdict.unvouched().next().is_some() => {
            let sans = text::list(verdict.unvouched().take(8).map(Entry::text));
            format!("no Machine matches {node}, and nothing else vouches for {sans}")
        }
        _ => format!("no Machine matches {node}"),
    };
    let (advice, widening) = match verdict.gate {
        Gate::Webhook => ("give it a Machine, or set nodesWithoutMachine.admit: true", Widening::Admit),
        Gate::Serving => (
            "give it a Machine, or see nodesWithoutMachine.approveIn (for its Node's IPs) and domains",
            Widening::ApproveIn,
        ),
        Gate::Client => ("check the Machine's Hostname and InternalDNS, or see domains", Widening::Naming),
    };
    Words::new(problem, advice).or(widening)
}

pub(super) fn ambiguous_words(finding: Finding<'_>) -> Words {
    let problem = format!("{} matches several Machines: {}", finding.verdict.node, finding.machines());
    match finding.verdict.gate {
        Gate::Webhook => {
            Words::new(problem, "delete the stale one, or set nodesWithoutMachine.admit: true").or(Widening::Admit)
        }
        _ => Words::new(problem, "delete the stale one, or tell them apart by name"),
    }
}
