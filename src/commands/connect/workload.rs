//! One cluster with Nodes, and the taking of a snapshot of it.

use tracing::warn;

use super::{ClusterFlags, Installation, LoadedConfig};
use crate::{
    commands::{
        api_server::UntypedObject,
        error::CommandError,
        snapshot::{Content, NodeNotes, Snapshot},
    },
    k8s::{
        client::{ApiSource, Connection},
        csr::{ForeignApproval, csr_source},
        inventory::{self, Sources},
    },
    policy::Gate,
    text,
};

pub struct Workload {
    /// To the cluster that has the Nodes.
    pub connection: Connection,
    pub sources: Sources,
    pub loaded: LoadedConfig,
}

impl Workload {
    /// Finds the Machines where the flags say, or else where the installation does.
    pub async fn new(
        flags: &ClusterFlags,
        connection: Connection,
        installation: Option<&Installation>,
        loaded: LoadedConfig,
    ) -> Result<Self, CommandError> {
        let management_flag = flags.machines.management_kubeconfig();
        let management = if management_flag.is_none()
            && let Some(installation) = installation
            && let Some(path) = installation.flags.machines.management_kubeconfig()
        {
            installation.connect_with(&path).await?
        } else if management_flag == flags.machines.workload_kubeconfig() {
            connection.clone()
        } else {
            flags.connect_management().await?
        };
        let is_callers_own = flags.config.is_some() && loaded.machines.from_fleet.is_none();
        let mut loaded = loaded.with_flags(&flags.machines);
        // A release that takes its Machines from a fleet ignores its own config.
        if !is_callers_own
            && let Some(published) =
                LoadedConfig::published(&connection, loaded.machines.clone()).await?
        {
            loaded = published;
        }
        Ok(Self {
            sources: Sources::new(&connection, &management, &loaded.machines),
            connection,
            loaded,
        })
    }

    pub async fn snapshot(&self) -> Result<Snapshot, CommandError> {
        let (cluster, skipped) = self.sources.list().await?;
        for error in skipped {
            warn!("going without an optional source: {error}");
        }
        let mut snapshot = Snapshot::default();
        snapshot.cluster = cluster;
        self.add_csrs(&mut snapshot).await?;
        // To judge another approver, one must know whether a node ran while a host asked for its
        // identity.
        let may_have_run = |ForeignApproval { csr, .. }: &ForeignApproval| {
            let node = snapshot.cluster.node(&csr.node);
            csr.gate == Gate::Client
                && node.is_some_and(|it| it.is_ready && it.created < csr.meta.creation_timestamp)
        };
        if snapshot.foreign.iter().any(may_have_run) {
            read_notes(&self.connection, &mut snapshot).await?;
        }
        Ok(snapshot)
    }

    /// Also notes the time, by which their ages are told.
    pub async fn add_csrs(&self, snapshot: &mut Snapshot) -> Result<(), CommandError> {
        snapshot.taken = Some(self.connection.now());
        let add = |csr: UntypedObject| match Content::csr(&csr.fields) {
            Ok(content) => snapshot.add(&csr.meta.name, content),
            Err(cause) => warn!("ignoring CSR {}: {}", csr.meta.key(), text::excerpt(&cause)),
        };
        inventory::read(&csr_source(&self.connection), add).await?;
        Ok(())
    }
}

/// Lists the Nodes once more, for what the policy does not keep of them.
pub async fn read_notes(
    connection: &Connection,
    snapshot: &mut Snapshot,
) -> Result<(), CommandError> {
    let add = |node: UntypedObject| {
        if let Ok(name) = node.meta.name.parse() {
            snapshot.notes.insert(name, NodeNotes::read(&node.fields));
        }
    };
    inventory::read(&ApiSource::v1(connection, "", "nodes"), add).await?;
    Ok(())
}
