//! A host's whole way into the cluster, with real certificates and no nodeRef until the end.

use anyhow::{Context, Result};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use crate::{
    checks::checks,
    harness::{Actor, Cluster, Crd, Credential, Csr, Machine, Node, Nodevet},
};

#[tokio::test]
async fn a_host_joins_with_no_human_step() -> Result<()> {
    let cluster = Cluster::builder()
        .crds(Crd::MACHINES)
        .signing()
        .start()
        .await?;
    checks!(&cluster;
        on_openshift_while_its_machine_has_only_the_fqdn,
        under_kubeadm_with_a_bootstrap_token,
    )
}

async fn on_openshift_while_its_machine_has_only_the_fqdn(cluster: &Cluster) -> Result<()> {
    let token = cluster
        .service_account_token("openshift-machine-config-operator", "node-bootstrapper")
        .await?;
    let machine = Machine::new(
        "ostest-0",
        "InternalIP=10.0.0.1 InternalDNS=worker-0.ostest.test.metalkube.org",
    );
    join(
        cluster,
        "",
        &cluster.actor(&Credential::Token(token))?,
        machine,
        "worker-0",
        1,
    )
    .await
}

async fn under_kubeadm_with_a_bootstrap_token(cluster: &Cluster) -> Result<()> {
    let holder = cluster.actor(&Credential::Token(cluster.bootstrap_token().await?))?;
    let machine = Machine::new("md-0-x7k2p", "InternalIP=10.0.0.2 Hostname=worker-1").capi();
    join(
        cluster,
        "nodeClientCert: {requesters: ['system:bootstrappers']}",
        &holder,
        machine,
        "worker-1",
        2,
    )
    .await
}

async fn join(
    cluster: &Cluster,
    config: &str,
    bootstrapper: &Actor,
    machine: Machine,
    node: &str,
    host: u8,
) -> Result<()> {
    let admin = cluster.admin();
    let ip = format!("10.0.0.{host}");
    admin.put(&machine).await?;
    let nodevet = Nodevet::builder(cluster).config(config).start().await?;
    nodevet.webhook().register(cluster).await?;

    let client = Csr::client(node)?;
    bootstrapper.submit(&client).await?;
    let kubelet = cluster.actor(&Credential::Certificate(admin.signed(&client).await?))?;

    assert_eq!(
        kubelet
            .register(&Node::new(node, "InternalIP=10.0.0.77"))
            .await?
            .code,
        403
    );
    kubelet
        .register(&Node::new(
            node,
            &format!("InternalIP={ip} Hostname={node}"),
        ))
        .await?
        .ok()?;

    let serving = Csr::serving(node, &[node, &ip])?;
    kubelet.submit(&serving).await?;
    let der = pem::parse(admin.signed(&serving).await?.certificate)?.into_contents();
    let (_, certificate) = parse_x509_certificate(&der)?;
    let sans = &certificate
        .subject_alternative_name()?
        .context("no SANs")?
        .value
        .general_names;
    assert_eq!(
        *sans,
        [
            GeneralName::DNSName(node),
            GeneralName::IPAddress(&[10, 0, 0, host])
        ]
    );

    // The bootstrap credential is of no more use for this name.
    admin.put(&machine.node(node)).await?;
    let replay = Csr::client(node)?;
    bootstrapper.submit(&replay).await?;
    admin.event(&replay.name, "NodeExists").await.map(drop)
}
