//! How soon a CSR is approved in one cluster of a fleet. The management cluster's own API server plays that cluster.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use super::{Testbed, footprint::CLUSTERS, tenant};
use crate::{
    backlog::approve_blindly,
    harness::{
        Cluster, Csr, Manifest, Node, Nodevet, Relay, Tenant,
        actor::path_of,
        bulk::in_parallel,
        csr::CSRS,
        tenant::{kubeconfig_at, kubeconfig_of},
        until,
    },
    host::Host,
    reaction::Approvals,
    table::{Row, Samples, time},
};

const HOST: Host = Host(0);
const SERVED: &str = "nodevet_cluster_served";

pub async fn measure(testbed: &Testbed) -> Result<Vec<Row>> {
    let management = &testbed.management;
    let relay = Relay::start(testbed.workload.address()).await?;
    let relayed = kubeconfig_at(&relay.url(), &testbed.workload);
    in_parallel((0..CLUSTERS / 2).map(tenant), async |it| {
        management.admin().put(&it.secret(&relayed)).await
    })
    .await?;
    let nodevet = testbed.serve(CLUSTERS).await?;
    management.admin().put(&HOST.node(&[1])).await?;
    Ok(vec![
        arrivals(management, &nodevet).await?,
        beside_trouble(management, &nodevet, &relay).await?,
    ])
}

async fn with_machine(management: &Cluster, name: &str) -> Result<Tenant> {
    let tenant = Tenant::new("default", name);
    management
        .admin()
        .put(&tenant.machine(&HOST.name(), &HOST.addresses(&[1])))
        .await?;
    Ok(tenant)
}

/// In every other sample the Secret comes after the Cluster, so that nodevet must find it by asking again.
async fn arrivals(management: &Cluster, nodevet: &Nodevet) -> Result<Row> {
    let admin = management.admin();
    let mut samples = Samples::default();
    let mut approvals = Approvals::watch(admin).await?;
    for index in 0..20 {
        let tenant = with_machine(management, &format!("new-{index}")).await?;
        let csr = HOST.csr(1)?;
        management.submit_as(&HOST.name(), &csr).await?;
        let mut objects = [tenant.secret(&kubeconfig_of(management)), tenant.manifest()];
        objects.rotate_left(index % 2);
        let began = Instant::now();
        for object in &objects {
            admin.put(object).await?;
        }
        approvals.of(&csr).await?;
        samples.0.push(began.elapsed());
        admin.delete(&path_of(&tenant)?).await?;
        until("it to go", async || {
            Ok(!nodevet.metrics().await?.0.contains(&tenant.label()))
        })
        .await?;
    }
    Ok(Row {
        work: "Fleet: a Cluster and its Secret appear, its waiting CSR is approved".into(),
        nodevet: format!(
            "median {}, longest {}",
            time(samples.median()),
            time(samples.percentile(100))
        ),
        floor: String::new(),
        target: "under 1 s".into(),
        met: samples.percentile(100) < Duration::from_secs(1),
    })
}

async fn beside_trouble(management: &Cluster, nodevet: &Nodevet, relay: &Relay) -> Result<Row> {
    relay.silence();
    let flooded = Cluster::builder().without_audit_log().start().await?;
    let noisy = with_machine(management, "flooded").await?;
    let sound = with_machine(management, "sound").await?;
    noisy.join(management, &kubeconfig_of(&flooded)).await?;
    nodevet
        .metric_becomes(SERVED, &[], (CLUSTERS / 2 + 1) as f64)
        .await?;

    flooded.admin().put(&Node::new("noisy", "")).await?;
    let sans = Vec::from_iter((0..4096).map(|index| format!("host-{index}.flood.example")));
    let request = Some(Csr::serving("noisy", &sans)?.pem()?);
    let flood = try_join_all((0..2).map(async |_| -> Result<()> {
        loop {
            flooded
                .submit_as(
                    "noisy",
                    &Csr {
                        request: request.clone(),
                        ..Csr::serving("noisy", &["a"])?
                    },
                )
                .await?;
        }
    }));
    let measuring = async {
        let floor = good_csrs(management, true).await?;
        sound.join(management, &kubeconfig_of(management)).await?;
        nodevet
            .metric_becomes(SERVED, &[("cluster", &sound.label())], 1.0)
            .await?;
        anyhow::Ok((good_csrs(management, false).await?, floor))
    };
    let (samples, floor) = tokio::select! {
        measured = measuring => measured?,
        Err(error) = flood => return Err(error),
    };
    let waiting = nodevet
        .metric(
            "nodevet_inventory_objects",
            &[("cluster", &noisy.label()), ("source", "csrs")],
        )
        .await?;
    ensure!(waiting > 0.0, "the flood did not reach nodevet");
    let show = |samples: &Samples| {
        format!(
            "median {}, p99 {}",
            time(samples.median()),
            time(samples.percentile(99))
        )
    };
    Ok(Row {
        work: format!(
            "Fleet: a good CSR, while {} clusters hang and one gets {waiting} CSRs of 4,096 SANs",
            CLUSTERS / 2
        ),
        nodevet: show(&samples),
        floor: show(&floor),
        target: "median under 100 ms".into(),
        met: samples.median() < Duration::from_millis(100),
    })
}

async fn good_csrs(cluster: &Cluster, is_floor: bool) -> Result<Samples> {
    let mut approvals = Approvals::watch(cluster.admin()).await?;
    let mut samples = Samples::default();
    let kubelet = cluster.kubelet(&HOST.name())?;
    for _ in 0..100 {
        let csr = HOST.csr(1)?;
        let object = csr.object()?;
        let began = Instant::now();
        let stored = kubelet.post(CSRS, &object).await?.ok()?;
        if is_floor {
            approve_blindly(cluster.admin(), stored).await?;
        }
        approvals.of(&csr).await?;
        samples.0.push(began.elapsed());
    }
    Ok(samples)
}
