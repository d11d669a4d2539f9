//! One cluster that is emptied and filled again for each case.

use anyhow::Result;
use serde_json::json;

use super::table::Case;
use crate::{
    audit_report::{AuditReport, nodevet_cli},
    harness::{Cluster, Crd, Nodevet, actor::path_of, csr::CSRS, node::NODES},
};

pub struct Stage {
    pub nodevet: Nodevet,
    pub cluster: Cluster,
    /// The last case's Machines and other objects.
    paths: Vec<String>,
    /// What an operator would pass to `kubectl get` for a dump.
    kinds: String,
}

impl Stage {
    pub async fn start() -> Result<Self> {
        let crds = [Crd::MACHINE_API, Crd::CLUSTER_API, Crd::NETWORK, Crd::INFRASTRUCTURE, Crd::EGRESS_IP];
        let cluster = Cluster::builder().crds(crds).without_audit_log().start().await?;
        let nodevet = Nodevet::builder(&cluster).start().await?;
        nodevet.webhook().mutating().register(&cluster).await?;

        let mut kinds = format!("nodes,csr,services,configmaps,{}", crds.map(|crd| crd.name()).join(","));
        if cluster.serves_service_cidrs().await? {
            kinds.push_str(",servicecidrs");
        }
        Ok(Self { nodevet, cluster, paths: Vec::new(), kinds })
    }

    /// Stops nodevet and stores the case's cluster. Once restarted and ready, nodevet has seen all of it.
    pub async fn set(&mut self, case: &Case) -> Result<()> {
        self.nodevet.process.kill();
        self.nodevet.set_config(&case.config.as_ref().map(serde_saphyr::to_string).transpose()?.unwrap_or_default())?;

        let admin = self.cluster.admin();
        for path in self.paths.drain(..) {
            admin.patch(&path, &json!({"metadata": {"finalizers": null}})).await?;
            admin.delete(&path).await?;
        }
        admin.delete(NODES).await?;
        admin.delete(CSRS).await?;

        for machine in &case.machines {
            self.paths.push(path_of(machine)?);
            admin.put(machine).await?;
            if machine.deleting {
                admin.delete(&path_of(machine)?).await?;
            }
        }
        for object in &case.objects {
            self.paths.push(path_of(object)?);
            admin.put(object).await?;
        }
        for node in &case.nodes {
            admin.register(node).await?.ok()?;
        }
        Ok(())
    }

    /// Audits a dump of the cluster as it is now, with the case's config and no access to the cluster.
    pub async fn audit(&self) -> Result<AuditReport> {
        let dump = self.cluster.kubectl(&["get", &self.kinds, "--all-namespaces", "-o", "yaml"]).await?;
        let config = format!("--config={}", self.nodevet.config_file().display());
        AuditReport::parse(&nodevet_cli(&self.cluster, &["audit", "-f", "-", "-o", "json", &config], &dump).await?)
    }
}
