//! Starting and stopping, on a cluster that has no Machine API at first.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    checks::checks,
    harness::{Cluster, Crd, Node, Nodevet, nodevet::Builder},
    scene::{add_host, ask_serving},
};

#[tokio::test]
async fn nodevet_starts_or_says_why_not() -> Result<()> {
    let cluster = Cluster::builder().start().await?;
    checks!(&cluster;
        a_bad_flag_is_named_in_one_line,
        a_bad_config_value_is_named_in_one_line,
        a_bad_certificate_path_is_named_in_one_line,
        a_bad_kubeconfig_path_is_named_in_one_line,
        a_taken_port_is_named_in_one_line,
        a_missing_config_file_means_the_defaults,
        with_no_certificate_there_is_no_webhook,
        json_logs_are_json_to_the_clean_end,
        the_rules_that_need_no_machine_work_without_the_crd,
        a_crd_installed_later_is_picked_up,
    )
}

async fn stops_with_one_line(builder: Builder<'_>, naming: &str) -> Result<()> {
    let mut nodevet = builder.spawn()?;
    let status = nodevet.process.exited().await?;
    let log = nodevet.log();
    ensure!(status.code() == Some(2), "{status} for {naming}: {log}");
    ensure!(
        log.lines().count() == 1 && log.contains(naming),
        "expected one line with {naming}: {log}"
    );
    Ok(())
}

async fn a_bad_flag_is_named_in_one_line(cluster: &Cluster) -> Result<()> {
    for (flag, value) in [
        ("--no-such-flag", "1"),
        ("--leader-elect", "perhaps"),
        ("--leader-elect-lease-duration", "137"),
        ("--max-concurrent-reconciles", "many"),
        ("--api-group-version", "apps/v1"),
        ("--metrics-bind-address", "127.0.0.1:port"),
        ("--tls-min-version", "VersionTLS99"),
    ] {
        stops_with_one_line(
            Nodevet::builder(cluster).args([format!("{flag}={value}")]),
            flag,
        )
        .await?;
    }
    Ok(())
}

async fn a_bad_config_value_is_named_in_one_line(cluster: &Cluster) -> Result<()> {
    for (config, key) in [
        ("mode: strict", "mode"),
        ("network: {}", "network"),
        ("networks: {primary: [10.0.0.0/33]}", "networks.primary"),
        ("nodeClientCert: {window: soon}", "window"),
        ("warnOnly: [Ugly]", "warnOnly"),
    ] {
        stops_with_one_line(Nodevet::builder(cluster).config(config), key).await?;
    }
    Ok(())
}

async fn a_bad_certificate_path_is_named_in_one_line(cluster: &Cluster) -> Result<()> {
    fs::write(cluster.folder().join("prose.pem"), "not a certificate\n")?;
    for flag in ["--tls-cert-file", "--tls-private-key-file"] {
        for file in ["absent.pem", "prose.pem"] {
            let arg = format!("{flag}={}", cluster.folder().join(file).display());
            stops_with_one_line(Nodevet::builder(cluster).args([arg]), file).await?;
        }
    }
    Ok(())
}

async fn a_bad_kubeconfig_path_is_named_in_one_line(cluster: &Cluster) -> Result<()> {
    let arg = format!(
        "--workload-cluster-kubeconfig={}",
        cluster.folder().join("absent.kubeconfig").display()
    );
    stops_with_one_line(Nodevet::builder(cluster).args([arg]), "absent.kubeconfig").await
}

async fn a_taken_port_is_named_in_one_line(cluster: &Cluster) -> Result<()> {
    let taken = cluster.address().to_string();
    stops_with_one_line(
        Nodevet::builder(cluster).args([format!("--webhook-bind-address={taken}")]),
        &taken,
    )
    .await
}

async fn a_missing_config_file_means_the_defaults(cluster: &Cluster) -> Result<()> {
    let arg = format!(
        "--config={}",
        cluster.folder().join("absent.yaml").display()
    );
    let nodevet = Nodevet::builder(cluster).args([arg]).start().await?;
    let line = nodevet.process.logged("absent.yaml").await?;
    assert!(line.contains("WARN"), "{line}");
    Ok(())
}

async fn with_no_certificate_there_is_no_webhook(cluster: &Cluster) -> Result<()> {
    let nodevet = Nodevet::builder(cluster)
        .without_certificate()
        .start()
        .await?;
    assert!(
        tokio::net::TcpStream::connect(nodevet.webhook_port.address())
            .await
            .is_err()
    );
    assert!(
        nodevet
            .metrics()
            .await?
            .values("nodevet_certificate_expiry_timestamp_seconds", &[])
            .is_empty()
    );
    Ok(())
}

async fn json_logs_are_json_to_the_clean_end(cluster: &Cluster) -> Result<()> {
    let mut nodevet = Nodevet::builder(cluster)
        .args(["--log-format=json", "-v=4"])
        .start()
        .await?;
    nodevet.probes.get("/healthz").await?;
    assert_eq!(nodevet.process.terminate().await?.code(), Some(0));
    let lines: Vec<Value> = nodevet
        .log()
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    assert!(
        !lines.is_empty() && lines.iter().all(|line| line["level"].is_string()),
        "{lines:?}"
    );
    Ok(())
}

async fn the_rules_that_need_no_machine_work_without_the_crd(cluster: &Cluster) -> Result<()> {
    let nodevet = Nodevet::builder(cluster)
        .config("nodesWithoutMachine: {approveIn: [10.0.0.0/24]}")
        .start()
        .await?;
    nodevet.webhook().register(cluster).await?;
    let kubelet = cluster.kubelet("bare")?;
    assert_eq!(
        kubelet
            .register(&Node::new("bare", "InternalIP=10.0.0.1 Hostname=None"))
            .await?
            .code,
        403
    );
    kubelet
        .register(&Node::new("bare", "InternalIP=10.0.0.1 Hostname=bare"))
        .await?
        .ok()?;
    cluster
        .admin()
        .approved(&ask_serving(cluster, "bare", &["bare", "10.0.0.1"]).await?)
        .await?;
    assert_eq!(
        nodevet
            .metrics()
            .await?
            .values("nodevet_inventory_synced", &[]),
        [1.0; 4]
    );
    Ok(())
}

async fn a_crd_installed_later_is_picked_up(cluster: &Cluster) -> Result<()> {
    let _nodevet = Nodevet::builder(cluster).start().await?;
    let csr = ask_serving(cluster, "adopted", &["10.0.1.1"]).await?;
    cluster.admin().event(&csr.name, "NoMachine").await?;
    cluster.install_crds(&[Crd::MACHINE_API]).await?;
    add_host(cluster, "adopted", "10.0.1.1").await?;
    cluster.admin().approved(&csr).await
}
