//! A Machine of either API, in any version.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{labels::HostLabels, node::HostSpec};
use crate::{
    k8s::client::{Key, Meta, Object},
    policy::{MAX_ADDRESSES, Machine, MachineApi, MachineId, NodeName, Role},
};

/// The label by which Cluster API says whose a Machine is.
pub const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// A Machine.
#[derive(Deserialize)]
pub struct MachineObject {
    metadata: Meta,
    spec: Option<HostSpec>,
    status: Option<MachineStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineStatus {
    /// Untyped, so that one bad entry spoils no other.
    addresses: Value,
    node_ref: Option<Map<String, Value>>,
    #[serde(rename = "authoritativeAPI")]
    authoritative_api: Option<String>,
}

impl MachineObject {
    /// The id of the Machine with this key.
    pub fn id(api: MachineApi, key: &Key) -> MachineId {
        MachineId {
            api,
            namespace: key.namespace.as_str().into(),
            name: key.name.as_str().into(),
        }
    }

    /// What the policy keeps of it.
    pub fn record(&self, api: MachineApi) -> Machine {
        let no_status = MachineStatus::default();
        let status = self.status.as_ref().unwrap_or(&no_status);
        let entries = status.addresses.as_array().into_iter().flatten();
        let entries = entries.filter_map(|entry| {
            Some((
                entry["type"].as_str()?.parse().ok()?,
                entry["address"].as_str()?,
            ))
        });
        let node = status
            .node_ref
            .as_ref()
            .and_then(|node_ref| node_ref.get("name")?.as_str());
        let mut labels: HostLabels = self.metadata.labels();
        let cluster = labels
            .cluster
            .take()
            .or_else(|| self.spec.as_ref()?.cluster_name.clone());
        Machine {
            id: Self::id(api, &self.metadata.key()),
            uid: self.metadata.uid.as_str().into(),
            cluster: cluster.unwrap_or_default().into(),
            role: role(&labels),
            provider_id: self.spec.as_ref().and_then(HostSpec::provider_id),
            // A Machine bound to a name that cannot exist is still not free for the taking.
            node: node
                .filter(|name| !name.is_empty())
                .map(|name| name.parse().unwrap_or_else(|_| NodeName::unknown())),
            addresses: entries
                .flat_map(|(kind, text)| Machine::usable(kind, text))
                .take(MAX_ADDRESSES)
                .collect(),
            authority: match status.authoritative_api.as_deref() {
                Some("MachineAPI") => Some(MachineApi::OpenShift),
                Some("ClusterAPI") => Some(MachineApi::ClusterApi),
                _ => None,
            },
            created: self.metadata.creation_timestamp,
            is_deleting: self.metadata.deletion_timestamp.is_some(),
        }
    }
}

fn role(labels: &HostLabels) -> Option<Role> {
    if labels.cluster_api_control_plane.is_some() || labels.has_control_plane_role() {
        return Some(Role::ControlPlane);
    }
    match labels.openshift_role.as_deref()? {
        "master" | "control-plane" => Some(Role::ControlPlane),
        _ => Some(Role::Worker),
    }
}

impl Object for MachineObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
