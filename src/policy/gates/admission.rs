//! What each of the webhook's routes does about a write, in each mode.

use super::{
    addresses::new_violations,
    evidence::{CacheState, Evidence, Need, Reread},
    label,
    repair::{Repair, Side, repair},
    write::{Route, Write},
};
use crate::policy::{
    claims::Source,
    cluster::View,
    config::{Config, Mode},
    model::{AddressDigest, Gate},
    verdict::{Verdict, Violation},
};

/// What becomes of a write.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Stores it as it came.
    Allow,
    /// Refuses it.
    Deny,
    /// Stores it with other addresses.
    Repair(Repair),
    /// Answers a CREATE as the API server would: the Node exists.
    Conflict,
    /// The answer would rest on records that cannot be read, so the webhook's `failurePolicy` decides.
    CannotDecide,
}

/// The webhook's answer to a write.
#[derive(Debug)]
pub struct Admission {
    /// What becomes of the write.
    pub action: Action,
    /// Why. After [`Action::Allow`], its violations are those that are only warned about.
    pub verdict: Verdict,
    /// The new value of the Node's address label.
    pub label: Option<AddressDigest>,
    /// Whether to add an entry that makes the cloud controller write the list.
    pub adds_refresh_entry: bool,
    /// `None` if the answer is final.
    pub needs: Option<Need>,
}

impl Admission {
    fn new(action: Action, verdict: Verdict) -> Self {
        Self {
            action,
            verdict,
            label: None,
            adds_refresh_entry: false,
            needs: None,
        }
    }

    fn unchecked(action: Action, write: Write<'_>) -> Self {
        Self::new(
            action,
            Verdict::new(Gate::Webhook, write.incoming.name.clone()),
        )
    }

    fn needing(mut self, need: Need) -> Self {
        self.needs = Some(need);
        self
    }

    /// What the writer is told.
    pub fn warnings(&self) -> Vec<String> {
        let violations = self.verdict.violations.iter();
        match self.action {
            Action::Repair(_) => violations
                .map(|violation| {
                    format!("repaired: {} ({})", violation.problem(), violation.reason)
                })
                .collect(),
            Action::Allow => {
                let unchecked = self
                    .verdict
                    .accepted
                    .iter()
                    .filter(|(_, source)| *source == Source::UnlistedFamily);
                violations
                    .map(Violation::to_string)
                    .chain(unchecked.map(|(entry, source)| format!("{entry} is {source}")))
                    .collect()
            }
            Action::Deny | Action::Conflict | Action::CannotDecide => Vec::new(),
        }
    }
}

impl View<'_> {
    /// What one of the webhooks does about a write to a Node.
    pub fn review_write(&self, write: Write<'_>, evidence: &Evidence) -> Admission {
        let mut admission = if write.is_exempt(self.config) {
            Admission::unchecked(Action::Allow, write)
        } else {
            decide(self, write, evidence)
        };
        if write.route != Route::Validate && !self.config.trusted_writers.is_empty() {
            update_label(self.config, write, &mut admission);
        }
        admission
    }
}

/// Denies or repairs only on records that were read just now, or that are being watched.
fn decide(view: &View<'_>, write: Write<'_>, evidence: &Evidence) -> Admission {
    // Every kubelet restart sends a CREATE, and needs its 409. Letting a bad list through would store it if the Node
    // were deleted at that moment.
    if evidence.exists == Some(true) {
        let action = if write.route == Route::Validate {
            Action::Conflict
        } else {
            Action::Allow
        };
        return Admission::unchecked(action, write);
    }
    let needs_existence = write.stored.is_none() && evidence.exists.is_none();
    // Whether a Node exists needs no Machine, so a kubelet that restarts still gets its answer.
    let undecided = || Admission {
        needs: needs_existence.then_some(Need::Existence),
        ..Admission::unchecked(Action::CannotDecide, write)
    };
    if evidence.cache == CacheState::Empty {
        return undecided();
    }

    let admission = match write.route {
        Route::Validate => validate(view, write),
        // A release that takes its config from a fleet learns the mode after its routes are registered.
        Route::Mutate | Route::Keep if view.config.mode == Mode::Repair => mutate(view, write),
        Route::Mutate => None,
        Route::Keep => keep(view, write),
    };
    let Some(admission) = admission else {
        return Admission::unchecked(Action::Allow, write);
    };
    let violations = &admission.verdict.violations;
    let any_needs_records = violations.iter().any(Violation::rests_on_inventory);
    let all_need_records = violations.iter().all(Violation::rests_on_inventory);
    let intervenes = admission.action != Action::Allow;
    if intervenes && needs_existence {
        return admission.needing(Need::Existence);
    }
    if intervenes && any_needs_records && evidence.reread.is_none() {
        return admission.needing(Need::Reread);
    }
    let is_reliable = match admission.action {
        _ if intervenes && all_need_records && evidence.reread == Some(Reread::Failed) => false,
        _ if evidence.cache == CacheState::Current || view.config.mode == Mode::Warn => true,
        Action::Deny => !all_need_records,
        Action::Repair(_) => !any_needs_records,
        _ => evidence.cache == CacheState::NodesStale || admission.verdict.matched.step.is_some(),
    };
    if is_reliable {
        admission
    } else if write.changes_addresses() {
        undecided()
    } else {
        Admission::unchecked(Action::Allow, write)
    }
}

