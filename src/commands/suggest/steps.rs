//! Runs the steps in their order, and then lists what the config leaves out.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::json;

use super::{
    grants, joins, kept, networks,
    suggestion::{APPROVE_IN, GRANTS, Suggestion},
    survey::Survey,
    yaml::Setting,
};
use crate::{
    commands::{
        connect::LoadedConfig,
        error::CommandError,
        snapshot::Snapshot,
        terminal::{count, first_few},
    },
    policy::{self, Reason},
    text,
};

/// No setting makes up for these, so a host that has one is no evidence.
const HOPELESS: [Reason; 5] = [
    Reason::Malformed,
    Reason::Reserved,
    Reason::Taken,
    Reason::ExcludedNetwork,
    Reason::NoAddress,
];
/// The user of a cloud controller that is built on Kubernetes' own library.
const USUAL_WRITER: &str = "system:serviceaccount:kube-system:node-controller";

pub fn work_out(snapshot: &Snapshot, given: &LoadedConfig) -> Result<Suggestion, CommandError> {
    let mut draft = Suggestion::starting_with(kept::settings(given));
    if !snapshot.redacted.is_empty() {
        draft.leave_open("some addresses are redacted, and nothing is concluded from their nodes");
    }
    let mut survey = Survey::new(snapshot, draft.parse()?);

    // Each step goes by what those before it have added, and by the hosts that they have left.
    // Asking the policy about every host is the costly part, so that waits for a new setting.
    if survey.run(grants::shared_ips, &mut draft)? {
        survey.audit();
    }
    survey.drop_refused(&HOPELESS);
    survey.run(networks::suspect_public_ips, &mut draft)?;
    if survey.run(networks::primary, &mut draft)? {
        survey.audit();
    }
    survey.drop_refused(&[Reason::NotPrimary]);
    survey.run(networks::ask_for_missing_machines, &mut draft)?;
    survey.confirm();
    let has_pools = survey.run(networks::approve_in, &mut draft)?;
    // `approveIn` confirms no name under a domain.
    if survey.run(grants::domains, &mut draft)? || has_pools {
        survey.confirm();
    }
    for step in [grants::names, grants::ranges, joins::allow] {
        survey.run(step, &mut draft)?;
    }

    leave_out_nodes(&survey, &mut draft);
    let nodes = snapshot.cluster.nodes().len();
    draft.summary = format!(
        "Worked out from {} and {}. Healthy under it: {} of {nodes}.",
        count(nodes, "Node"),
        count(snapshot.cluster.machine_count(), "Machine"),
        nodes - draft.left_out.len()
    );
    hint_at_trusted_writers(&survey, &mut draft);
    for csr in snapshot.csrs.values() {
        if csr.is_covered(&survey.config) && !snapshot.is_superseded(csr) {
            let violations = csr.verdict(&survey.view()).violations;
            draft.leave_out("csr", &csr.meta.name, None, &violations);
        }
    }
    draft.dropped = kept::dropped(given, &draft.config);
    Ok(draft)
}

/// Lists those that the finished config refuses, or that look wrong.
fn leave_out_nodes(survey: &Survey<'_>, draft: &mut Suggestion) {
    for node in survey.snapshot.cluster.nodes() {
        let mut verdict = survey.view().audit(node);
        if survey.snapshot.redacted.under(&verdict) > 0 {
            continue;
        }
        // The same address mostly fails at both gates, and once is enough.
        if verdict.is_clean() {
            verdict = survey.next_certificate(node).unwrap_or(verdict);
        }
        let mut suspicion = draft.suspects.remove(&node.name);
        if !node.ips().any(policy::is_usable) {
            suspicion = Some("it has no IP".into());
        }
        draft.leave_out("node", &node.name, suspicion, &verdict.violations);
    }
}

/// It is only a hint, because Nodes do not show whether a cloud controller asks the cloud.
fn hint_at_trusted_writers(survey: &Survey<'_>, draft: &mut Suggestion) {
    let ids = survey.hosts.iter().flat_map(|host| &host.provider_id);
    let providers = ids.filter_map(|id| Some(id.split_once("://")?.0));
    let providers = providers.map(text::excerpt).collect_vec();
    let takes_nodes_word = draft.settings.iter().any(|setting| {
        setting.key == APPROVE_IN || setting.key == GRANTS && setting.value[0]["shared"] != true
    });
    let is_stuck = !draft.left_out.is_empty() && !draft.undecided.is_empty();
    let is_in_a_cloud = 2 * providers.len() > survey.hosts.len();
    if (takes_nodes_word || is_stuck) && is_in_a_cloud && survey.config.trusted_writers.is_empty() {
        let evidence = format!(
            "{} of {} nodes have a providerID ({}). If a cloud controller writes their addresses \
             from what the cloud says, and not the kubelet, it can replace the ranges above. \
             docs/security.md says which controllers do, and as which user",
            providers.len(),
            survey.hosts.len(),
            first_few(BTreeSet::from_iter(&providers)),
        );
        let trusts = "that user with every address that it writes";
        let hint = Setting::new("trustedWriters", json!([USUAL_WRITER]), evidence, trusts);
        draft.hints.push(hint);
    }
}
