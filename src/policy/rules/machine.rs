//! A node with no Machine, with several, or with an address that its Machine lacks.

use super::forbidden::fix_for;
use crate::{
    policy::{
        claims::MatchedNode,
        matching::Step,
        model::{Address, Entry, Gate, Reason, domain, short_name},
        verdict::{ConfigChange, Violation},
    },
    text,
};

/// The node's Machine, or the first few that fit.
pub fn names(node: &MatchedNode<'_>) -> String {
    text::list(node.candidates.hosts.iter().take(8).map(|host| host.id()))
}

/// Why the node has no Machine to go by. `unchecked` are the SANs that have no other source either.
pub fn missing(node: &MatchedNode<'_>, gate: Gate, unchecked: &[&Entry]) -> Violation {
    if node.candidates.is_ambiguous() {
        return ambiguous(node, gate);
    }
    let name = node.name;
    let mut violation = if node.candidates.step.is_none() && node.view.is_cluster_undecided() {
        let problem =
            "found Machines of several Cluster API clusters, and cannot tell which cluster this is";
        Violation::new(
            Reason::NoMachine,
            problem,
            "set --machine-selector to cluster.x-k8s.io/cluster-name=NAME",
        )
    } else if gate == Gate::Client {
        let fix = "check the Machine's Hostname and InternalDNS";
        Violation::new(
            Reason::NoMachine,
            format!("no new Machine lists the name {name}"),
            fix,
        )
        .allowed_by(ConfigChange::NameSources)
    } else {
        without_addresses(node, gate, unchecked)
    };
    violation.is_renewable = true;
    violation
}

fn without_addresses(node: &MatchedNode<'_>, gate: Gate, unchecked: &[&Entry]) -> Violation {
    let name = node.name;
    let pool = node.pool();
    let mut problem = match (pool, node.candidates.single()) {
        (Some(pool), _) => format!(
            "{name} is in MachinePool {}, which lists no addresses",
            text::excerpt(pool)
        ),
        (None, Some(host)) => format!("Machine {} lists no usable IP", host.id()),
        (None, None) => format!("no Machine matches {name}"),
    };
    if !unchecked.is_empty() {
        problem += &format!(
            ", and nothing else confirms {}",
            text::list(unchecked.iter().take(8).map(|entry| entry.text()))
        );
    }
    let (fix, config_change) = if gate == Gate::Webhook {
        (
            "give it a Machine that lists its IP",
            Some(ConfigChange::Admit),
        )
    } else if node.config.nodes_without_machine.pools_only && pool.is_none() {
        (
            "give it a Machine, as no MachinePool lists its providerID",
            None,
        )
    } else if node.config.trusted_writers.is_empty() {
        (
            "check that the node owns these addresses, and give it a Machine that lists them",
            Some(ConfigChange::ApproveIn),
        )
    } else {
        (
            "wait for the cloud controller's next pass, or check that its user is in trustedWriters",
            Some(ConfigChange::ApproveIn),
        )
    };
    let mut violation = Violation::new(Reason::NoMachine, problem, fix);
    violation.config_change = config_change;
    violation
}

fn ambiguous(node: &MatchedNode<'_>, gate: Gate) -> Violation {
    let problem = match node.candidates.hosts.len() {
        0 => format!("{} matches many Machines", node.name),
        _ => format!("{} matches several Machines: {}", node.name, names(node)),
    };
    let mut violation = Violation::new(Reason::AmbiguousMachine, problem, "delete the stale ones");
    // After any other step, a candidate may be another host.
    violation.is_renewable = node.candidates.step == Some(Step::NodeRef);
    if gate == Gate::Webhook {
        violation.allowed_by(ConfigChange::Admit)
    } else {
        violation
    }
}

/// For a Node with another providerID than the Machine that is bound to it.
pub fn provider_conflict(node: &MatchedNode<'_>) -> Option<Violation> {
    if !node.candidates.has_provider_conflict {
        return None;
    }
    let problem = format!(
        "Machine {} is bound to {}, but has another providerID than its Node",
        names(node),
        node.name
    );
    Some(Violation::new(
        Reason::NotOnMachine,
        problem,
        "delete that Machine if the host was replaced",
    ))
}

pub fn not_listed(node: &MatchedNode<'_>, address: &Address) -> Violation {
    let machines = names(node);
    if node.candidates.has_provider_conflict {
        let problem = format!("is not on Machine {machines}, whose providerID is not the Node's");
        return Violation::new(
            Reason::NotOnMachine,
            problem,
            "delete that Machine if the host was replaced",
        );
    }
    let change = own_domain(node.name, address).map_or(ConfigChange::Grant, |domain| {
        ConfigChange::Domain(domain.into())
    });
    let mut violation = Violation::new(
        Reason::NotOnMachine,
        format!("is not on Machine {machines}"),
        fix_for(address),
    )
    .allowed_by(change);
    violation.is_renewable = true;
    violation
}

/// The domain of a name that is the node's own, or the node's short name under a domain.
pub fn own_domain<'a>(node: &str, address: &'a Address) -> Option<&'a str> {
    let name = address.name()?;
    if name == node || short_name(name) == node {
        domain(name)
    } else {
        None
    }
}
