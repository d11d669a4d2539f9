//! Clusters never mix, and one cannot hurt another.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    Fleet, SERVED, approves, becomes,
    config::{name_config, store},
};
use crate::{
    harness::{
        FaultProxy, Machine, Manifest, Node, Relay, Tenant,
        actor::path_of,
        bulk::{in_parallel, make_heavy},
        node::NODES,
        port::Port,
        tenant::{kubeconfig_at, kubeconfig_of},
        usage,
    },
    scene::{ask_client, ask_serving},
};

pub async fn clusters_with_the_same_names_never_mix(fleet: &Fleet) -> Result<()> {
    for [east, west] in [
        [("one", "east"), ("one", "west")],
        [("one", "same"), ("two", "same")],
    ] {
        let nodevet = fleet.nodevet().await?.start().await?;
        let sides = [
            (east, &fleet.east, "10.0.1.1", "10.0.2.1"),
            (west, &fleet.west, "10.0.2.1", "10.0.1.1"),
        ];
        let mut machines = Vec::new();
        for ((namespace, name), workload, own, _) in sides {
            let tenant = Tenant::new(namespace, name);
            tenant
                .join(&fleet.management, &kubeconfig_of(workload))
                .await?;
            let machine = Machine::new(name, &format!("InternalIP=10.0.0.1 InternalIP={own}"));
            machines.push(
                fleet
                    .management
                    .admin()
                    .put(&tenant.adopt(machine.node("w0").provider_id("x://1")))
                    .await?,
            );
            workload
                .admin()
                .put(&Node::new("w0", "InternalIP=10.0.0.1").provider_id("x://1"))
                .await?;
        }
        for (_, workload, own, others) in sides {
            workload
                .admin()
                .approved(&ask_serving(workload, "w0", &["10.0.0.1", own]).await?)
                .await?;
            workload
                .admin()
                .event(
                    &ask_serving(workload, "w0", &[others]).await?.name,
                    "NotOnMachine",
                )
                .await?;
        }

        // A joining host's Machine gives an identity in its own cluster alone, and follows its label.
        let joining = || Machine::new("joining", "InternalDNS=joining");
        fleet
            .management
            .admin()
            .put(&Tenant::new(east.0, east.1).adopt(joining()))
            .await?;
        let foreign = ask_client(&fleet.west, "joining").await?;
        fleet
            .east
            .admin()
            .approved(&ask_client(&fleet.east, "joining").await?)
            .await?;
        fleet.west.admin().event(&foreign.name, "NoMachine").await?;
        fleet
            .management
            .admin()
            .put(&Tenant::new(east.0, "nobody").adopt(joining()))
            .await?;
        fleet
            .management
            .admin()
            .delete(&path_of(&machines[0])?)
            .await?;
        let [east, west] =
            [east, west].map(|(namespace, name)| Tenant::new(namespace, name).label());
        for (cluster, left) in [(east, 0.0), (west, 1.0)] {
            let labels = [("cluster", &*cluster), ("source", "cluster.x-k8s.io")];
            nodevet
                .metric_becomes("nodevet_inventory_objects", &labels, left)
                .await?;
        }
    }
    Ok(())
}

pub async fn a_hung_or_unreachable_cluster_holds_up_no_other(fleet: &Fleet) -> Result<()> {
    let builder = fleet.nodevet().await?;
    let relay = Relay::start(fleet.west.address()).await?;
    let closed = Port::reserve()?;
    relay.silence();
    let hung = fleet.unjoined("default", "hung", &fleet.west).await?;
    let away = Tenant::new("default", "away");
    hung.join(&fleet.management, &kubeconfig_at(&relay.url(), &fleet.west))
        .await?;
    away.join(
        &fleet.management,
        &kubeconfig_at(&format!("https://{closed}"), &fleet.west),
    )
    .await?;
    let nodevet = builder.start().await?;

    fleet.tenant("default", "sound", &fleet.east).await?;
    approves(&fleet.east).await?;
    for (tenant, cause) in [(&away, "refused"), (&hung, "timed out")] {
        let message = fleet.event(tenant, "Unreachable").await?;
        ensure!(message.contains(cause), "{message}");
        becomes(&nodevet, tenant, SERVED, 0.0).await?;
    }
    nodevet
        .metric_becomes("nodevet_fleet_clusters", &[("state", "unserved")], 2.0)
        .await?;
    nodevet.probes.get("/readyz").await?;
    relay.heal();
    approves(&fleet.west).await
}

