//! What the other tests take for granted about the harness.

use anyhow::{Context, Result};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};
use serde_json::json;

use crate::{
    checks::checks,
    harness::{
        Actor, Cluster, Crd, Credential, Csr, FaultProxy, Machine, Node,
        cluster::NODEVET,
        csr::CSRS,
        node::{NODES, addresses_of},
        port::Port,
        webhook::Webhook,
    },
};

#[tokio::test]
async fn the_control_plane_behaves_like_a_cluster() -> Result<()> {
    let mut cluster = Cluster::builder()
        .crds(Crd::MACHINES)
        .signing()
        .start()
        .await?;
    checks!(&mut cluster;
        a_kubelet_writes_only_its_own_node,
        machines_keep_their_status,
        a_bootstrap_token_leads_to_a_working_certificate,
        only_routed_addresses_are_reached,
        a_registered_webhook_is_called_at_once,
        the_fault_proxy_refuses_expires_and_cuts,
        objects_outlive_an_api_server_restart,
    )
}

async fn a_kubelet_writes_only_its_own_node(cluster: &mut Cluster) -> Result<()> {
    let kubelet = cluster.kubelet("own")?;
    cluster.admin().put(&Node::new("other", "")).await?;
    assert_eq!(
        kubelet
            .register(&Node::new("own", "InternalIP=10.0.0.1"))
            .await?
            .code,
        201
    );
    assert_eq!(
        kubelet
            .set_addresses("other", "InternalIP=10.0.0.1")
            .await?
            .code,
        403
    );
    cluster
        .cloud_controller()?
        .set_addresses("other", "InternalIP=10.0.0.2")
        .await?
        .ok()?;

    let calls = cluster.calls_by("system:node:own").await?;
    let calls: Vec<_> = calls
        .iter()
        .map(|call| (call.verb.as_str(), call.resource.as_str(), call.code))
        .collect();
    assert_eq!(
        calls,
        [("create", "nodes", 201), ("patch", "nodes/status", 403)]
    );
    Ok(())
}

async fn machines_keep_their_status(cluster: &mut Cluster) -> Result<()> {
    let machine = Machine::new("m", "InternalIP=10.0.0.1").node("own");
    for machine in [machine.clone(), machine.capi()] {
        let stored = cluster.admin().put(&machine).await?;
        assert_eq!(addresses_of(&stored), "InternalIP=10.0.0.1");
        assert_eq!(stored["status"]["nodeRef"]["name"], "own");
    }
    Ok(())
}

async fn a_bootstrap_token_leads_to_a_working_certificate(cluster: &mut Cluster) -> Result<()> {
    let csr = Csr::client("joining")?;
    cluster
        .actor(&Credential::Token(cluster.bootstrap_token().await?))?
        .submit(&csr)
        .await?;
    cluster
        .bootstrapper()?
        .submit(&Csr::client("waiting")?)
        .await?;
    cluster
        .kubectl(&["certificate", "approve", &csr.name])
        .await?;
    let kubelet = cluster.actor(&Credential::Certificate(
        cluster.admin().signed(&csr).await?,
    ))?;
    assert_eq!(kubelet.register(&Node::new("joining", "")).await?.code, 201);
    Ok(())
}

async fn only_routed_addresses_are_reached(cluster: &mut Cluster) -> Result<()> {
    cluster
        .admin()
        .put(&Node::new("far", "InternalIP=192.0.2.1").kubelet_port(10250))
        .await?;
    let through_kubelet = format!("{NODES}/far/proxy/healthz");
    assert!(!cluster.admin().fetch(&through_kubelet).await?.is_success());
    assert_eq!(
        cluster
            .egress()
            .refused()
            .last()
            .context("nothing was refused")?,
        "192.0.2.1:10250"
    );

    // The API server has a `/healthz` too, so it can stand in for the kubelet.
    cluster
        .egress()
        .route("192.0.2.1:10250", &[cluster.address()]);
    assert_eq!(cluster.admin().get(&through_kubelet).await?, "ok");
    Ok(())
}

async fn a_registered_webhook_is_called_at_once(cluster: &mut Cluster) -> Result<()> {
    let kubelet = cluster.kubelet("hooked")?;
    let nobody = Port::reserve()?;
    Webhook::new(&format!("https://{nobody}"), &cluster.authority().pem())
        .register(cluster)
        .await?;
    let answer = kubelet.register(&Node::new("hooked", "")).await?;
    assert!(
        answer.message().contains("failed calling webhook"),
        "{answer}"
    );
    cluster.admin().put(&Node::new("hooked", "")).await?;
    Webhook::unregister(cluster).await?;
    kubelet.heartbeat("hooked").await?.ok().map(drop)
}

async fn the_fault_proxy_refuses_expires_and_cuts(cluster: &mut Cluster) -> Result<()> {
    let proxy = FaultProxy::start(cluster).await?;
    let client = Actor::new(
        &proxy.url(),
        &cluster.authority().pem(),
        &cluster.token_of(NODEVET),
    )?;
    proxy.refuse("/nodes", 429);
    assert_eq!(
        (
            client.fetch(NODES).await?.code,
            client.fetch(CSRS).await?.code
        ),
        (429, 200)
    );
    proxy.heal();

    let maps = Api::<ConfigMap>::namespaced(client.client(), "default");
    let version = maps
        .list(&ListParams::default())
        .await?
        .metadata
        .resource_version
        .context("no version")?;
    let mut events = Box::pin(maps.watch(&WatchParams::default(), &version).await?);
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "seen"}});
    cluster.admin().put(&map).await?;
    let event = events.try_next().await?;
    assert!(matches!(event, Some(WatchEvent::Added(_))), "{event:?}");
    proxy.expire_watches();
    assert!(
        matches!(events.try_next().await?, Some(WatchEvent::Error(status)) if status.code == 410)
    );

    proxy.cut();
    assert!(client.fetch(NODES).await.is_err());
    proxy.heal();
    client.get(NODES).await.map(drop)
}

async fn objects_outlive_an_api_server_restart(cluster: &mut Cluster) -> Result<()> {
    cluster
        .admin()
        .put(&Node::new("kept", "InternalIP=10.0.0.9"))
        .await?;
    cluster.restart_api_server().await?;
    assert_eq!(
        cluster.admin().stored_addresses("kept").await?,
        "InternalIP=10.0.0.9"
    );
    Ok(())
}
