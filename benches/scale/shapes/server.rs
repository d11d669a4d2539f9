//! One shape in a real API server of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::shape::Shape;
use crate::{
    harness::{
        Cluster, Crd, Nodevet,
        actor::path_of,
        credentials::base64,
        review,
        tls_client::{Connection, connect},
        until, usage,
    },
    host::Host,
    table::Samples,
};

const REVIEWS: usize = 250;
const ROUNDS: usize = 10;

pub struct Figures {
    pub cpu: Duration,
    pub peak: f64,
    pub review: Duration,
}

pub async fn start() -> Result<Cluster> {
    Cluster::builder()
        .crds([Crd::CLUSTER_API])
        .without_audit_log()
        .start()
        .await
}

/// Straight into etcd, where the API server finds them.
pub async fn add(cluster: &Cluster, shape: Shape, hosts: usize) -> Result<()> {
    let etcd = cluster.etcd()?;
    let batch = if shape == Shape::ManyAddresses {
        20
    } else {
        40
    };
    let mut last = Vec::new();
    for first in (0..hosts).step_by(batch) {
        let batch = (first..hosts.min(first + batch)).map(Host);
        last = batch
            .flat_map(|host| {
                shape
                    .machines(host)
                    .into_iter()
                    .chain([shape.node(host, "")])
            })
            .collect();
        let puts =
            last.iter().map(|it| json!({"request_put": {"key": base64(&key(it)), "value": base64(&it.to_string())}}));
        etcd.post("/v3/kv/txn", &json!({"success": Vec::from_iter(puts)}))
            .await?
            .ok()?;
    }
    for object in last.iter().rev().take(2) {
        let cached = format!("{}?resourceVersion=0", path_of(object)?);
        until("the API server to see them", async || {
            Ok(cluster.admin().fetch(&cached).await?.is_success())
        })
        .await?;
    }
    Ok(())
}

fn key(object: &Value) -> String {
    let text = |key| object["metadata"][key].as_str().unwrap_or_default();
    match text("namespace") {
        "" => format!("/registry/minions/{}", text("name")),
        namespace => format!(
            "/registry/cluster.x-k8s.io/machines/{namespace}/{}",
            text("name")
        ),
    }
}

pub async fn measure(cluster: &Cluster, shape: Shape, hosts: usize) -> Result<Figures> {
    let nodevet = Nodevet::builder(cluster)
        .config(shape.config())
        .start()
        .await?;
    let cpu = at_rest(nodevet.process.id()).await?;
    let peak = usage::peak_mib(nodevet.process.id())?;

    let metrics = nodevet.metrics().await?;
    ensure!(
        metrics.sum("nodevet_inventory_objects", &[("source", "nodes")]) == hosts as f64,
        "Nodes are missing"
    );
    let wrong = metrics.sum("nodevet_node_violations", &[]);
    ensure!(
        wrong == if shape.is_wrong() { hosts as f64 } else { 0.0 },
        "{shape}: the drift audit found {wrong}"
    );

    let mut connection = Connection::over(connect(&nodevet).await?).await?;
    let mut medians = Vec::new();
    let review = |host: Host| {
        let node = shape.node(
            host,
            &format!(
                " Hostname={}",
                shape.node(host, "")["metadata"]["name"].as_str()?
            ),
        );
        Some(review::of_status_update(&shape.node(host, ""), &node).to_string())
    };
    let reviews = (0..hosts)
        .step_by(hosts / REVIEWS)
        .map(Host)
        .map(review)
        .collect::<Option<Vec<_>>>();
    let reviews = reviews.context("no name")?;
    for _ in 0..ROUNDS {
        let mut round = Samples::default();
        for review in reviews.clone() {
            let began = Instant::now();
            let answer = connection.validate(review).await?;
            round.0.push(began.elapsed());
            ensure!(answer.text.contains(r#""allowed":true"#), "{}", answer.text);
        }
        medians.push(round.median());
    }
    // A round in which the two processes wait for a core says nothing of the shape.
    Ok(Figures {
        cpu,
        peak,
        review: medians.into_iter().min().context("no round")?,
    })
}

/// The processor time once the drift audit has been through every Node, which nothing else shows.
async fn at_rest(process: u32) -> Result<Duration> {
    let mut before = usage::cpu_time(process)?;
    loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let now = usage::cpu_time(process)?;
        if now - std::mem::replace(&mut before, now) <= Duration::from_millis(20) {
            return Ok(now);
        }
    }
}
