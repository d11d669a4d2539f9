//! Where `audit`, `explain` and `suggest` get their snapshot: from files, or from an API server.

use std::path::PathBuf;

use tracing::warn;

use super::{
    connect::{self, ClusterFlags, LoadedConfig},
    dump,
    error::CommandError,
    progress,
    snapshot::Snapshot,
};
use crate::k8s::client::Connection;

const NOT_WITH_FILES: [&str; 10] = [
    "machines_from_fleet",
    "kubeconfig",
    "context",
    "cluster",
    "user",
    "server",
    "token",
    "management_cluster_kubeconfig",
    "workload_cluster_kubeconfig",
    "workload_cluster",
];

#[derive(clap::Args)]
pub struct InputFlags {
    /// Read a dump and no cluster: a file, a folder, or - for standard input; repeatable
    #[arg(short, long, value_name = "PATH", num_args = 1, conflicts_with_all = NOT_WITH_FILES)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

pub struct Input {
    pub snapshot: Snapshot,
    pub loaded: LoadedConfig,
    /// `None` for files.
    pub connection: Option<Connection>,
}

impl InputFlags {
    pub async fn read(&self) -> Result<Input, CommandError> {
        if !self.filename.is_empty() {
            return self.read_files();
        }
        let workload = match connect::workload(&self.cluster).await {
            Err(CommandError::Connection(error)) => return Err(CommandError::NoCluster(error)),
            other => other?,
        };
        progress::doing("listing Nodes, Machines and CSRs");
        Ok(Input {
            snapshot: workload.snapshot().await?,
            loaded: workload.loaded,
            connection: Some(workload.connection),
        })
    }

    fn read_files(&self) -> Result<Input, CommandError> {
        if self.cluster.machines.scope().selector.is_some() {
            return Err(CommandError::SelectorOnFiles);
        }
        let given = self.cluster.given_config()?;
        let mut loaded = given
            .unwrap_or_else(|| LoadedConfig::defaults("no --config was given"))
            .with_flags(&self.cluster.machines);
        if loaded.machines.selector.take().is_some() {
            warn!("machines.selector does not apply to files: give it to `kubectl get -l`");
        }
        Ok(Input {
            snapshot: dump::read(&self.filename, loaded.machines.clone())?,
            loaded,
            connection: None,
        })
    }
}
