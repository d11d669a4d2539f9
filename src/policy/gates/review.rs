//! What each of the webhook's routes does about a write, in each mode.

use super::{Answer, Evidence, Need, Repair, Side, Write, admit, repair};
use crate::policy::{
    config::{Config, Mode},
    hosts::Directory,
    rules::{Verdict, Violation},
    witnesses::Voucher,
};

/// Which webhook was called.
#[derive(Clone, Copy, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Route {
    Validate,
    Mutate,
    Keep,
}

/// A write at one of the webhooks.
#[derive(Clone, Copy)]
pub struct Review<'a> {
    pub route: Route,
    pub write: Write<'a>,
    /// It also turns a condition, or changes the volumes in use.
    pub has_news: bool,
}

/// What becomes of a write.
pub enum Action {
    /// Stores it as it came. A verdict holds what is only warned about.
    Allow(Option<Verdict>),
    Deny(Verdict),
    /// Stores it with other addresses.
    Repair(Repair),
}

/// An [`Action`], and what the writer is told besides.
pub struct Ruling {
    pub action: Action,
    pub warnings: Vec<String>,
}

impl Ruling {
    pub fn allow() -> Self {
        Self { action: Action::Allow(None), warnings: Vec::new() }
    }

    fn repair(repair: Repair) -> Self {
        let findings = repair.verdict.findings();
        let warnings = findings.map(|it| format!("repaired: {} ({})", it.problem(), it.violation.reason())).collect();
        Self { action: Action::Repair(repair), warnings }
    }

    /// Its verdict, if it denies or changes the write.
    pub fn objection(&self) -> Option<&Verdict> {
        match &self.action {
            Action::Allow(_) => None,
            Action::Deny(verdict) | Action::Repair(Repair { verdict, .. }) => Some(verdict),
        }
    }
}

pub fn review(directory: &Directory<'_>, review: Review<'_>, evidence: &Evidence) -> Answer<Ruling> {
    let write = review.write;
    let ruling = match review.route {
        // Every kubelet restart sends a CREATE, and needs its 409.
        _ if evidence.exists == Some(true) || write.is_exempt(directory.config) => None,
        Route::Validate => validate(directory, write),
        Route::Mutate => mutate(directory, write),
        Route::Keep => keep(directory, review),
    };
    let ruling = ruling.unwrap_or_else(Ruling::allow);
    let needs = ruling.objection().and_then(|verdict| match write.stored {
        None if evidence.exists.is_none() => Some(Need::Existence),
        _ if evidence.has_records => None,
        _ => verdict.violations.iter().any(Violation::rests_on_inventory).then_some(Need::Records),
    });
    Answer { so_far: ruling, needs }
}

/// Under `repair` too: what reaches this point unrepaired has got past the mutating webhook.
fn validate(directory: &Directory<'_>, write: Write<'_>) -> Option<Ruling> {
    let mut verdict = write.changes_addresses().then(|| admit(directory, write))?.verdict;
    let mild = verdict.findings().filter(|finding| directory.config.only_warns(finding.violation.reason()));
    let unchecked = verdict.vouched.iter().filter(|(_, voucher)| *voucher == Voucher::UnlistedFamily);
    let unchecked = unchecked.map(|(entry, voucher)| format!("{entry} is {voucher}"));
    let warnings = mild.map(|finding| finding.to_string()).chain(unchecked).collect();
    let is_serious = keep_serious(&mut verdict, directory.config);
    Some(Ruling { action: if is_serious { Action::Deny(verdict) } else { Action::Allow(Some(verdict)) }, warnings })
}

fn mutate(directory: &Directory<'_>, write: Write<'_>) -> Option<Ruling> {
    let mut repair = (directory.config.mode == Mode::Repair).then(|| repair(directory, write))??;
    keep_serious(&mut repair.verdict, directory.config);
    Some(Ruling::repair(repair))
}

/// Where [`validate`] would deny a write that has news, refuses only its addresses.
fn keep(directory: &Directory<'_>, review: Review<'_>) -> Option<Ruling> {
    let stored = review.write.stored.filter(|_| review.has_news)?;
    let Action::Deny(verdict) = validate(directory, review.write)?.action else { return None };
    Some(Ruling::repair(Repair { verdict, side: Side::Stored, keep: (0..stored.addresses.len()).collect() }))
}

/// If any violation is more than a warning, drops those that are not, and returns true.
fn keep_serious(verdict: &mut Verdict, config: &Config) -> bool {
    let is_serious = |violation: &Violation| !config.only_warns(violation.reason());
    let has_serious = verdict.violations.iter().any(is_serious);
    verdict.violations.retain(|violation| !has_serious || is_serious(violation));
    has_serious
}