pub async fn a_cluster_past_its_share_of_memory_is_dropped_alone(fleet: &Fleet) -> Result<()> {
    let nodevet = fleet.nodevet().await?.start().await?;
    let greedy = fleet.tenant("default", "greedy", &fleet.west).await?;
    fleet.tenant("default", "modest", &fleet.east).await?;
    in_parallel(0..36, async |index| {
        let mut node = Node::new(&format!("huge-{index}"), "")
            .provider_id(&"x".repeat(1 << 20))
            .manifest();
        node["metadata"]["labels"] = json!({"huge": "yes"});
        fleet.west.admin().post(NODES, &node).await?.ok().map(drop)
    })
    .await?;
    assert!(
        fleet
            .event(&greedy, "Unreachable")
            .await?
            .contains("share of 32 MiB")
    );
    approves(&fleet.east).await?;

    fleet
        .west
        .admin()
        .delete(&format!("{NODES}?labelSelector=huge"))
        .await?;
    becomes(&nodevet, &greedy, SERVED, 1.0).await?;
    approves(&fleet.west).await
}

/// Under this config, a wrong "no Machine" would approve the CSR.
pub async fn unreadable_machines_stop_every_cluster_and_are_no_absence(
    fleet: &Fleet,
) -> Result<()> {
    let proxy = FaultProxy::start(&fleet.management).await?;
    let builder = fleet
        .nodevet()
        .await?
        .kubeconfig(proxy.kubeconfig(&fleet.management)?);
    let nodevet = builder
        .config("nodesWithoutMachine: {approveIn: [10.9.0.0/16]}")
        .start()
        .await?;
    let tenant = fleet.tenant("default", "blinded", &fleet.east).await?;
    becomes(&nodevet, &tenant, SERVED, 1.0).await?;

    proxy.refuse("/machines", 500);
    nodevet
        .metric_becomes(
            "nodevet_cluster_trouble",
            &[("reason", "MachinesUnreadable")],
            1.0,
        )
        .await?;
    fleet
        .management
        .admin()
        .put(&tenant.machine("w1", "InternalIP=10.9.0.1"))
        .await?;
    fleet
        .east
        .admin()
        .put(&Node::new("w1", "InternalIP=10.9.0.2"))
        .await?;
    let overreach = ask_serving(&fleet.east, "w1", &["10.9.0.2"]).await?;
    nodevet
        .metric_becomes("nodevet_pending_csrs", &[], 1.0)
        .await?;
    proxy.heal();
    fleet
        .east
        .admin()
        .event(&overreach.name, "NotOnMachine")
        .await?;
    ensure!(!fleet.east.admin().is_approved(&overreach).await?);
    Ok(())
}

pub async fn the_fleet_has_one_memory_budget(fleet: &Fleet) -> Result<()> {
    let nodevet = fleet
        .nodevet()
        .await?
        .args(["--fleet-memory-limit=48Mi"])
        .start()
        .await?;
    let modest = fleet.tenant("default", "frugal", &fleet.east).await?;
    becomes(&nodevet, &modest, SERVED, 1.0).await?;
    let peak = || {
        if cfg!(target_os = "linux") {
            usage::peak_mib(nodevet.process.id())
        } else {
            Ok(0.0)
        }
    };
    let before = peak()?;

    let proxy = FaultProxy::start(&fleet.west).await?;
    proxy.send_endless_item("/nodes");
    let greedy: Vec<_> = (0..12)
        .map(|index| Tenant::new("default", &format!("endless-{index}")))
        .collect();
    let kubeconfig = kubeconfig_at(&proxy.url(), &fleet.west);
    in_parallel(&greedy, async |tenant| {
        tenant.join(&fleet.management, &kubeconfig).await
    })
    .await?;
    for tenant in &greedy {
        let message = fleet.event(tenant, "Unreachable").await?;
        ensure!(message.contains("budget of 24 MiB"), "{message}");
    }
    approves(&fleet.east).await?;
    assert_eq!(
        nodevet.log().matches("default/frugal}: serving").count(),
        1,
        "it was restarted"
    );
    let growth = peak()? - before;
    ensure!(growth < 96.0, "it grew by {growth} MiB");

    proxy.heal();
    becomes(&nodevet, &greedy[0], SERVED, 1.0).await
}

pub async fn heavy_clusters_hold_up_no_other_and_no_probe(fleet: &Fleet) -> Result<()> {
    let builder = fleet.nodevet().await?.args([
        "--leader-elect=true",
        "--leader-elect-resource-name=heavy",
        "--leader-elect-lease-duration=15s",
        "--leader-elect-renew-deadline=10s",
        "--leader-elect-retry-period=1s",
    ]);
    let config = make_heavy(&fleet.west).await?;
    for name in ["heavy-1", "heavy-2", "heavy-3"] {
        let tenant = fleet.tenant("default", name, &fleet.west).await?;
        store(fleet, &tenant, &config).await?;
        name_config(fleet, &tenant, Some(name)).await?;
    }
    fleet.tenant("default", "light", &fleet.east).await?;
    let nodevet = builder.start().await?;

    // Their audits begin when their lists have ended.
    nodevet
        .metric_becomes("nodevet_inventory_synced", &[("source", "nodes")], 4.0)
        .await?;
    for _ in 0..5 {
        approves(&fleet.east).await?;
        nodevet.probes.get("/healthz").await?;
    }
    ensure!(!nodevet.log().contains("no longer the leader"));
    Ok(())
}
