//! Turns the policy's verdict into a reply, as the mode asks.

use super::{reply::Reply, review::Request};
use crate::{
    inventory::wire::{NodeAddress, NodeObject},
    policy::{Config, Verdict, View, Violation, Voucher, Write, config::Mode},
    telemetry::metrics::Outcome,
};

pub struct Decision {
    pub reply: Reply,
    pub outcome: Outcome,
    /// Holds the violations that led to the outcome.
    pub verdict: Option<Verdict>,
}

impl Decision {
    pub fn allow() -> Self {
        Self { reply: Reply::allow(), outcome: Outcome::Allowed, verdict: None }
    }

    fn store_instead(addresses: &[&NodeAddress], verdict: Verdict) -> Self {
        let warnings = verdict.findings().map(|it| format!("repaired: {} ({})", it.problem(), it.violation.reason()));
        let reply = Reply::store_instead(addresses).warning(warnings);
        Self { reply, outcome: Outcome::Repaired, verdict: Some(verdict) }
    }

    /// Its verdict, if it denies or changes the write.
    pub fn interference(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|_| matches!(self.outcome, Outcome::Denied | Outcome::Repaired))
    }
}

/// Under `repair` too: what reaches this point unrepaired has got past the mutating webhook.
pub fn validate(view: &View<'_>, write: Write<'_>, request: &Request) -> Decision {
    if !write.changes_addresses() || view.exempts(write) {
        return Decision::allow();
    }
    let mut verdict = view.admit(write).verdict;
    let unchecked = verdict.vouched.iter().filter(|(_, voucher)| *voucher == Voucher::UnlistedFamily);
    let mild = verdict.findings().filter(|finding| view.config.only_warns(finding.violation.reason()));
    let warnings =
        mild.map(|it| it.to_string()).chain(unchecked.map(|(entry, voucher)| format!("{entry} is {voucher}")));
    let warnings: Vec<_> = warnings.collect();
    let (reply, outcome) = match keep_serious(&mut verdict, view.config) {
        true => (Reply::deny(&denial(&verdict, request)), Outcome::Denied),
        false if warnings.is_empty() => (Reply::allow(), Outcome::Allowed),
        false => (Reply::allow(), Outcome::Warned),
    };
    Decision { reply: reply.warning(warnings.into_iter()), outcome, verdict: Some(verdict) }
}

pub fn mutate(view: &View<'_>, write: Write<'_>, request: &Request) -> Decision {
    let is_wanted = view.config.mode == Mode::Repair && !view.exempts(write);
    let Some(mut repair) = is_wanted.then(|| view.repair(write)).flatten() else { return Decision::allow() };
    keep_serious(&mut repair.verdict, view.config);
    let [stored, incoming] =
        [&request.old_object, &request.object].map(|it| it.as_ref().map_or(&[][..], NodeObject::addresses));
    let addresses = repair.apply(stored, incoming);
    Decision::store_instead(&addresses, repair.verdict)
}

/// Where [`validate`] would deny a write that has news, refuses only its addresses.
pub fn keep(view: &View<'_>, write: Write<'_>, request: &Request) -> Decision {
    let stored = request.news().and(request.old_object.as_ref());
    match stored.map(|stored| (stored, validate(view, write, request))) {
        Some((stored, Decision { outcome: Outcome::Denied, verdict: Some(verdict), .. })) => {
            Decision::store_instead(&Vec::from_iter(stored.addresses()), verdict)
        }
        _ => Decision::allow(),
    }
}

/// Also says what else is lost, because a kubelet sends its whole status in one write.
pub fn denial(verdict: &Verdict, request: &Request) -> String {
    match request.news() {
        Some(news) => format!("{verdict}; this also holds back the node's {news}"),
        None => verdict.to_string(),
    }
}

/// If any violation is more than a warning, drops those that are not, and returns true.
fn keep_serious(verdict: &mut Verdict, config: &Config) -> bool {
    let is_serious = |violation: &Violation| !config.only_warns(violation.reason());
    let has_serious = verdict.violations.iter().any(is_serious);
    verdict.violations.retain(|violation| !has_serious || is_serious(violation));
    has_serious
}
