//! Describes each step of the search for a Machine.

use derive_more::Display;
use serde::Serialize;
use strum::VariantArray;

use crate::{
    policy::{Gate, Node, Reason, Step, Verdict},
    text,
};

/// A step that was tried.
#[derive(Display, Serialize)]
#[display("{step}\t{detail}")]
pub struct MatchAttempt {
    step: String,
    found: bool,
    detail: String,
}

/// The first step that finds a candidate is the last that is tried. `node` is the stored Node.
pub fn attempts(verdict: &Verdict, node: Option<&Node>) -> Vec<MatchAttempt> {
    let last = verdict.matched.step;
    let steps = match (verdict.gate, verdict.reason()) {
        (_, Some(Reason::BadRequest)) => &[],
        // Only a client CSR that was not judged has neither a Machine nor a violation.
        (Gate::Client, None) if last.is_none() => &[],
        (Gate::Client, _) => &[Step::Name][..],
        _ => Step::VARIANTS,
    };
    let mut attempts = Vec::new();
    for step in steps
        .iter()
        .take_while(|it| last.is_none_or(|last| **it <= last))
    {
        let found = last == Some(*step);
        let detail = match &verdict.matched.candidates[..] {
            _ if !found => why_not(*step, verdict, node),
            [] => "found too many to list".into(),
            candidates => format!("found {}", text::list(candidates)),
        };
        attempts.push(MatchAttempt {
            step: step.to_string(),
            found,
            detail,
        });
    }
    attempts
}

fn why_not(step: Step, verdict: &Verdict, node: Option<&Node>) -> String {
    let name = &verdict.node;
    match (step, node) {
        (Step::NodeRef, _) => format!("no Machine of this cluster is bound to {name}"),
        (Step::Name, _) if verdict.gate == Gate::Client => {
            format!("no Machine of this cluster has {name} among its nodeClientCert.nameSources")
        }
        (Step::Name, _) => format!("no unbound Machine goes by the name {name}"),
        (Step::ProviderId | Step::Addresses, None) => format!("there is no Node {name} to go by"),
        (Step::ProviderId, Some(node)) => match &node.provider_id {
            Some(id) => format!("no unbound Machine has {}", text::excerpt(id)),
            None => "the Node has no providerID".into(),
        },
        (Step::Addresses, Some(node)) if node.ips().next().is_none() => "the Node has no IP".into(),
        (Step::Addresses, Some(_)) => {
            "no unbound Machine that no other Node matches lists all its IPs".into()
        }
    }
}
