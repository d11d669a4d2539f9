//! The safeguards around a denial.

use anyhow::Result;
use serde_json::json;

use crate::{
    checks::checks,
    harness::{
        Cluster, Crd, FaultProxy, Machine, Manifest, Node, Nodevet,
        cluster::NODEVET,
        node::{NODES, addresses},
        until,
    },
    scene::{Scene, add_host, machine_of},
};

#[tokio::test]
async fn the_webhook_denies_only_what_it_must() -> Result<()> {
    let scene = Scene::start("").await?;
    checks!(&scene;
        a_denial_leaves_an_event_and_a_count,
        a_wrong_node_still_sends_heartbeats,
        a_restarting_kubelet_gets_its_conflict,
        a_bad_create_is_never_stored_though_the_node_goes_meanwhile,
        a_dry_run_is_judged_and_leaves_no_trace,
        a_status_write_cannot_forge_its_provider_id,
        a_good_write_costs_no_api_call,
        the_service_network_is_discovered,
        a_node_may_have_256_addresses,
    )
}

async fn a_denial_leaves_an_event_and_a_count(scene: &Scene) -> Result<()> {
    scene.host("denied", "10.0.1.1").await?;
    let answer = scene
        .cluster
        .cloud_controller()?
        .set_addresses("denied", "InternalIP=10.0.1.9")
        .await?;
    assert_eq!(answer.code, 403, "{answer}");

    let event = scene.admin().event("denied", "NotOnMachine").await?;
    assert!(
        event.message.starts_with("denied:") && event.message.contains("10.0.1.9"),
        "{event:?}"
    );
    let labels = [
        ("gate", "validate"),
        ("outcome", "denied"),
        ("reason", "NotOnMachine"),
    ];
    assert_eq!(
        scene
            .nodevet
            .metric("nodevet_decisions_total", &labels)
            .await?,
        1.0
    );
    Ok(())
}

async fn a_wrong_node_still_sends_heartbeats(scene: &Scene) -> Result<()> {
    let kubelet = scene.host("wrong", "10.0.2.1").await?;
    scene
        .admin()
        .set_addresses("wrong", "InternalIP=127.0.0.1 Hostname=None")
        .await?
        .ok()?;
    let answer = kubelet.heartbeat("wrong").await?;
    assert_eq!((answer.code, answer.warnings.len()), (200, 0), "{answer}");
    assert_eq!(
        scene.admin().stored_addresses("wrong").await?,
        "InternalIP=127.0.0.1 Hostname=None"
    );
    Ok(())
}

async fn a_restarting_kubelet_gets_its_conflict(scene: &Scene) -> Result<()> {
    let kubelet = scene.host("restarts", "10.0.3.1").await?;
    let answer = kubelet
        .register(&Node::new("restarts", "InternalIP=10.0.3.9"))
        .await?;
    assert_eq!(
        (answer.code, &answer.json()["reason"]),
        (409, &json!("AlreadyExists")),
        "{answer}"
    );
    Ok(())
}

async fn a_bad_create_is_never_stored_though_the_node_goes_meanwhile(scene: &Scene) -> Result<()> {
    for index in 0..15 {
        let name = format!("racing-{index}");
        let kubelet = add_host(&scene.cluster, &name, &format!("10.0.7.{index}")).await?;
        let path = format!("{NODES}/{name}");
        let bad = Node::new(&name, "InternalIP=127.0.0.1");
        let (answer, ()) = tokio::try_join!(kubelet.register(&bad), scene.admin().delete(&path))?;
        assert!([403, 409].contains(&answer.code), "{answer}");
        assert_eq!(scene.admin().fetch(&path).await?.code, 404);
    }
    Ok(())
}

async fn a_dry_run_is_judged_and_leaves_no_trace(scene: &Scene) -> Result<()> {
    let kubelet = scene.host("dry", "10.0.4.1").await?;
    let patch = json!({"status": {"addresses": addresses("InternalIP=10.0.4.9")}});
    let answer = kubelet
        .patch(&format!("{NODES}/dry/status?dryRun=All"), &patch)
        .await?;
    assert_eq!(answer.code, 403, "{answer}");

    // By the time a later denial has its Event, the dry run's would be there too.
    kubelet.set_addresses("dry", "InternalIP=127.0.0.1").await?;
    scene.admin().event("dry", "Reserved").await?;
    assert_eq!(scene.admin().events_on("dry").await?.len(), 1);
    Ok(())
}

async fn a_status_write_cannot_forge_its_provider_id(scene: &Scene) -> Result<()> {
    scene
        .admin()
        .put(&Machine::new("its-own", "InternalIP=10.0.5.1").provider_id("lab://own"))
        .await?;
    scene
        .admin()
        .put(&Machine::new("the-neighbours", "InternalIP=10.0.5.2").provider_id("lab://other"))
        .await?;
    scene
        .admin()
        .put(&Node::new("forger", "InternalIP=10.0.5.1").provider_id("lab://own"))
        .await?;
    scene.caught_up().await?;

    let forged = Node::new("forger", "InternalIP=10.0.5.2").provider_id("lab://other");
    let answer = scene
        .cluster
        .kubelet("forger")?
        .patch(&format!("{NODES}/forger/status"), &forged.manifest())
        .await?;
    assert!(answer.message().contains("Taken"), "{answer}");
    Ok(())
}

