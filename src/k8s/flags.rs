//! The flags that say where Machines are, which the server and the commands share.

use super::inventory::{FromFleet, MachineScope};
use crate::policy::MachineApi;

/// Where Machines are. An empty value is the same as none, as in Go.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Machines")]
pub struct MachineFlags {
    /// Machine API to use, as GROUP or GROUP/VERSION; repeat it or use commas [default: those that the server has]
    #[arg(long, value_name = "GROUP[/VERSION]", value_delimiter = ',', value_parser = group_version)]
    api_group_version: Vec<Option<(MachineApi, Option<String>)>>,
    /// The old spelling of --api-group-version
    #[arg(long, hide = true, value_delimiter = ',', value_parser = group_version)]
    apigroup: Vec<Option<(MachineApi, Option<String>)>>,
    /// Only Machines in this namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    machine_namespace: Option<String>,
    /// Only Machines with these labels
    #[arg(long, value_name = "SELECTOR")]
    machine_selector: Option<String>,
    /// Take the Machines and the config that a fleet publishes in this namespace, and approve nothing
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    #[arg(conflicts_with_all = ["api_group_version", "apigroup", "machine_namespace", "machine_selector", "management_cluster_kubeconfig"])]
    machines_from_fleet: Option<String>,
    /// A user besides the usual cloud controllers that the published config may name in trustedWriters; repeat it for more
    #[arg(long, value_name = "USER", requires = "machines_from_fleet")]
    machines_from_fleet_writer: Vec<String>,
    /// Kubeconfig of the cluster that holds the Machines
    #[arg(long, value_name = "FILE")]
    management_cluster_kubeconfig: Option<String>,
    /// Kubeconfig of the cluster that holds the Nodes, CSRs and Lease
    #[arg(long, value_name = "FILE")]
    workload_cluster_kubeconfig: Option<String>,
}

impl MachineFlags {
    /// Which Machines count.
    pub fn scope(&self) -> MachineScope {
        MachineScope {
            apis: self
                .apigroup
                .iter()
                .chain(&self.api_group_version)
                .flatten()
                .cloned()
                .collect(),
            namespace: non_empty(&self.machine_namespace),
            selector: non_empty(&self.machine_selector),
            from_fleet: non_empty(&self.machines_from_fleet).map(|namespace| FromFleet {
                namespace,
                writers: self.machines_from_fleet_writer.clone(),
            }),
        }
    }

    /// The file that names the cluster with the Machines.
    pub fn management_kubeconfig(&self) -> Option<String> {
        non_empty(&self.management_cluster_kubeconfig)
    }

    /// The file that names the cluster with the Nodes.
    pub fn workload_kubeconfig(&self) -> Option<String> {
        non_empty(&self.workload_cluster_kubeconfig)
    }
}

pub fn non_empty(value: &Option<String>) -> Option<String> {
    value.clone().filter(|value| !value.is_empty())
}

/// Checks a namespace's name, which goes into URLs.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = text
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !is_valid {
        return Err("a namespace has only lower-case letters, digits and hyphens");
    }
    Ok(text.to_owned())
}

fn group_version(text: &str) -> Result<Option<(MachineApi, Option<String>)>, String> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let (group, version) = text.split_once('/').unwrap_or((text, ""));
    let groups = MachineApi::ALL.map(MachineApi::group).join(" or ");
    let api = MachineApi::of_group(group).ok_or(format!("the group must be {groups}"))?;
    if !version.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err("the version must be one such as v1beta1".into());
    }
    Ok(Some((api, (!version.is_empty()).then(|| version.into()))))
}
