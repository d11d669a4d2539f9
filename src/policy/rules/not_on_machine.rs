//! `NotOnMachine`: the node has a Machine, and nobody vouches for the address.

use super::{Cause, Claim, Finding, Widening, Words, new_domain};
use crate::policy::{hosts::Subject, witnesses::Voucher};

pub fn test(subject: &Subject<'_>, claim: &Claim<'_>) -> Option<Cause> {
    let is_unvouched = match claim.voucher {
        Voucher::Nobody => subject.host.is_some(),
        Voucher::UnlistedFamily => !claim.place.follows_listed_ip,
        _ => false,
    };
    is_unvouched.then_some(Cause::NotOnMachine)
}

pub(super) fn words(finding: Finding<'_>) -> Words {
    let problem = format!("is not on Machine {}", finding.machines());
    match finding.address().and_then(|address| new_domain(&finding.verdict.node, address)) {
        Some(domain) => {
            Words::new(problem, "add it to the Machine, or its domain to domains").or(Widening::Domain(domain.into()))
        }
        None => Words::new(problem, "add it to the Machine, or grant it in extraAddresses")
            .or(finding.address().cloned().map(Widening::Grant)),
    }
}
