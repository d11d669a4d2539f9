//! Installs the chart on a real control plane and replays incidents from the field. `make demo` runs it.
//!
//! Every answer shown is the API server's own, and a wrong one ends the demo with an error.

mod check;
mod fleet;
mod incidents;
mod join;
mod operator;
mod show;

use std::fs;

use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use crate::harness::{
    self, Cluster, Crd, Release,
    kubelet::{BY_INTERNAL_IP, StandIn},
};

/// With `$KEEP`, the cluster stays up until Ctrl-C.
#[tokio::test]
#[ignore = "`make demo` runs it"]
async fn run() -> Result<()> {
    harness::process::quiet();
    // Returning, unlike dying of the signal, stops the processes and removes their folder.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut stopped = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };

    show::heading("Starting etcd, kube-apiserver and kube-controller-manager on loopback");
    let builder = Cluster::builder().crds(Crd::MACHINES).crds([Crd::CLUSTER]);
    let cluster = tokio::select! {
        cluster = builder.api_server_arg(BY_INTERNAL_IP).signing().start() => cluster?,
        () = stopped() => bail!("interrupted"),
    };
    let (release, _kubelets) = tokio::select! {
        played = play(&cluster) => played?,
        () = stopped() => bail!("interrupted"),
    };
    if harness::setting::<String>("KEEP")?.is_some() {
        show_the_way_in(&release)?;
        stopped().await;
    }
    Ok(())
}

async fn play(cluster: &Cluster) -> Result<(Release<'_>, Vec<StandIn>)> {
    let version = cluster.admin().get("/version").await?;
    show::note(format!(
        "Kubernetes {} is at {}",
        version["gitVersion"].as_str().unwrap_or("?"),
        cluster.url()
    ));
    incidents::store_hosts(cluster).await?;

    let kubelets = check::finds_the_wrong_address(cluster).await?;
    let mut values = operator::suggest(cluster).await?;

    show::heading("Installing the chart");
    show::request(
        "operator",
        "helm install nodevet charts/nodevet -n nodevet --create-namespace -f values.yaml",
    );
    let mut release = Release::install(cluster, &values).await?;
    release.start().await?;
    show::note(format!(
        "{} replicas run with the Deployment's arguments and ServiceAccount",
        release.pods.len()
    ));

    operator::status(cluster).await?;

    incidents::the_storage_nic_comes_first(cluster).await?;
    incidents::unconfigured_nics_come_first(cluster).await?;
    incidents::a_service_ip_becomes_the_address(cluster).await?;
    incidents::none_becomes_the_host_name(cluster).await?;
    incidents::a_node_asks_for_anothers_certificate(cluster).await?;

    show::heading("Repairing instead of denying");
    show::request("operator", "helm upgrade, with config.mode=repair");
    values["config"]["mode"] = "repair".into();
    release.upgrade(&values).await?;
    release
        .until_probe("repair mode", |answer| {
            answer.is_success() && !answer.warnings.is_empty()
        })
        .await?;
    incidents::the_list_is_repaired(cluster).await?;

    join::worker_0_joins(cluster).await?;
    fleet::two_clusters_are_served(cluster).await?;
    show::heading("Every outcome was as expected.");
    Ok((release, kubelets))
}

fn show_the_way_in(release: &Release<'_>) -> Result<()> {
    let cluster = release.cluster;
    let tools = fs::canonicalize(cluster.tools().program("kubectl")?.with_file_name(""))?;
    println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
    println!("  export KUBECONFIG={}", cluster.kubeconfig().display());
    println!("  export PATH=\"{}:$PATH\"", tools.display());
    println!("  kubectl get nodes,csr,events");
    println!("  {} audit", harness::nodevet::binary()?.display());
    println!(
        "  tail -f {}/nodevet-*/nodevet.log",
        cluster.folder().display()
    );
    Ok(())
}
