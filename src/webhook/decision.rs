//! Turns the policy's verdict into a reply, as the mode asks.

use super::{reply::Reply, review::Request};
use crate::{
    inventory::wire::NodeObject,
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

    /// Its verdict, if it denies or changes the write.
    pub fn interference(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|_| matches!(self.outcome, Outcome::Denied | Outcome::Repaired))
    }
}

/// Under `repair` too: what reaches this point unrepaired has got past the mutating webhook.
pub fn validate(view: &View<'_>, write: Write<'_>) -> Decision {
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
        true => (Reply::deny(&verdict.to_string()), Outcome::Denied),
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
    let warnings =
        repair.verdict.findings().map(|it| format!("repaired: {} ({})", it.problem(), it.violation.reason()));
    let reply = Reply::store_instead(&repair.apply(stored, incoming)).warning(warnings);
    Decision { reply, outcome: Outcome::Repaired, verdict: Some(repair.verdict) }
}

/// If any violation is more than a warning, drops those that are not, and returns true.
fn keep_serious(verdict: &mut Verdict, config: &Config) -> bool {
    let is_serious = |violation: &Violation| !config.only_warns(violation.reason());
    let has_serious = verdict.violations.iter().any(is_serious);
    verdict.violations.retain(|violation| !has_serious || is_serious(violation));
    has_serious
}
