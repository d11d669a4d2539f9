//! `nodeClientCert`: who asked for the nodes' first certificates, and whether the next could join.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde_json::json;

use super::{
    suggestion::Suggestion,
    survey::{Survey, SurveyedHost},
    yaml::texts,
};
use crate::{
    commands::terminal::first_few,
    k8s::csr::Csr,
    policy::{Cluster, Config, Machine, MachineApi, View, config::NameSource},
    text,
};

const REQUESTERS: &str = "nodeClientCert.requesters";
const NAME_SOURCES: &str = "nodeClientCert.nameSources";
const MORE_SOURCES: [NameSource; 2] = [NameSource::ExternalDNS, NameSource::MachineName];

/// An addition under which a host could join.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum JoinFix<'h> {
    Domain(&'h str),
    /// One of [`MORE_SOURCES`].
    NameSource(usize),
}

pub fn allow(survey: &Survey<'_>, draft: &mut Suggestion) {
    let rules = &survey.config.node_client_cert;
    if rules.disabled {
        return;
    }
    add_requesters(survey, draft);
    let has_requesters = draft.has(REQUESTERS);
    let peers = survey.peers();
    for (fix, hosts) in survey.group_by(|host| join_fix(host, &survey.config, has_requesters)) {
        let support = peers.support(&hosts);
        match fix {
            _ if !support.is_common => {}
            JoinFix::Domain(domain) => {
                let evidence = format!("{support} have this domain, and their Machines another");
                draft.add_domain(domain, evidence);
            }
            JoinFix::NameSource(index) => {
                if !draft.has(NAME_SOURCES) {
                    draft.add(NAME_SOURCES, texts(&rules.name_sources), "The defaults", "");
                }
                let source = MORE_SOURCES[index];
                let evidence = format!("{support} are named only after their Machine's {source}");
                let trusts = "whoever sets that on a new Machine to name a node";
                draft.add(NAME_SOURCES, texts([source]), evidence, trusts);
            }
        }
    }
}

/// Only approvals count, and only those that led to a healthy node with a Machine.
fn add_requesters(survey: &Survey<'_>, draft: &mut Suggestion) {
    let with_machine = survey.hosts.iter().filter(|host| host.machine.is_some());
    let healthy: HashSet<_> = with_machine.map(|host| &host.name).collect();
    let mut requesters: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let mut is_default_used = false;
    for csr in &survey.snapshot.joins {
        if !healthy.contains(&csr.node) {
            continue;
        }
        if csr.is_covered(&survey.config) {
            is_default_used = true;
        } else {
            let nodes = requesters.entry(requester_of(csr)).or_default();
            nodes.insert(&csr.node);
        }
    }
    let is_only_one = requesters.len() == 1 && !is_default_used;
    for (requester, nodes) in requesters {
        let names = first_few(&nodes);
        if nodes.len() == 1 && !is_only_one {
            draft.leave_open(format!(
                "{} asked for the first certificate of {names} alone; if hosts are to join that \
                 way, add it to {REQUESTERS}",
                text::excerpt(requester)
            ));
            continue;
        }
        if is_default_used && !draft.has(REQUESTERS) {
            let usual = texts(&survey.config.node_client_cert.requesters);
            let evidence = "The default, which has asked here too";
            draft.add(REQUESTERS, usual, evidence, "");
        }
        let evidence = format!("It asked for the approved first certificates of {names}");
        let trusts = "its holders with the identity of any new Machine that has no node yet";
        draft.add(REQUESTERS, json!([requester]), evidence, trusts);
    }
}

/// Each bootstrap token is a user of its own, so the next host comes by its narrowest group.
fn requester_of(csr: &Csr) -> &str {
    let narrowest = csr
        .groups()
        .iter()
        .filter(|group| group.starts_with("system:bootstrappers"))
        .max_by_key(|group| group.len());
    match narrowest {
        Some(group) if csr.username().starts_with("system:bootstrap:") => group,
        _ => csr.username(),
    }
}

/// Asks the client gate, as if the Machine were new and the Node not there yet.
///
/// `None` if the host could join as it is, or if nothing helps.
fn join_fix<'h>(
    host: &'h SurveyedHost<'_>,
    config: &Config,
    has_requesters: bool,
) -> Option<JoinFix<'h>> {
    let machine = host.machine?;
    // Then kube-controller-manager approves them.
    if !has_requesters && machine.id.api != MachineApi::OpenShift {
        return None;
    }
    let now = Timestamp::UNIX_EPOCH;
    let new = Machine {
        node: None,
        created: Some(now),
        is_deleting: false,
        ..machine.clone()
    };
    let mut cluster = Cluster::default();
    cluster.set_machine(machine.id.clone(), Some(new));
    let could_join = |config: &Config| {
        let view = View::new(&cluster, config, now);
        view.client(&host.name, Some(now)).is_clean()
    };
    if could_join(config) {
        return None;
    }
    // The draft may be large, and only these two settings matter.
    let trial = || Config {
        node_client_cert: config.node_client_cert.clone(),
        ..Config::default()
    };
    if let Some((_, domain)) = host.name.split_once('.') {
        let mut trial = trial();
        trial.domains.extend(domain.parse().ok());
        if could_join(&trial) {
            return Some(JoinFix::Domain(domain));
        }
    }
    let helps = |source| {
        let mut trial = trial();
        trial.node_client_cert.name_sources.push(source);
        could_join(&trial)
    };
    MORE_SOURCES
        .into_iter()
        .position(helps)
        .map(JoinFix::NameSource)
}
