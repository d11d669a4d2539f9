//! What is kept of one object in a file.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    api::Key,
    approver::{Csr, CsrObject},
    inventory::wire::{FactObject, FactSource, MachineObject, NodeObject},
    policy::{Fact, Machine, MachineApi, Node},
};

/// The kinds that the policy reads.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Kind {
    Node,
    Machine(MachineApi),
    Csr,
    /// The group and kind of a [`FactSource`].
    Facts(&'static str, &'static str),
    /// It looks like an object, but does not say of what kind.
    Unknown,
}

pub struct Record {
    pub kind: Kind,
    pub key: Key,
    /// Its resourceVersion.
    pub version: Option<u64>,
    pub line: u64,
    /// An error says why the object cannot be read.
    pub content: Result<Content, String>,
}

pub enum Content {
    Node(Node),
    Machine(Machine),
    /// `None` unless it is a pending kubelet CSR.
    Csr(Option<Box<Csr>>),
    /// Their origin, and the facts.
    Facts(String, Vec<Fact>),
}

impl Kind {
    /// `None` for what is of no interest. Other API groups have kinds called Node and Machine too.
    pub fn of(object: &Value) -> Option<Self> {
        let Some(name) = object["kind"].as_str() else {
            return object["metadata"]["name"].is_string().then_some(Self::Unknown);
        };
        let mut fitting = Self::matching(object, Some(name));
        let first = fitting.next()?;
        Some(if fitting.all(|other| other == first) { first } else { Self::Unknown })
    }

    /// The kinds that the items of a typed list can have, going by those of its fields that are known.
    pub fn all_in(list: &Value) -> impl Iterator<Item = Self> {
        Self::matching(list, list["kind"].as_str().map(|name| name.strip_suffix("List").unwrap_or_default()))
    }

    fn matching(object: &Value, name: Option<&str>) -> impl Iterator<Item = Self> {
        let group = object["apiVersion"].as_str().map(|version| version.split_once('/').unwrap_or_default().0);
        let facts = FactSource::ALL.iter().map(|source| Self::Facts(source.group, source.kind));
        let all = [Self::Node, Self::Csr].into_iter().chain(MachineApi::ALL.map(Self::Machine)).chain(facts);
        all.filter(move |kind| {
            let (own_group, own_name) = kind.group_and_name();
            group.is_none_or(|group| group == own_group) && name.is_none_or(|name| name.eq_ignore_ascii_case(own_name))
        })
    }

    fn group_and_name(self) -> (&'static str, &'static str) {
        match self {
            Self::Node => ("", "Node"),
            Self::Machine(api) => (api.group(), "Machine"),
            Self::Csr => ("certificates.k8s.io", "CertificateSigningRequest"),
            Self::Facts(group, name) => (group, name),
            Self::Unknown => ("", "object"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.group_and_name().1)
    }
}

impl Record {
    /// `None` for a Service, ConfigMap or the like that is not one of the few that count.
    pub fn read(kind: Kind, object: &Value, line: u64) -> Option<Self> {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
        let key = Key { namespace: field("namespace").into(), name: field("name").into() };
        let content = match kind {
            Kind::Node => typed::<NodeObject>(object).and_then(|node| {
                node.record().map(Content::Node).ok_or_else(|| "metadata.name is not a Node's name".into())
            }),
            Kind::Machine(api) => typed::<MachineObject>(object).map(|machine| Content::Machine(machine.record(api))),
            Kind::Csr => typed::<CsrObject>(object).map(|csr| Content::Csr(csr.pending().map(Box::new))),
            Kind::Facts(group, name) => {
                let source = FactSource::ALL.iter().find(|source| {
                    (source.group, source.kind) == (group, name)
                        && source.namespace.is_none_or(|namespace| namespace == key.namespace)
                        && source.name.is_none_or(|name| name == key.name)
                })?;
                typed::<FactObject>(object).map(|object| Content::Facts(source.origin(&key), source.facts(&object)))
            }
            Kind::Unknown => Err("it lacks its apiVersion or kind".into()),
        };
        let content = content.and_then(|it| if key.name.is_empty() { Err("it has no name".into()) } else { Ok(it) });
        Some(Self { kind, key, version: field("resourceVersion").parse().ok(), line, content })
    }
}

fn typed<T: DeserializeOwned>(object: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(object).map_err(|error| error.to_string())
}
