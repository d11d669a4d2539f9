//! Checks a host's request for its first client certificate, which gives it a node's identity.

use jiff::Timestamp;

use crate::{
    policy::{
        claims::MatchedNode,
        cluster::View,
        matching::{self, Host, NameQuery},
        model::{AddressType, CLOCK_SKEW, Entry, Gate, Node, NodeName, Reason},
        rules::{forbidden, machine},
        verdict::{ConfigChange, Related, Verdict, Violation},
    },
    text,
};

impl View<'_> {
    /// The verdict on a client CSR that was made at `asked`. Exactly one new Machine must be waiting for a node of this
    /// name.
    pub fn client(&self, name: &NodeName, asked: Option<Timestamp>) -> Verdict {
        let unregistered = Node::named(name.clone());
        let node = MatchedNode::with(self, &unregistered, NameQuery::new(self, name).find());
        let host = node.candidates.single();
        let bound = machine_bound(&node);
        let mut verdict = Verdict::on(&node, Gate::Client);
        let violations = &mut verdict.violations;
        if host.is_none() && bound.is_none() {
            violations.push(machine::missing(&node, Gate::Client, &[]));
        }
        let entry = Entry::read(AddressType::Hostname, name);
        if entry.is_name_of(name)
            && let Err(reserved) = forbidden::check(&node, Gate::Client, &entry)
        {
            violations.push(reserved.of_entry(&entry));
        }
        violations.extend(node_exists(self, name, host));
        violations.extend(bound);
        violations.extend(host.and_then(|host| outside_window(&node, host, asked)));
        verdict
    }
}

pub(super) fn node_exists(
    view: &View<'_>,
    name: &NodeName,
    host: Option<Host<'_>>,
) -> Option<Violation> {
    let joined = || matching::joined_as(host.filter(|host| host.is_unbound())?, name);
    let existing = &view.node(name).or_else(joined)?.name;
    Some(in_use(
        Reason::NodeExists,
        format!("Node {existing} exists"),
        name,
        existing,
    ))
}

/// The name is a bound Machine's, or the Machine has given its one identity.
fn machine_bound(node: &MatchedNode<'_>) -> Option<Violation> {
    let (problem, other) = match node.candidates.hosts.iter().find_map(|host| host.node()) {
        Some(bound) => ("is bound to Node", bound),
        None => {
            let identities = matching::identities_of(node.candidates.single()?);
            let given = identities
                .iter()
                .find(|identity| identity.node != *node.name)?;
            ("has already given the identity", &given.node)
        }
    };
    let problem = format!("Machine {} {problem} {other}", machine::names(node));
    Some(in_use(Reason::MachineBound, problem, node.name, other))
}

/// Nothing in a CSR proves which host sent it, so the fix is a person's decision.
fn in_use(reason: Reason, problem: String, name: &NodeName, other: &NodeName) -> Violation {
    let fix = format!(
        "run `nodevet recover {name}` if the host was reinstalled or renamed, or its certificate expired"
    );
    Violation::new(reason, problem, fix).related_to(Related::Node(other.clone()))
}

fn outside_window(
    node: &MatchedNode<'_>,
    host: Host<'_>,
    asked: Option<Timestamp>,
) -> Option<Violation> {
    let window = node.config.node_client_cert.window;
    let outside = |problem: String| {
        let fix = format!(
            "run `nodevet recover {}` if the host was only slow",
            node.name
        );
        Violation::new(Reason::OutsideWindow, problem, fix)
    };
    let Some((asked, created)) = asked.zip(host.created()) else {
        return Some(outside(
            "the CSR or its Machine has no creation time".into(),
        ));
    };
    let delay = asked.duration_since(created);
    if delay < -CLOCK_SKEW {
        return Some(outside(format!(
            "the CSR is {:#} older than its Machine",
            delay.abs()
        )));
    }
    if delay.is_positive() && delay.unsigned_abs() > window {
        let problem = format!(
            "the CSR came {delay:#} after its Machine, and the window is {}",
            text::duration(window)
        );
        return Some(outside(problem).allowed_by(ConfigChange::Window(delay.as_mins() + 1)));
    }
    None
}
