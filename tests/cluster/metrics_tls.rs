//! Metrics over HTTPS, as later revisions of cluster-machine-approver are started.

use std::fs;

use anyhow::Result;
use rcgen::{CertificateParams, DnType, date_time_ymd};
use serde_json::json;

use crate::{
    checks::checks,
    harness::{
        Actor, Cluster, Credential, Nodevet,
        nodevet::Builder,
        pki::{Authority, Identity},
        until,
    },
};

#[tokio::test]
async fn metrics_are_served_over_https_to_those_who_may_read_them() -> Result<()> {
    let cluster = Cluster::builder().start().await?;
    checks!(&cluster;
        a_mounted_certificate_needs_no_flag_and_tokens_are_reviewed,
        a_client_ca_and_a_name_stand_in_for_the_api_server,
        half_of_a_pair_of_flags_is_named,
        an_expired_certificate_is_blamed_on_its_own_flag,
    )
}

fn scraper(nodevet: &Nodevet, authority: &Authority, credential: Credential) -> Result<Actor> {
    Actor::new(
        &format!("https://{}", nodevet.metrics_port),
        &authority.pem(),
        &credential,
    )
}

async fn start(builder: Builder<'_>, authority: &Authority) -> Result<Nodevet> {
    let mut nodevet = builder.without_certificate().spawn()?;
    nodevet.probes = scraper(&nodevet, authority, Credential::None)?;
    nodevet.ready().await?;
    Ok(nodevet)
}

async fn a_mounted_certificate_needs_no_flag_and_tokens_are_reviewed(
    cluster: &Cluster,
) -> Result<()> {
    let authority = Authority::new("service-ca")?;
    let mount = cluster.folder().join("k8s-metrics-server/serving-certs");
    fs::create_dir_all(&mount)?;
    authority.serving(&["127.0.0.1"])?.write(&mount, "tls")?;
    let nodevet = start(
        Nodevet::builder(cluster).env("TMPDIR", cluster.folder()),
        &authority,
    )
    .await?;

    let token = cluster
        .service_account_token("monitoring", "prometheus")
        .await?;
    let prometheus = scraper(&nodevet, &authority, Credential::Token(token))?;
    assert_eq!(nodevet.probes.fetch("/metrics").await?.code, 401);
    assert_eq!(
        scraper(&nodevet, &authority, Credential::Token("made-up".into()))?
            .fetch("/metrics")
            .await?
            .code,
        401
    );
    assert_eq!(prometheus.fetch("/metrics").await?.code, 403);
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "prometheus"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:monitoring"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "monitoring", "name": "prometheus"}],
    });
    cluster.admin().put(&binding).await?;
    until("the scrape", async || {
        Ok(prometheus
            .fetch("/metrics")
            .await?
            .text
            .contains("mapi_max_pending_csr"))
    })
    .await
}

fn client(authority: &Authority, name: &str) -> Result<Identity> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    authority.issue(&params)
}

async fn a_client_ca_and_a_name_stand_in_for_the_api_server(cluster: &Cluster) -> Result<()> {
    let authority = Authority::new("service-ca")?;
    let clients = Authority::new("clients")?;
    let (chain, key) = authority
        .serving(&["127.0.0.1"])?
        .write(cluster.folder(), "metrics")?;
    let args = [
        format!("--metrics-cert-file={}", chain.display()),
        format!("--metrics-key-file={}", key.display()),
        format!(
            "--metrics-client-ca-file={}",
            clients
                .identity()
                .write(cluster.folder(), "clients")?
                .0
                .display()
        ),
        "--metrics-allowed-client-cn=prometheus".into(),
        "--tls-min-version=VersionTLS12".into(),
    ];
    let nodevet = start(Nodevet::builder(cluster).args(args), &authority).await?;
    let scrape = async |credential| {
        scraper(&nodevet, &authority, credential)?
            .fetch("/metrics")
            .await
    };
    assert_eq!(
        scrape(Credential::Certificate(client(&clients, "prometheus")?))
            .await?
            .code,
        200
    );
    assert_eq!(
        scrape(Credential::Certificate(client(&clients, "other")?))
            .await?
            .code,
        403
    );
    assert_eq!(scrape(cluster.token_of("admin")).await?.code, 401);
    assert!(
        scrape(Credential::Certificate(client(&authority, "prometheus")?))
            .await
            .is_err()
    );

    let renewed = Authority::new("service-ca-2")?;
    renewed
        .serving(&["127.0.0.1"])?
        .write(cluster.folder(), "metrics")?;
    until("the new certificate", async || {
        Ok(scraper(&nodevet, &renewed, Credential::None)?
            .fetch("/healthz")
            .await?
            .is_success())
    })
    .await
}

async fn half_of_a_pair_of_flags_is_named(cluster: &Cluster) -> Result<()> {
    for (args, named) in [
        (&["--metrics-cert-file=a"][..], "--metrics-key-file"),
        (
            &["--metrics-cert-file=absent", "--metrics-key-file=b"],
            "--metrics-cert-file absent",
        ),
        (
            &["--metrics-client-ca-file=a"],
            "--metrics-allowed-client-cn",
        ),
    ] {
        let mut nodevet = Nodevet::builder(cluster).args(args).spawn()?;
        assert_eq!(nodevet.process.exited().await?.code(), Some(2));
        assert!(nodevet.log().contains(named), "{}", nodevet.log());
    }
    Ok(())
}

async fn an_expired_certificate_is_blamed_on_its_own_flag(cluster: &Cluster) -> Result<()> {
    let mut params = CertificateParams::default();
    params.not_after = date_time_ymd(2020, 1, 1);
    let expired = Authority::new("service-ca")?.issue(&params)?;
    let (chain, key) = expired.write(cluster.folder(), "expired")?;
    let args = [
        format!("--metrics-cert-file={}", chain.display()),
        format!("--metrics-key-file={}", key.display()),
    ];
    let nodevet = Nodevet::builder(cluster).args(args).spawn()?;
    nodevet
        .process
        .logged("--metrics-cert-file expired at")
        .await?;
    Ok(())
}
