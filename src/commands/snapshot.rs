//! A cluster at one moment.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    k8s::{
        client::CreationOrder,
        csr::{ApprovedCsr, Csr, CsrObject, ForeignApproval, still_needed},
        inventory::table::{Record, Row},
    },
    policy::{
        AddressType, Cluster, Config, Entry, Gate, MAX_ADDRESSES, MachineId, Node, NodeName,
        Verdict, View,
    },
};

/// Where each Machine API names a Node's Machine.
const MACHINE_ANNOTATIONS: [&str; 2] = ["machine.openshift.io/machine", "cluster.x-k8s.io/machine"];
/// kube-controller-manager deletes an approved CSR after this, and a pending one after a day.
const APPROVED_CSR_TTL: SignedDuration = SignedDuration::from_hours(1);
/// An approval takes milliseconds, and a change of leader seconds.
pub const OVERDUE_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    /// When it was taken, by the API server's clock. `None` for files.
    pub taken: Option<Timestamp>,
    /// The pending CSRs of the kubelet signers, by name.
    pub csrs: BTreeMap<String, Csr>,
    /// The approved client CSRs of joining hosts.
    pub joins: Vec<Csr>,
    /// The CSRs that somebody else approved.
    pub foreign: Vec<ForeignApproval>,
    /// Complete for files. From an API server, a command adds those that it needs.
    pub notes: HashMap<NodeName, NodeNotes>,
    pub redacted: Redacted,
    /// How many Nodes and CSRs are missing because they could not be read.
    pub unreadable: usize,
    approved: Vec<ApprovedCsr>,
    /// Each node's newest approved CSR of each kind.
    last_approved: HashMap<(NodeName, Gate), CreationOrder>,
}

/// What a snapshot takes from one object.
pub enum Content {
    Record(Box<Record>, NodeNotes),
    Pending(Box<Csr>),
    Approved(Box<Approval>),
    /// A CSR that was denied, or is another signer's.
    OtherCsr,
}

/// What the commands read of a Node, and the policy does not.
#[derive(Default)]
pub struct NodeNotes {
    /// Whether its annotations say that it has a Machine.
    pub names_machine: bool,
    /// `None` unless it is Ready.
    pub ready_since: Option<Timestamp>,
}

pub struct Approval {
    csr: ApprovedCsr,
    /// The request, if it is a joining host's and kube-controller-manager did not approve it.
    join: Option<Csr>,
    foreign: Option<ForeignApproval>,
}

/// How many addresses a support tool has blanked.
#[derive(Default)]
pub struct Redacted {
    nodes: HashMap<NodeName, usize>,
    machines: HashMap<MachineId, usize>,
}

impl Snapshot {
    pub fn now(&self) -> Timestamp {
        self.taken.unwrap_or_else(Timestamp::now)
    }

    /// A view remembers all that it looks up, so each question gets its own.
    pub fn view<'a>(&'a self, config: &'a Config) -> View<'a> {
        View::new(&self.cluster, config, self.now())
    }

    pub fn add(&mut self, name: &str, content: Content) {
        match content {
            Content::Record(record, notes) => {
                if let Record::Node(name, _) = &*record {
                    self.notes.insert(name.clone(), notes);
                }
                record.store(&mut self.cluster);
            }
            Content::Pending(csr) => {
                self.csrs.insert(name.into(), *csr);
            }
            Content::Approved(approval) => {
                let csr = approval.csr;
                self.csrs.remove(name);
                self.cluster
                    .set_identity(name, csr.identity.as_deref().cloned());
                let last = self
                    .last_approved
                    .entry((csr.node.clone(), csr.gate))
                    .or_default();
                *last = csr.order.max(*last);
                self.approved.push(csr);
                self.joins.extend(approval.join);
                self.foreign.extend(approval.foreign);
            }
            Content::OtherCsr => {
                self.csrs.remove(name);
            }
        }
    }

    /// How long a CSR has waited, in seconds.
    pub fn waited(&self, csr: &Csr) -> i64 {
        let created = csr.meta.creation_timestamp;
        created.map_or(0, |created| self.now().duration_since(created).as_secs())
    }

    /// The node's newest approved CSR of this kind.
    pub fn last_approved(&self, node: &NodeName, gate: Gate) -> Option<CreationOrder> {
        self.last_approved.get(&(node.clone(), gate)).copied()
    }

    /// Whether a pending CSR is a leftover. A kubelet never deletes those that it has given up.
    pub fn is_superseded(&self, csr: &Csr) -> bool {
        // The approved one is soon deleted. After that, only a node that works shows that it came.
        let node = self.cluster.node(&csr.node);
        let has_outlived_approval = self.taken.is_some()
            && csr.gate == Gate::Client
            && node.is_some_and(|node| node.is_ready)
            && self.waited(csr) > APPROVED_CSR_TTL.as_secs();
        has_outlived_approval || self.last_approved(&csr.node, csr.gate) > Some(csr.meta.order())
    }

