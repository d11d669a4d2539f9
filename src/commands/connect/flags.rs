//! The flags that say which cluster a command is about, and by which config.

use std::{path::PathBuf, time::Duration};

use super::{KubectlFlags, LoadedConfig};
use crate::{
    commands::error::CommandError,
    k8s::{
        client::{Connection, Credentials, Key},
        flags::{MachineFlags, namespace},
    },
    policy::{NodeName, config::parse_duration},
};

#[derive(clap::Args)]
pub struct ClusterFlags {
    /// Config file or chart values to judge by [default: the installed config]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// One cluster of a fleet, reached through the management cluster
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = cluster_key)]
    #[arg(conflicts_with = "workload_cluster_kubeconfig")]
    pub workload_cluster: Option<Key>,
    #[command(flatten)]
    pub kubectl: KubectlFlags,
    #[command(flatten)]
    pub machines: MachineFlags,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "A fleet")]
pub struct FleetScope {
    /// Every workload cluster of this Cluster API management cluster
    #[arg(long, conflicts_with_all = ["workload_cluster", "workload_cluster_kubeconfig"])]
    pub fleet: bool,
    /// Only Clusters with these labels
    #[arg(long, value_name = "SELECTOR", requires = "fleet")]
    pub fleet_selector: Option<String>,
    /// How long one cluster may take to be read
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    #[arg(hide_short_help = true)]
    pub cluster_timeout: Duration,
}

impl ClusterFlags {
    /// What `--config` names.
    pub fn given_config(&self) -> Result<Option<LoadedConfig>, CommandError> {
        self.config.as_deref().map(LoadedConfig::read).transpose()
    }

    /// To the cluster that has the Nodes.
    pub async fn connect_workload(&self) -> Result<Connection, CommandError> {
        self.connect(self.machines.workload_kubeconfig()).await
    }

    /// To the cluster that has the Machines.
    pub async fn connect_management(&self) -> Result<Connection, CommandError> {
        self.connect(self.machines.management_kubeconfig()).await
    }

    async fn connect(&self, own_kubeconfig: Option<String>) -> Result<Connection, CommandError> {
        let Some(path) = own_kubeconfig else {
            return self.kubectl.connect().await;
        };
        let credentials = Credentials {
            kubeconfig: Some(path.into()),
            context: None,
        };
        Ok(Connection::open(credentials).await?)
    }
}

fn cluster_key(text: &str) -> Result<Key, &'static str> {
    match text.split_once('/') {
        Some((space, name)) if !space.is_empty() && name.parse::<NodeName>().is_ok() => Ok(Key {
            namespace: namespace(space)?,
            name: name.into(),
        }),
        _ => Err("it must be a Cluster's NAMESPACE/NAME"),
    }
}

/// A value parser for a node's name, with or without kubectl's `node/`.
pub fn node_name(text: &str) -> Result<NodeName, &'static str> {
    let name = match text.split_once('/') {
        Some(("node" | "nodes" | "no", name)) => name,
        _ => text,
    };
    name.parse().map_err(|_| "it is not a Node's name")
}
