//! What the approver does about a CSR of either kind.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    evidence::{Evidence, Need, Served},
    serving::serving,
};
use crate::{
    policy::{
        claims::Source,
        cluster::View,
        model::{Address, Entry, Gate, NodeName, Reason},
        verdict::{ConfigChange, Verdict, Violation},
    },
    text,
};

/// A CSR that a kubelet could have made.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// [`Gate::Serving`] or [`Gate::Client`].
    pub gate: Gate,
    /// The node that it is for.
    pub node: &'a NodeName,
    /// Empty in a client CSR.
    pub sans: &'a [Entry],
    /// When it was made.
    pub created: Option<Timestamp>,
    /// `expirationSeconds`.
    pub lifetime: Option<Duration>,
}

impl View<'_> {
    /// What the approver does about a CSR: the verdict so far, and what is needed to make it final.
    pub fn review_csr(&self, request: Request<'_>, evidence: &Evidence) -> (Verdict, Option<Need>) {
        let (mut verdict, needs) = match request.gate {
            Gate::Client => {
                // An identity is too much to give on a cache's word.
                let needs = evidence.reread.is_none().then_some(Need::Reread);
                (self.client(request.node, request.created), needs)
            }
            _ => serving(self, request.node, request.sans, evidence.dns.as_ref()),
        };
        if let Some((asked, limit)) = request.lifetime.zip(self.config.max_certificate_lifetime)
            && asked > limit
        {
            verdict.violations.push(lifetime_too_long(asked, limit));
        }
        if verdict.is_clean() {
            return (verdict, needs);
        }
        if !verdict.is_renewable() {
            return (verdict, None);
        }
        let Some(served) = &evidence.served else {
            return (verdict, Some(Need::Certificate));
        };
        if is_renewal(served, request.sans) {
            verdict.violations.clear();
            verdict.accepted = request
                .sans
                .iter()
                .map(|san| (san.clone(), Source::Renewal))
                .collect();
        }
        (verdict, None)
    }
}

fn lifetime_too_long(asked: Duration, limit: Duration) -> Violation {
    let problem = format!(
        "the CSR asks for {}, and the limit is {}",
        text::duration(asked),
        text::duration(limit)
    );
    let violation = Violation::new(
        Reason::LifetimeTooLong,
        problem,
        "find out what set expirationSeconds, as no kubelet does",
    );
    violation.allowed_by(ConfigChange::Lifetime(asked.as_secs().div_ceil(3600)))
}

/// The renewal rule: a kubelet may have again what it already serves. Egress IPs come and go, so a node that has any
/// may also gain one, or give up an IP.
fn is_renewal(served: &Served, sans: &[Entry]) -> bool {
    let asked: BTreeSet<_> = sans.iter().map(Entry::address).collect();
    let held: BTreeSet<_> = served.sans.iter().map(Entry::address).collect();
    let ip_of = |address: &Option<&Address>| address.and_then(Address::ip);
    asked
        .difference(&held)
        .all(|gained| ip_of(gained).is_some_and(|ip| served.egress.contains(ip)))
        && held
            .difference(&asked)
            .all(|lost| ip_of(lost).is_some() && !served.egress.is_empty())
}