/// In `repair` mode too: a bad list that arrives here has got past the mutating webhook.
fn validate(view: &View<'_>, write: Write<'_>) -> Option<Admission> {
    if !write.changes_addresses() {
        return None;
    }
    let mut verdict = new_violations(view, write);
    if write.route == Route::Validate {
        verdict.violations.extend(label::replay(view.config, write));
    }
    if keep_only_denials(view.config, &mut verdict) {
        return Some(Admission::new(Action::Deny, verdict));
    }
    verdict.violations.append(&mut verdict.warnings);
    Some(Admission::new(Action::Allow, verdict))
}

fn mutate(view: &View<'_>, write: Write<'_>) -> Option<Admission> {
    // To repair a list that a trusted user only passes on would make it look like that user's own.
    if write.is_by_trusted_user(view.config) && !write.changes_addresses() {
        return None;
    }
    repaired(view, write)
}

/// Where an UPDATE would be denied, saves what the cluster cannot do without: a Node's first IP, and its conditions.
fn keep(view: &View<'_>, write: Write<'_>) -> Option<Admission> {
    let stored = write.stored?;
    let has_no_ip = stored
        .addresses
        .iter()
        .all(|entry| entry.typed_ip().is_none());
    if !has_no_ip && !write.changes_conditions {
        return None;
    }
    let denial = validate(view, write).filter(|admission| admission.action == Action::Deny)?;
    if has_no_ip
        && let Some(admission) = repaired(view, write)
        && matches!(&admission.action, Action::Repair(repair) if repair.side == Side::Incoming)
    {
        return Some(admission);
    }
    if !write.changes_conditions {
        return None;
    }
    Some(Admission::new(
        Action::Repair(Repair::keep_stored(stored)),
        denial.verdict,
    ))
}

fn repaired(view: &View<'_>, write: Write<'_>) -> Option<Admission> {
    let (repair, mut verdict) = repair(view, write)?;
    keep_only_denials(view.config, &mut verdict);
    Some(Admission::new(Action::Repair(repair), verdict))
}

/// Returns true if any violation is enforced. In that case, it removes those that are only warned about.
fn keep_only_denials(config: &Config, verdict: &mut Verdict) -> bool {
    let is_serious = |violation: &Violation| !config.only_warns(violation.reason);
    let has_serious = verdict.violations.iter().any(is_serious);
    if has_serious {
        verdict.violations.retain(is_serious);
    }
    has_serious
}

/// The label needs no record but the Node itself, so it is kept up even when nothing else can be decided.
fn update_label(config: &Config, write: Write<'_>, admission: &mut Admission) {
    let (entries, side) = match &admission.action {
        Action::Repair(repair) => (repair.entries(write), repair.side),
        _ => (write.incoming.addresses.to_vec(), Side::Incoming),
    };
    if write.confirms_addresses(config) && side == Side::Incoming {
        admission.label = label::digest_of(write, &entries);
    } else {
        admission.adds_refresh_entry = label::needs_refresh_entry(config, write, &entries);
    }
    if admission.action == Action::CannotDecide && admission.label.is_some() {
        admission.action = Action::Allow;
    }
}
