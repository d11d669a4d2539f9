//! `nodevet --fleet`, with many Cluster objects that lead to a few real API servers. docs/performance.md has the method.

mod footprint;
mod heavy;
mod latency;
mod namespace_proxy;
mod publishing;
mod thousand;

use std::ops::Range;

use anyhow::Result;
use serde_json::json;

pub use self::{heavy::of_heavy_clusters, publishing::of_publishing, thousand::of_a_thousand};
use crate::{
    harness::{
        Cluster, Crd, Nodevet, Tenant, bulk::in_parallel, credentials::base64, node::NODES, until,
    },
    host::Host,
    table::Row,
};

/// A management cluster, and the API server that stands for most workload clusters.
struct Testbed {
    management: Cluster,
    workload: Cluster,
    /// In each cluster.
    hosts: usize,
}

pub async fn of_a_hundred() -> Result<Vec<Row>> {
    let testbed = Testbed::start(50).await?;
    let mut rows = vec![footprint::against_single_processes(&testbed).await?];
    rows.extend(latency::measure(&testbed).await?);
    Ok(rows)
}

fn tenant(index: usize) -> Tenant {
    Tenant::new(
        &format!("team-{}", index % 100),
        &format!("cluster-{index}"),
    )
}

impl Testbed {
    async fn start(hosts: usize) -> Result<Self> {
        let management = Cluster::builder()
            .crds([Crd::CLUSTER_API, Crd::CLUSTER])
            .without_audit_log()
            .start();
        let (management, workload) =
            tokio::try_join!(management, Cluster::builder().without_audit_log().start())?;
        in_parallel(0..hosts, async |index| {
            workload
                .admin()
                .post(NODES, &Host(index).node(&[1]))
                .await?
                .ok()
        })
        .await?;
        Ok(Self {
            management,
            workload,
            hosts,
        })
    }

    /// Adds Clusters, each with a Secret and a Machine for every host. The Machines go straight into etcd.
    async fn add(&self, clusters: Range<usize>, kubeconfig: &str) -> Result<()> {
        let etcd = self.management.etcd()?;
        in_parallel(clusters.map(tenant), async |tenant| {
            let puts = (0..self.hosts).map(Host).map(|host| {
                let mut machine = host.machine();
                let name = format!("{}-{}", tenant.name, host.name());
                let key = format!(
                    "/registry/cluster.x-k8s.io/machines/{}/{name}",
                    tenant.namespace
                );
                machine["apiVersion"] = json!("cluster.x-k8s.io/v1beta2");
                (
                    machine["metadata"]["namespace"],
                    machine["metadata"]["name"],
                ) = (json!(tenant.namespace), json!(name));
                machine["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"] = json!(tenant.name);
                json!({"request_put": {"key": base64(&key), "value": base64(&machine.to_string())}})
            });
            // etcd takes 128 operations in one transaction.
            for puts in Vec::from_iter(puts).chunks(100) {
                etcd.post("/v3/kv/txn", &json!({"success": puts}))
                    .await?
                    .ok()?;
            }
            tenant.join(&self.management, kubeconfig).await
        })
        .await
        .map(drop)
    }

    /// Starts a fleet's server, and waits until it has every host of this many clusters.
    async fn serve(&self, clusters: usize) -> Result<Nodevet> {
        self.serve_with(clusters, &[]).await
    }

    async fn serve_with(&self, clusters: usize, args: &[&str]) -> Result<Nodevet> {
        let nodevet = Nodevet::builder(&self.management)
            .without_certificate()
            .args(["--fleet"])
            .args(args)
            .start()
            .await?;
        // In steps, because each wait has its own patience.
        for wanted in [clusters / 4, clusters / 2, clusters * 3 / 4, clusters] {
            until(&format!("{wanted} clusters to be served"), async || {
                // A scrape of a large fleet is work too.
                tokio::time::sleep(std::time::Duration::from_millis(clusters as u64)).await;
                Ok(nodevet.metric("nodevet_cluster_served", &[]).await? as usize >= wanted)
            })
            .await?;
        }
        for source in ["nodes", "cluster.x-k8s.io"] {
            nodevet
                .metric_becomes(
                    "nodevet_inventory_objects",
                    &[("source", source)],
                    (clusters * self.hosts) as f64,
                )
                .await?;
        }
        Ok(nodevet)
    }
}
