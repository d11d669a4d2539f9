//! Spells out, as one line of YAML, the addition to the config that would allow a violation.

use std::{collections::BTreeSet, fmt::Display};

use itertools::Itertools;
use strum::VariantArray;

use super::serving;
use crate::{
    policy::{
        claims::{MatchedNode, Source},
        cluster::View,
        config::NameSource,
        matching::{Host, NameQuery},
        model::{Address, Entry, NodeName, domain},
        rules::machine::own_domain,
        verdict::{ConfigChange, Verdict, Violation},
    },
    text,
};

impl View<'_> {
    /// The smallest addition to the config that would allow a violation, as one line of YAML. `None` if no setting would
    /// allow it, short of switching a check off for every node.
    pub fn config_fix(&self, verdict: &Verdict, violation: &Violation) -> Option<String> {
        let node = &verdict.node;
        Some(match violation.config_change.as_ref()? {
            ConfigChange::Domain(domain) => format!("domains: [{domain}]"),
            ConfigChange::Grant => grant(node, &[violation.address()?], ""),
            ConfigChange::SharedGrant => grant(node, &[violation.address()?], ", shared: true"),
            ConfigChange::Allowed => {
                format!("networks: {{allowed: {}}}", quoted([violation.address()?]))
            }
            ConfigChange::Primary(network) => {
                format!("networks: {{primary: {}}}", quoted([network]))
            }
            ConfigChange::Admit => "nodesWithoutMachine: {admit: true}".into(),
            ConfigChange::ApproveIn => without_machine(self, verdict)?,
            ConfigChange::NameSources => name_sources(self, node)?,
            ConfigChange::Lifetime(hours) => format!("maxCertificateLifetime: {hours}h"),
            ConfigChange::Window(minutes) => format!("nodeClientCert: {{window: {minutes}m}}"),
        })
    }
}

/// The node's domain, or else one more of a Machine's names, if that finds it one new Machine.
fn name_sources(view: &View<'_>, name: &NodeName) -> Option<String> {
    let configured = NameQuery::new(view, name);
    let finds_one = |query: NameQuery<'_, '_>| query.find().single().is_some_and(Host::is_unbound);
    if let Some(domain) = domain(name)
        && finds_one(NameQuery {
            may_differ: true,
            ..configured
        })
    {
        return Some(format!("domains: [{domain}]"));
    }
    let mut choices = NameSource::VARIANTS
        .iter()
        .map(|source| [configured.sources, &[*source]].concat());
    let sources = choices.find(|sources| {
        finds_one(NameQuery {
            sources,
            ..configured
        })
    })?;
    Some(format!(
        "nodeClientCert: {{nameSources: [{}]}}",
        text::list(sources)
    ))
}

/// `approveIn` needs one of the Node's IPs, and covers only those. Other SANs need a domain or a grant.
fn without_machine(view: &View<'_>, verdict: &Verdict) -> Option<String> {
    let node = MatchedNode::strict(view, view.node(&verdict.node)?);
    let mut ips = BTreeSet::new();
    let mut domains = BTreeSet::new();
    let mut others = Vec::new();
    for san in verdict.unchecked().filter_map(Entry::address) {
        match (san.ip(), own_domain(&verdict.node, san)) {
            (Some(ip), _) if node.stored.contains(san) && !node.is_vip(ip) => ips.extend([ip]),
            (_, Some(domain)) => domains.extend([domain]),
            _ => others.push(san),
        }
    }
    if ips.is_empty() && node.candidates.single().is_none() && node.trusted.is_empty() {
        let stored = node
            .node
            .addresses
            .iter()
            .filter(|entry| entry.ip().is_some_and(|ip| !node.is_vip(ip)));
        let free: Vec<_> = stored
            .filter_map(|entry| Some((entry.ip()?, serving::check(&node, entry).ok()?)))
            .collect();
        if free.iter().all(|(_, source)| *source != Source::ApproveIn) {
            ips.insert(free.first()?.0);
        }
    }

    let mut settings = Vec::new();
    if !ips.is_empty() {
        settings.push(format!(
            "nodesWithoutMachine: {{approveIn: {}}}",
            quoted(ips)
        ));
    }
    if !domains.is_empty() {
        settings.push(format!("domains: [{}]", text::list(domains)));
    }
    if !others.is_empty() {
        settings.push(grant(&verdict.node, &others, ""));
    }
    if settings.len() > 1 {
        Some(format!("{{{}}}", settings.join(", ")))
    } else {
        settings.pop()
    }
}

fn grant(node: &NodeName, addresses: &[&Address], options: &str) -> String {
    let (ips, names): (Vec<&Address>, Vec<_>) =
        addresses.iter().partition(|address| address.ip().is_some());
    let lists = [("networks", ips), ("names", names)]
        .into_iter()
        .filter(|(_, list)| !list.is_empty());
    let lists = text::list(lists.map(|(key, list)| format!("{key}: {}", quoted(list))));
    format!("extraAddresses: [{{nodes: \"{node}\", {lists}{options}}}]")
}

fn quoted(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[\"{}\"]", items.into_iter().format("\", \""))
}
