//! Credentials and certificates that change on disk under a running nodevet.

use std::{fs, path::Path, time::Duration};

use anyhow::Result;
use serde_json::json;
use time::OffsetDateTime;

use crate::{
    checks::checks,
    cma_rbac::rule,
    harness::{
        Actor, Cluster, Crd, Credential, FaultProxy, Nodevet, eventually, pki::Authority, until,
    },
    scene::{add_host, ask_serving},
    tls_client::connect_to,
};

#[tokio::test]
async fn rotated_files_are_picked_up() -> Result<()> {
    let cluster = Cluster::builder().crds(Crd::MACHINES).start().await?;
    checks!(&cluster;
        a_new_token_is_used,
        a_new_kubeconfig_moves_the_watches_too,
        a_new_certificate_is_served_once_it_is_whole,
        a_certificate_is_served_only_while_it_is_valid,
        with_only_a_future_certificate_it_is_not_ready,
    )
}

fn replace(path: &Path, content: &str) -> Result<()> {
    let staged = path.with_extension("new");
    fs::write(&staged, content)?;
    Ok(fs::rename(staged, path)?)
}

async fn a_new_token_is_used(cluster: &Cluster) -> Result<()> {
    // Two accounts, so that the audit log shows which token was sent.
    let [old, new] = ["old", "new"].map(|name| format!("system:serviceaccount:default:{name}"));
    for user in [&old, &new] {
        cluster
            .grant(user, None, json!([rule("*", "*", &["*"])]))
            .await?;
    }
    let file = cluster.folder().join("token");
    replace(
        &file,
        &cluster.service_account_token("default", "old").await?,
    )?;
    let kubeconfig = cluster.kubeconfig_for(&Credential::TokenFile(file.clone()))?;
    let _nodevet = Nodevet::builder(cluster)
        .kubeconfig(kubeconfig)
        .start()
        .await?;
    add_host(cluster, "w0", "10.0.0.1").await?;

    replace(
        &file,
        &cluster.service_account_token("default", "new").await?,
    )?;
    until("an approval with the new token", async || {
        cluster
            .admin()
            .approved(&ask_serving(cluster, "w0", &["10.0.0.1"]).await?)
            .await?;
        Ok(cluster
            .calls_by(&new)
            .await?
            .iter()
            .any(|call| call.resource.ends_with("/approval") && call.code == 200))
    })
    .await
}

async fn a_new_kubeconfig_moves_the_watches_too(cluster: &Cluster) -> Result<()> {
    let old_endpoint = FaultProxy::start(cluster).await?;
    let kubeconfig = old_endpoint.kubeconfig(cluster)?;
    let _nodevet = Nodevet::builder(cluster)
        .kubeconfig(&kubeconfig)
        .start()
        .await?;

    replace(&kubeconfig, &fs::read_to_string(cluster.kubeconfig())?)?;
    old_endpoint.cut();
    add_host(cluster, "w1", "10.0.0.2").await?;
    cluster
        .admin()
        .approved(&ask_serving(cluster, "w1", &["10.0.0.2"]).await?)
        .await
}

async fn a_new_certificate_is_served_once_it_is_whole(cluster: &Cluster) -> Result<()> {
    let nodevet = Nodevet::builder(cluster).start().await?;
    let handshake = async |authority: &Authority| {
        let url = format!("https://{}", nodevet.webhook_port);
        Actor::new(&url, &authority.pem(), &Credential::None)?
            .fetch("/validate")
            .await
            .map(drop)
    };
    let authority = Authority::new("next")?;
    let next = authority.serving(&["127.0.0.1"])?;

    replace(&nodevet.folder.join("tls.crt"), &next.certificate)?;
    nodevet.process.logged("tls.key").await?;
    handshake(&nodevet.authority).await?;

    replace(&nodevet.folder.join("tls.key"), &next.key)?;
    eventually("the new certificate", async || handshake(&authority).await).await
}

/// Writes `tls.crt` and `tls.key`, valid for an hour from `begins`, and returns their authority.
fn write_pair(folder: &Path, begins: OffsetDateTime) -> Result<Authority> {
    let authority = Authority::new("next")?;
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])?;
    (params.not_before, params.not_after) = (begins, begins + Duration::from_hours(1));
    authority.issue(&params)?.write(folder, "tls")?;
    Ok(authority)
}

async fn a_certificate_is_served_only_while_it_is_valid(cluster: &Cluster) -> Result<()> {
    let nodevet = Nodevet::builder(cluster).start().await?;
    let address = nodevet.webhook_port.address();
    let day = Duration::from_hours(24);
    let now = OffsetDateTime::now_utc;
    for (begins, complaint) in [(now() + day, "not yet valid"), (now() - day, "expired at")] {
        write_pair(&nodevet.folder, begins)?;
        nodevet.process.logged(complaint).await?;
        connect_to(address, &nodevet.authority).await?;
    }
    let soon = write_pair(&nodevet.folder, now() + Duration::from_secs(3))?;
    eventually("its time to come", async || {
        connect_to(address, &soon).await.map(drop)
    })
    .await
}

async fn with_only_a_future_certificate_it_is_not_ready(cluster: &Cluster) -> Result<()> {
    let mut nodevet = Nodevet::builder(cluster).start().await?;
    nodevet.process.kill();
    write_pair(
        &nodevet.folder,
        OffsetDateTime::now_utc() + Duration::from_hours(24),
    )?;
    nodevet.process.respawn()?;
    nodevet.process.logged("not yet valid").await?;
    until("the cause", async || {
        Ok(nodevet
            .probes
            .fetch("/readyz")
            .await?
            .text
            .contains("no certificate"))
    })
    .await?;

    write_pair(&nodevet.folder, OffsetDateTime::now_utc())?;
    nodevet.ready().await
}
