//! A fleet that publishes each cluster's Machines: its memory, its writes at rest, and how soon a webhook knows a change.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Testbed, footprint::CLUSTERS, namespace_proxy::NamespaceProxy, tenant};
use crate::{
    harness::{
        Cluster, Node, Nodevet,
        actor::path_of,
        bulk::in_parallel,
        metrics::Metrics,
        node::addresses,
        review,
        tenant::{kubeconfig_at, kubeconfig_of},
        usage,
    },
    table::{Row, Samples, count, time},
};

const PUBLISH: &str = "--fleet-publish-to=nodevet";
const PUBLISHED: &str = "nodevet_cluster_published";
const REST: Duration = Duration::from_secs(30);
const CHANGES: u8 = 100;

pub async fn of_publishing() -> Result<Vec<Row>> {
    let mut rows = of_a_hundred().await?;
    for hosts in [50, 5000] {
        rows.extend(of_changes(hosts).await?);
    }
    Ok(rows)
}

/// All clusters lead to one API server, where each gets a namespace of its own.
async fn of_a_hundred() -> Result<Vec<Row>> {
    let testbed = Testbed::start(50).await?;
    let workload = &testbed.workload;
    let proxy = NamespaceProxy::start(workload).await?;
    workload.namespace("nodevet").await?;
    in_parallel(0..CLUSTERS, async |index| {
        workload.namespace(&format!("nodevet-{index}")).await?;
        testbed
            .add(
                index..index + 1,
                &kubeconfig_at(&proxy.url(index), workload),
            )
            .await
    })
    .await?;
    let nodevet = testbed.serve_with(CLUSTERS, &[PUBLISH]).await?;
    nodevet
        .metric_becomes(PUBLISHED, &[], CLUSTERS as f64)
        .await?;

    let before = [
        writes(workload, "configmaps").await?,
        writes(workload, "leases").await?,
    ];
    tokio::time::sleep(REST).await;
    let config_maps = writes(workload, "configmaps").await? - before[0];
    let leases = writes(workload, "leases").await? - before[1];
    let peak = usage::peak_mib(nodevet.process.id())?;
    Ok(vec![
        Row {
            work: format!("Publishing: peak memory, {CLUSTERS} clusters of 50 nodes"),
            nodevet: format!("{peak:.1} MiB"),
            floor: String::new(),
            target: "under 64 MiB".into(),
            met: peak < 64.0,
        },
        Row {
            work: format!(
                "Publishing: writes at rest in {} s, {CLUSTERS} clusters",
                REST.as_secs()
            ),
            nodevet: format!("{config_maps} to ConfigMaps, {leases} to Leases"),
            floor: String::new(),
            target: "only to Leases".into(),
            met: config_maps == 0,
        },
    ])
}

/// From sending a Machine's new IP until the webhook admits that IP.
async fn of_changes(hosts: usize) -> Result<Vec<Row>> {
    let testbed = Testbed {
        hosts,
        ..Testbed::start(0).await?
    };
    let Testbed {
        management,
        workload,
        ..
    } = &testbed;
    workload.namespace("nodevet").await?;
    testbed.add(0..1, &kubeconfig_of(workload)).await?;
    let machine = tenant(0).machine("probe", "InternalIP=172.30.0.1");
    management.admin().put(&machine).await?;
    let stored = Node::new("probe", "InternalIP=172.30.0.1");
    workload.admin().put(&stored).await?;
    let _fleet = Nodevet::builder(management)
        .without_certificate()
        .args(["--fleet", PUBLISH])
        .start()
        .await?;
    let webhook = Nodevet::builder(workload)
        .args(["--machines-from-fleet=nodevet"])
        .start()
        .await?;
    webhook
        .metric_becomes(
            "nodevet_inventory_objects",
            &[("source", "cluster.x-k8s.io")],
            hosts as f64 + 1.0,
        )
        .await?;

    let before = writes(workload, "configmaps").await?;
    let status = format!("{}/status", path_of(&machine)?);
    let mut samples = Samples::default();
    let mut patches = Samples::default();
    for change in 1..=CHANGES {
        let address = format!("InternalIP=172.30.1.{change}");
        let review = review::of_status_update(&stored, &Node::new("probe", &address));
        let is_admitted = async || {
            anyhow::Ok(
                webhook.https.post("/validate", &review).await?.ok()?["response"]["allowed"]
                    == true,
            )
        };
        ensure!(
            !is_admitted().await?,
            "{address} was admitted before the Machine had it"
        );
        let began = Instant::now();
        management
            .admin()
            .patch(
                &status,
                &json!({"status": {"addresses": addresses(&address)}}),
            )
            .await?
            .ok()?;
        patches.0.push(began.elapsed());
        while !is_admitted().await? {
            ensure!(
                began.elapsed() < Duration::from_secs(30),
                "{address} was never admitted"
            );
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        samples.0.push(began.elapsed());
    }
    let rewritten = (writes(workload, "configmaps").await? - before) as f64 / f64::from(CHANGES);
    let hosts = count(hosts);
    Ok(vec![
        Row {
            work: format!(
                "Publishing: from a Machine's change to the webhook's new answer, {hosts} Machines"
            ),
            nodevet: format!(
                "median {}, p99 {}",
                time(samples.median()),
                time(samples.percentile(99))
            ),
            floor: format!("the Machine's write: {}", time(patches.median())),
            target: "median under 100 ms".into(),
            met: samples.median() < Duration::from_millis(100),
        },
        Row {
            work: format!("Publishing: ConfigMaps written for one change, {hosts} Machines"),
            nodevet: format!("{rewritten:.1}"),
            floor: "1".into(),
            target: "2 at any size".into(),
            met: rewritten < 2.05,
        },
    ])
}

/// As the API server counts them. Its own Lease and ConfigMaps rarely change.
async fn writes(cluster: &Cluster, resource: &str) -> Result<usize> {
    let metrics = Metrics::scrape(cluster.admin()).await?;
    let of = |verb| {
        metrics.sum(
            "apiserver_request_total",
            &[("resource", resource), ("verb", verb)],
        )
    };
    Ok(["POST", "PUT", "PATCH", "DELETE"]
        .map(of)
        .iter()
        .sum::<f64>() as usize)
}
