//! A Node as the API server sends it.
//!
//! Short texts are kept inline. In the heap of a large cluster, each small allocation of a review lands on cold memory.

use std::{collections::HashSet, fmt, net::IpAddr};

use compact_str::{CompactString, format_compact};
use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, SeqAccess, Visitor},
};

use super::labels::HostLabels;
use crate::{
    k8s::client::{Meta, Object},
    policy::{AddressDigest, AddressType, Entry, MAX_ADDRESSES, Node},
};

/// About how many bytes a record takes in a cluster.
pub const RECORD_WEIGHT: usize = 384;
/// The same for an address, with its place in the indexes.
const ADDRESS_WEIGHT: usize = 256;

/// A Node.
#[derive(Deserialize)]
pub struct NodeObject {
    metadata: Meta,
    spec: Option<HostSpec>,
    status: Option<NodeStatus>,
}

/// The `spec` of a Node or a Machine.
#[derive(Deserialize)]
pub struct HostSpec {
    #[serde(rename = "providerID")]
    provider_id: Option<Box<str>>,
    /// Only a Machine has it.
    #[serde(rename = "clusterName")]
    pub cluster_name: Option<String>,
}

impl HostSpec {
    pub fn provider_id(&self) -> Option<Box<str>> {
        self.provider_id.clone().filter(|id| !id.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeStatus {
    addresses: Option<Capped<NodeAddress>>,
    conditions: Option<Capped<Condition>>,
    daemon_endpoints: Option<DaemonEndpoints>,
    volumes_in_use: Option<Capped<String>>,
}

/// An item of `status.addresses`, as it is spelled.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct NodeAddress {
    r#type: CompactString,
    address: Option<CompactString>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    /// Text, so that a time which cannot be read spoils nothing else.
    last_transition_time: Option<CompactString>,
    last_heartbeat_time: Option<CompactString>,
    reason: Option<CompactString>,
    r#type: CompactString,
    status: CompactString,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DaemonEndpoints {
    kubelet_endpoint: Option<DaemonEndpoint>,
}

#[derive(Deserialize)]
struct DaemonEndpoint {
    #[serde(rename = "Port")]
    port: Option<i64>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "alpha.kubernetes.io/provided-node-ip")]
    provided_node_ip: String,
}

impl NodeObject {
    /// `status.addresses`. Position for position, they are the record's entries.
    pub fn addresses(&self) -> &[NodeAddress] {
        self.list(|status| &status.addresses)
    }

    /// What the cluster must hear of, as against `stored`: conditions that have turned, and a change of volumes.
    pub fn status_changes(&self, stored: &Self) -> Vec<String> {
        let known: HashSet<_> = stored.conditions().collect();
        let turned = self.conditions().filter(|it| !known.contains(it));
        let mut changes: Vec<_> = turned.map(String::from).collect();
        if self.volumes() != stored.volumes() {
            changes.push("volumesInUse".into());
        }
        changes
    }

