//! Two clusters at the limits of config and addresses, and twelve that never end an item, beside an ordinary one.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::Testbed;
use crate::{
    harness::{
        FaultProxy, Nodevet, Tenant,
        bulk::{in_parallel, make_heavy},
        tenant::{kubeconfig_at, kubeconfig_of},
        usage,
    },
    host::Host,
    reaction::Approvals,
    table::{Row, Samples, time},
};

const HOST: Host = Host(0);
const ROUNDS: usize = 40;

pub async fn of_heavy_clusters() -> Result<Vec<Row>> {
    let Testbed {
        management,
        workload,
        ..
    } = &Testbed::start(0).await?;
    let admin = management.admin();
    let data = json!({"config.yaml": make_heavy(workload).await?});
    let metadata = json!({"namespace": "default", "name": "heavy"});
    admin
        .put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
        .await?;

    // The management cluster's own API server plays the ordinary cluster.
    let light = Tenant::new("default", "light");
    admin
        .put(&light.machine(&HOST.name(), &HOST.addresses(&[1])))
        .await?;
    admin.put(&HOST.node(&[1])).await?;
    light.join(management, &kubeconfig_of(management)).await?;
    let nodevet = Nodevet::builder(management)
        .without_certificate()
        .args(["--fleet"])
        .start()
        .await?;
    nodevet
        .metric_becomes("nodevet_cluster_served", &[], 1.0)
        .await?;
    for name in ["heavy-1", "heavy-2"] {
        let tenant = Tenant::new("default", name);
        tenant.join(management, &kubeconfig_of(workload)).await?;
        tenant
            .patch(
                management,
                json!({"metadata": {"annotations": {"nodevet.internal/config": "heavy"}}}),
            )
            .await?;
    }

    let mut approvals = Approvals::watch(admin).await?;
    let mut csrs = Samples::default();
    let mut probes = Samples::default();
    for _ in 0..ROUNDS {
        let csr = HOST.csr(1)?;
        let began = Instant::now();
        management.submit_as(&HOST.name(), &csr).await?;
        approvals.of(&csr).await?;
        csrs.0.push(began.elapsed());
        let began = Instant::now();
        nodevet.probes.get("/healthz").await?;
        probes.0.push(began.elapsed());
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    let proxy = FaultProxy::start(workload).await?;
    proxy.send_endless_item("/nodes");
    let endless = kubeconfig_at(&proxy.url(), workload);
    in_parallel(0..12, async |index| {
        Tenant::new("default", &format!("endless-{index}"))
            .join(management, &endless)
            .await
    })
    .await?;
    tokio::time::sleep(Duration::from_secs(45)).await;
    let peak = usage::peak_mib(nodevet.process.id())?;
    let slowest = csrs.percentile(100);
    Ok(vec![
        Row {
            work: "Fleet: a CSR while two heavy clusters are listed and audited".into(),
            nodevet: format!(
                "median {}, slowest {}; slowest probe {}",
                time(csrs.median()),
                time(slowest),
                time(probes.percentile(100))
            ),
            floor: String::new(),
            target: "under 1 s".into(),
            met: slowest < Duration::from_secs(1),
        },
        Row {
            work: "Fleet: peak memory with those two, and 12 clusters that send an endless item"
                .into(),
            nodevet: format!("{peak:.0} MiB"),
            floor: String::new(),
            target: "under the chart's 256 MiB".into(),
            met: peak < 256.0,
        },
    ])
}
