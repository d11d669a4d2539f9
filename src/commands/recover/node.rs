//! What is known of one node that asks for its identity, and whether a person may grant it.

use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::{
    leases::NodeLeases,
    refusal::{RecoverRefusal, objection},
};
use crate::{
    commands::{
        snapshot::Snapshot,
        terminal::{age, count},
    },
    k8s::csr::Csr,
    policy::{Config, Entry, NodeName, Related},
    text,
};

pub const APPROVAL_REASON: &str = "NodevetRecover";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRecovery<'a> {
    #[serde(rename = "node")]
    pub name: NodeName,
    pub approved: bool,
    pub refusal: Option<RecoverRefusal>,
    /// The newest that may be approved.
    pub csr: Option<CsrSummary>,
    pub other_csrs: Vec<CsrSummary>,
    /// The stored Node's, if there is one.
    pub addresses: Option<Vec<String>>,
    pub ready: bool,
    pub machines: Vec<String>,
    pub lease_age_seconds: Option<i64>,
    pub warnings: Vec<String>,
    /// What `--wait` saw, if it waited for this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<WaitOutcome>,
    #[serde(skip)]
    pub chosen: Option<&'a Csr>,
    /// Its name, and any other under which its host has a Node.
    #[serde(skip)]
    pub names: Vec<NodeName>,
}

#[derive(Serialize)]
pub struct CsrSummary {
    pub name: String,
    pub requester: String,
    /// Its fingerprint.
    pub key: Option<String>,
    pub created: Option<Timestamp>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitOutcome {
    pub back: bool,
    /// The one that this command approved.
    pub serving_csr: Option<String>,
    pub detail: String,
    /// When its Lease was first seen to be fresh.
    #[serde(skip)]
    pub alive_since: Option<Instant>,
}

impl<'a> NodeRecovery<'a> {
    /// `may_be_new` admits a name that no Node or Machine has.
    pub fn new(
        name: &NodeName,
        mut csrs: Vec<&'a Csr>,
        snapshot: &Snapshot,
        config: &Config,
        may_be_new: bool,
    ) -> Self {
        let view = snapshot.view(config);
        csrs.sort_by_key(|csr| std::cmp::Reverse(csr.meta.order()));
        let mut current = csrs.clone();
        current.retain(|csr| !snapshot.is_superseded(csr));
        let position = current
            .iter()
            .position(|csr| objection(csr, &view).is_none());
        let chosen = position.map(|position| current[position]);

        let stored = snapshot.cluster.node(name);
        let verdict = view.client(name, None);
        let matched = match stored.map(|node| view.audit(node).matched) {
            Some(matched) if matched.step.is_some() => matched,
            _ => verdict.matched,
        };
        let mut warnings = Vec::new();
        let keys = current
            .iter()
            .flat_map(|it| it.key_fingerprint())
            .unique()
            .count();
        if keys > 1 {
            warnings.push(format!(
                "{keys} different keys ask for this name, so make sure that the newest is your host's"
            ));
        }
        if let Some(newer @ 1..) = position {
            let newer = count(newer, "newer CSR");
            warnings.push(format!("passing over {newer} that may not be approved"));
        }
        let mut names = vec![name.clone()];
        for violation in verdict.violations {
            if let Some(Related::Node(other)) = violation.related
                && !names.contains(&other)
            {
                warnings.push(format!(
                    "its Machine belongs to Node {other}, so that host would have two identities"
                ));
                names.push(other);
            }
        }

        let is_known = stored.is_some() || matched.step.is_some();
        let refusal = match current.first() {
            None if csrs.is_empty() => Some(RecoverRefusal::NoRequest),
            None => Some(RecoverRefusal::Superseded),
            Some(newest) if chosen.is_none() => objection(newest, &view),
            _ if is_known => None,
            _ if may_be_new => name_in_use(name, snapshot),
            _ => Some(RecoverRefusal::UnknownName(name.clone())),
        };
        if !is_known && refusal.is_none() {
            warnings
                .push("no Node or Machine has this name, so it rests on your word alone".into());
        }

        csrs.retain(|csr| chosen.is_none_or(|chosen| chosen.meta.name != csr.meta.name));
        Self {
            name: name.clone(),
            approved: false,
            refusal,
            csr: chosen.map(CsrSummary::new),
            other_csrs: csrs.into_iter().map(CsrSummary::new).collect(),
            addresses: stored.map(|node| node.addresses.iter().map(Entry::to_string).collect()),
            ready: stored.is_some_and(|node| node.is_ready),
            machines: matched.candidates.iter().map(ToString::to_string).collect(),
            lease_age_seconds: None,
            warnings,
            wait: None,
            chosen,
            names,
        }
    }

    /// A live kubelet needs no new identity, so whoever asks for it is somebody else.
    pub fn check_leases(&mut self, leases: &NodeLeases) {
        self.lease_age_seconds = leases
            .get(self.name.as_str())
            .map(|lease| lease.age_seconds);
        for name in &self.names {
            if let Some(lease) = leases.get(name.as_str())
                && lease.is_fresh
                && self.refusal.is_none()
            {
                let age = age(lease.age_seconds);
                self.refusal = Some(RecoverRefusal::LeaseIsFresh(name.clone(), age));
            }
        }
    }

    pub fn approval_message(&self, csr: &Csr, person: &str) -> String {
        let machines = self.machines.iter();
        let machines: String = machines.map(|name| format!(" (Machine {name})")).collect();
        let lease = match self.lease_age_seconds {
            Some(seconds) => format!("its Lease is {seconds}s old"),
            None => "it has no Lease".into(),
        };
        format!(
            "Approved with nodevet recover on the word of {person}, for node {}{machines}: asked \
             for by {}, with key {}; lifetime: {}; {lease}",
            self.name,
            text::excerpt(csr.username()),
            csr.key_fingerprint().as_deref().unwrap_or("unknown"),
            csr.lifetime_text(),
        )
    }
}

/// A node gets a certificate for its own name, so a new one must not be named after an address.
fn name_in_use(name: &NodeName, snapshot: &Snapshot) -> Option<RecoverRefusal> {
    let is_it = |entry: &Entry| entry.text() == name.as_str();
    let mut nodes = snapshot.cluster.nodes();
    let holder = &nodes.find(|node| node.addresses.iter().any(is_it))?.name;
    let problem = format!("{name} is an address of Node {holder}: give the new host another name");
    Some(RecoverRefusal::Violation(problem))
}

impl CsrSummary {
    fn new(csr: &Csr) -> Self {
        Self {
            name: text::excerpt(&csr.meta.name),
            requester: text::excerpt(csr.username()),
            key: csr.key_fingerprint(),
            created: csr.meta.creation_timestamp,
        }
    }
}