    fn conditions(&self) -> impl Iterator<Item = CompactString> {
        let conditions = self.list(|status| &status.conditions).iter();
        conditions.map(|it| format_compact!("{}={}", it.r#type, it.status))
    }

    fn volumes(&self) -> HashSet<&String> {
        self.list(|status| &status.volumes_in_use).iter().collect()
    }

    /// Whether it is Ready, and has been since before `time`.
    pub fn was_ready_before(&self, time: Option<Timestamp>) -> bool {
        let since = self.ready_changed().max(self.metadata.creation_timestamp);
        self.is_ready() && since < time
    }

    /// When its kubelet last wrote its status, as it is spelled. Empty if it does not say.
    pub fn heartbeat(&self) -> &str {
        let ready = self
            .ready()
            .and_then(|it| it.last_heartbeat_time.as_deref());
        ready.unwrap_or_default()
    }

    fn is_ready(&self) -> bool {
        self.ready().is_some_and(|it| it.status == "True")
    }

    fn ready_changed(&self) -> Option<Timestamp> {
        self.ready()?.last_transition_time.as_ref()?.parse().ok()
    }

    fn ready(&self) -> Option<&Condition> {
        self.list(|status| &status.conditions)
            .iter()
            .find(|condition| condition.r#type == "Ready")
    }

    fn list<T>(&self, field: fn(&NodeStatus) -> &Option<Capped<T>>) -> &[T] {
        self.status
            .as_ref()
            .and_then(|status| field(status).as_ref())
            .map_or(&[], |capped| &capped.0)
    }

    /// What the policy keeps of it. `None` if the name is one that no API server would store.
    pub fn record(&self) -> Option<Node> {
        let labels: HostLabels = self.metadata.labels();
        let is_ready = self.is_ready();
        let not_ready_since = match self.ready() {
            _ if is_ready => None,
            Some(_) => self.ready_changed(),
            None => self.metadata.creation_timestamp,
        };
        // A kubelet registers with this reason. kube-controller-manager replaces it if the kubelet falls silent.
        let is_starting = self.ready().is_none_or(|condition| {
            condition.reason.as_deref() == Some("KubeletNotReady")
                && not_ready_since <= self.metadata.creation_timestamp
        });
        Some(Node {
            name: self.metadata.name.parse().ok()?,
            uid: self.metadata.uid.as_str().into(),
            created: self.metadata.creation_timestamp,
            provider_id: self.spec.as_ref().and_then(HostSpec::provider_id),
            addresses: self.addresses().iter().map(NodeAddress::entry).collect(),
            digest: labels
                .address_digest
                .as_deref()
                .and_then(AddressDigest::read),
            provided_ips: self.provided_ips().unwrap_or_default(),
            is_control_plane: labels.has_control_plane_role(),
            is_ready,
            is_starting: is_starting && !is_ready,
            not_ready_since,
            kubelet_port: self.kubelet_port(),
        })
    }

    fn kubelet_port(&self) -> Option<u16> {
        let endpoints = self.status.as_ref()?.daemon_endpoints.as_ref()?;
        let port = endpoints.kubelet_endpoint.as_ref()?.port?;
        port.try_into().ok().filter(|port| *port != 0)
    }

    /// One for each IP family.
    fn provided_ips(&self) -> Option<Box<[IpAddr]>> {
        let annotations: Annotations = self.metadata.annotations()?;
        let ips = annotations
            .provided_node_ip
            .split(',')
            .take(2)
            .filter_map(|ip| ip.trim().parse::<IpAddr>().ok());
        Some(ips.map(|ip| ip.to_canonical()).collect())
    }
}

impl NodeAddress {
    /// An entry that no cloud controller reports, so that it writes its own list at its next pass.
    pub fn refresh(node: &str) -> Self {
        Self {
            r#type: "Refresh".into(),
            address: Some(node.into()),
        }
    }

    fn entry(&self) -> Entry {
        let kind = match self.r#type.parse() {
            Ok(AddressType::San) | Err(_) => AddressType::Other,
            Ok(kind) => kind,
        };
        Entry::read(kind, self.address.as_deref().unwrap_or_default())
    }
}

impl Object for NodeObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn weight(&self, _: usize) -> usize {
        let provider_id = self
            .spec
            .as_ref()
            .and_then(HostSpec::provider_id)
            .unwrap_or_default();
        RECORD_WEIGHT
            + self.metadata.uid.len()
            + provider_id.len()
            + self.addresses().len() * ADDRESS_WEIGHT
    }
}

/// Keeps just enough of a list to see that it is too long. Failing on it would let it past a webhook that fails open.
struct Capped<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Capped<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Capped<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
            if self.0.len() > MAX_ADDRESSES {
                IgnoredAny.visit_seq(items)?;
                break;
            }
        }
        Ok(self)
    }
}
