//! The labels that are read on a Node or a Machine.

use serde::Deserialize;

/// The others are skipped, because every review of a Node would otherwise copy them all.
#[derive(Default, Deserialize)]
pub struct HostLabels {
    #[serde(rename = "node-restriction.kubernetes.io/nodevet-addresses")]
    pub address_digest: Option<String>,
    #[serde(rename = "cluster.x-k8s.io/cluster-name")]
    pub cluster: Option<String>,
    #[serde(rename = "cluster.x-k8s.io/control-plane")]
    pub cluster_api_control_plane: Option<String>,
    #[serde(rename = "machine.openshift.io/cluster-api-machine-role")]
    pub openshift_role: Option<String>,
    #[serde(rename = "node-role.kubernetes.io/control-plane")]
    control_plane: Option<String>,
    #[serde(rename = "node-role.kubernetes.io/master")]
    master: Option<String>,
}

impl HostLabels {
    /// As kubeadm, Talos, k0s and OpenShift spell it.
    pub fn has_control_plane_role(&self) -> bool {
        self.control_plane.is_some() || self.master.is_some()
    }
}