async fn a_good_write_costs_no_api_call(scene: &Scene) -> Result<()> {
    let kubelet = scene.host("quiet", "10.0.6.1").await?;
    let before = scene.cluster.calls_by(NODEVET).await?.len();
    kubelet
        .set_addresses("quiet", "InternalIP=10.0.6.1 Hostname=quiet")
        .await?
        .ok()?;
    kubelet.heartbeat("quiet").await?.ok()?;
    let mut calls = scene.cluster.calls_by(NODEVET).await?.split_off(before);
    calls.retain(|call| {
        call.verb != "watch" && ["nodes", "machines"].contains(&call.resource.as_str())
    });
    assert!(calls.is_empty(), "{calls:?}");
    Ok(())
}

async fn the_service_network_is_discovered(scene: &Scene) -> Result<()> {
    let answer = scene
        .cluster
        .kubelet("ipvs")?
        .register(&Node::new("ipvs", "InternalIP=10.96.0.83"))
        .await?;
    // An older server shows no more of the network than the `kubernetes` Service's own IP.
    assert_eq!(
        answer.message().contains("Reserved"),
        scene.cluster.serves_service_cidrs().await?,
        "{answer}"
    );
    Ok(())
}

async fn a_node_may_have_256_addresses(scene: &Scene) -> Result<()> {
    let all = (0..=255)
        .map(|host| format!("InternalIP=10.8.0.{host}"))
        .collect::<Vec<_>>()
        .join(" ");
    let kubelet = scene.host("many", "10.8.0.0").await?;
    scene.admin().put(&machine_of("many", &all)).await?;
    kubelet.set_addresses("many", &all).await?.ok().map(drop)
}

#[tokio::test]
async fn the_webhook_does_not_trust_a_stale_cache() -> Result<()> {
    let cluster = Cluster::builder().crds(Crd::MACHINES).start().await?;
    let proxy = FaultProxy::start(&cluster).await?;
    add_host(&cluster, "moved", "10.0.0.1").await?;
    let nodevet = Nodevet::builder(&cluster)
        .kubeconfig(proxy.kubeconfig(&cluster)?)
        .start()
        .await?;
    nodevet.webhook().register(&cluster).await?;
    proxy.stall_watches("");
    let behind_proxy = (Scene { nodevet, cluster }, proxy);
    checks!(&behind_proxy;
        the_machine_gained_the_address_just_before_the_write,
        the_node_was_created_just_before_its_kubelet_restarted,
        a_restarting_kubelet_gets_its_conflict_while_machines_cannot_be_read,
        an_unsynced_replica_is_not_ready_and_gives_no_verdict,
    )
}

async fn the_machine_gained_the_address_just_before_the_write(
    (scene, _): &(Scene, FaultProxy),
) -> Result<()> {
    scene
        .admin()
        .put(&machine_of("moved", "InternalIP=10.0.0.2"))
        .await?;
    scene
        .cluster
        .kubelet("moved")?
        .set_addresses("moved", "InternalIP=10.0.0.2")
        .await?
        .ok()?;
    assert!(
        scene
            .nodevet
            .metric("nodevet_live_reads_total", &[])
            .await?
            >= 1.0
    );
    Ok(())
}

async fn the_node_was_created_just_before_its_kubelet_restarted(
    (scene, _): &(Scene, FaultProxy),
) -> Result<()> {
    scene
        .admin()
        .put(&Node::new("fresh", "InternalIP=10.0.0.3"))
        .await?;
    let answer = scene
        .cluster
        .kubelet("fresh")?
        .register(&Node::new("fresh", "InternalIP=127.0.0.1"))
        .await?;
    assert_eq!(answer.code, 409, "{answer}");
    Ok(())
}

async fn a_restarting_kubelet_gets_its_conflict_while_machines_cannot_be_read(
    (scene, proxy): &(Scene, FaultProxy),
) -> Result<()> {
    scene
        .nodevet
        .webhook()
        .mutating()
        .register(&scene.cluster)
        .await?;
    scene
        .admin()
        .put(&Node::new("machineless", "InternalIP=10.0.0.5"))
        .await?;
    proxy.refuse("/machines", 500);
    scene
        .nodevet
        .metric_becomes(
            "nodevet_inventory_synced",
            &[("source", "machine.openshift.io")],
            0.0,
        )
        .await?;
    for name in ["moved", "machineless"] {
        let answer = scene
            .cluster
            .kubelet(name)?
            .register(&Node::new(name, "InternalIP=10.0.0.9"))
            .await?;
        assert_eq!(answer.code, 409, "{answer}");
    }
    Ok(())
}

async fn an_unsynced_replica_is_not_ready_and_gives_no_verdict(
    (scene, proxy): &(Scene, FaultProxy),
) -> Result<()> {
    let cluster = &scene.cluster;
    proxy.refuse("/machines", 500);
    let mut replica = Nodevet::builder(cluster)
        .kubeconfig(proxy.kubeconfig(cluster)?)
        .spawn()?;
    until("the replica to be alive", async || {
        Ok(replica.probes.fetch("/healthz").await?.is_success())
    })
    .await?;
    assert_eq!(replica.probes.fetch("/readyz").await?.code, 503);

    replica.webhook().register(cluster).await?;
    let kubelet = cluster.kubelet("early")?;
    let node = Node::new("early", "InternalIP=10.0.0.4");
    let answer = kubelet.register(&node).await?;
    assert!(
        answer.message().contains("failed calling webhook"),
        "{answer}"
    );
    assert_eq!(
        cluster
            .kubelet("moved")?
            .register(&Node::new("moved", "InternalIP=10.0.0.9"))
            .await?
            .code,
        409
    );

    proxy.heal();
    replica.ready().await?;
    kubelet.register(&node).await?.ok().map(drop)
}
