//! Takes a snapshot from an API server or from files.

use std::{collections::BTreeMap, path::PathBuf};

use tracing::warn;

use super::{Error, dump, snapshot::Snapshot};
use crate::{
    api::Credentials,
    approver::{CsrObject, csr_source},
    cli::scope::MachineFlags,
    inventory,
};

/// Where to read.
#[derive(Debug, clap::Args)]
pub struct Origin {
    /// Read `kubectl get -o yaml|json` output and no cluster: a file, a folder, or - for standard input; repeatable
    #[arg(short, long, value_name = "PATH", num_args = 1)]
    #[arg(conflicts_with_all = ["kubeconfig", "context", "management_cluster_kubeconfig", "workload_cluster_kubeconfig"])]
    filename: Vec<PathBuf>,
    /// Kubeconfig to use [default: $KUBECONFIG, the pod's own account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Context of the kubeconfig to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    machines: MachineFlags,
}

impl Origin {
    pub(super) async fn read(&self) -> Result<Snapshot, Error> {
        let scope = self.machines.scope();
        match self.filename.as_slice() {
            [] => self.list().await,
            _ if scope.selector.is_some() => Err(Error::SelectorOnFiles),
            paths => Ok(dump::read(paths, scope)?),
        }
    }

    async fn list(&self) -> Result<Snapshot, Error> {
        let credentials = Credentials { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        let (workload, sources) = self.machines.connect(credentials).await?;
        let (cluster, skipped) = sources.list().await?;
        skipped.iter().for_each(|error| warn!("going without an optional source: {error}"));

        let mut csrs = BTreeMap::new();
        let each = |object: CsrObject| csrs.extend(object.pending().map(|csr| (csr.meta.name.clone(), csr)));
        inventory::read(&csr_source(&workload), each).await?;
        Ok(Snapshot { cluster, csrs, unreadable: 0 })
    }
}