    /// Each node's newest pending CSR of each kind, if the node still needs it.
    pub fn awaited_csrs(&self, config: &Config) -> Vec<&Csr> {
        still_needed(
            self.csrs.values(),
            &self.approved,
            &self.view(config),
            self.now(),
        )
    }
}

impl Content {
    /// An error names the field.
    pub fn read(row: Row, object: &Value) -> Result<Self, String> {
        let mut track = serde_path_to_error::Track::new();
        let record = row
            .convert(serde_path_to_error::Deserializer::new(object, &mut track))
            .map_err(|error| serde_path_to_error::Error::new(track.path(), error).to_string())?;
        let record = record.ok_or("metadata.name is not a Node's name")?;
        Ok(Self::Record(record.into(), NodeNotes::read(object)))
    }

    /// An error names the field.
    pub fn csr(object: &Value) -> Result<Self, String> {
        let request: CsrObject =
            serde_path_to_error::deserialize(object).map_err(|error| error.to_string())?;
        let Some(csr) = request.approved() else {
            let pending = request.pending().map(Box::new);
            return Ok(pending.map_or(Self::OtherCsr, Self::Pending));
        };

        let mut join = None;
        if csr.identity.is_some() && !conditions(object).any(|it| it["reason"] == "AutoApproved") {
            join = request
                .clone()
                .parse()
                .filter(|join| join.bad_request().is_none());
        }
        let foreign = request.foreign_approval();
        Ok(Self::Approved(Box::new(Approval { csr, join, foreign })))
    }

    /// How many of a Node's addresses are malformed.
    pub fn malformed(&self) -> usize {
        if let Self::Record(record, _) = self
            && let Record::Node(_, Some(node)) = &**record
        {
            return node.addresses.iter().filter(|it| it.value.is_err()).count();
        }
        0
    }
}

impl NodeNotes {
    pub fn read(node: &Value) -> Self {
        let annotations = &node["metadata"]["annotations"];

        let ready = conditions(node).find(|it| it["type"] == "Ready" && it["status"] == "True");
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        let created = time(&node["metadata"]["creationTimestamp"]);
        Self {
            names_machine: MACHINE_ANNOTATIONS
                .iter()
                .any(|key| annotations[key].is_string()),
            ready_since: ready.and_then(|it| time(&it["lastTransitionTime"]).max(created)),
        }
    }
}

impl Redacted {
    pub fn note(&mut self, content: &Content, addresses: usize) {
        let Content::Record(record, _) = content else {
            return;
        };
        match (&**record, addresses) {
            (Record::Node(name, _), 0) => self.nodes.remove(name),
            (Record::Node(name, _), _) => self.nodes.insert(name.clone(), addresses),
            (Record::Machine(id, _), 0) => self.machines.remove(id),
            (Record::Machine(id, _), _) => self.machines.insert(id.clone(), addresses),
            _ => None,
        };
    }

    /// Those of the verdict's Node and of its Machine.
    pub fn under(&self, verdict: &Verdict) -> usize {
        let candidates = verdict.matched.candidates.iter();
        let machines = candidates.filter_map(|id| self.machines.get(id));
        machines.chain(self.nodes.get(&verdict.node)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.machines.is_empty()
    }
}

/// The verdict on the serving CSR that a Node's kubelet would make now. `None` if it
/// would make none.
pub fn next_certificate(view: &View<'_>, node: &Node) -> Option<Verdict> {
    // The kubelet takes the SANs from the stored Node, and passes over what is not of its type.
    let is_asked_for = |entry: &&Entry| match entry.kind {
        AddressType::Other => false,
        AddressType::InternalIP | AddressType::ExternalIP => entry.address().is_some(),
        _ => !entry.text().is_empty(),
    };
    let sans = node
        .addresses
        .iter()
        .take(MAX_ADDRESSES)
        .filter(is_asked_for)
        .unique_by(|entry| &entry.value)
        .map(|entry| Entry {
            kind: AddressType::San,
            value: entry.value.clone(),
        })
        .collect_vec();
    (!sans.is_empty()).then(|| view.serving(&node.name, &sans))
}

fn conditions(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
}

/// What to say if `networks.primary` has no node on it, as after a typing error.
pub fn unused_primary(cluster: &Cluster, config: &Config) -> Option<String> {
    let primary = &config.networks.primary;
    cluster
        .has_no_node_on(primary)
        .then(|| format!("no node is on networks.primary ({primary})"))
}
