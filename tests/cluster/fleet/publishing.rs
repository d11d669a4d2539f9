//! The fleet publishes each cluster's Machines and config into it, and the webhook there reads them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    Fleet, approves, ask, becomes,
    config::{name_config, store_key},
};
use crate::{
    checks::checks,
    harness::{
        Cluster, Crd, Credential, Csr, FaultProxy, Machine, Node, Nodevet, Release,
        actor::path_of,
        bulk::in_parallel,
        chart::ACCOUNT,
        cluster::NODEVET,
        command,
        credentials::{CLOUD_CONTROLLER, base64},
        csr::CSRS,
        eventually, nodevet,
        tenant::kubeconfig_of,
        until,
        webhook::Webhook,
    },
    scene::ask_serving,
};

const PUBLISH: &str = "--fleet-publish-to=nodevet";
const PUBLISHED: &str = "nodevet_cluster_published";
const MAPS: &str = "/api/v1/namespaces/nodevet/configmaps";
const PART: &str = "/api/v1/namespaces/nodevet/configmaps/nodevet-published-machines-0";
const INDEX: &str = "/api/v1/namespaces/nodevet/configmaps/nodevet-published-index";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/nodevet/leases/nodevet-published";
const SYNCED: &str = "nodevet_inventory_synced";
const OBJECTS: &str = "nodevet_inventory_objects";
const MACHINES: &[(&str, &str)] = &[("source", "cluster.x-k8s.io")];

#[tokio::test]
async fn a_fleet_publishes_machines_for_each_clusters_webhook() -> Result<()> {
    let fleet = Fleet::start().await?;
    fleet.east.namespace("nodevet").await?;
    checks!(&fleet;
        two_releases_check_writes_and_approve_by_one_config,
        a_node_that_comes_before_its_data_joins_on_a_retry,
        bad_data_is_unreadable_and_running_nodes_keep_working,
        forged_data_gains_nothing_and_is_undone_ever_more_slowly,
        publishing_goes_on_through_a_new_leader_a_pause_and_a_move,
        a_pools_node_is_served_and_a_stray_is_not,
        suggest_gives_each_cluster_its_own_config,
        a_namespace_that_comes_and_goes_is_followed,
        the_examples_install_the_webhook,
        one_of_5000_machines_rewrites_two_config_maps,
    )
}

/// Also clears what an earlier check left in `east`.
async fn publisher(fleet: &Fleet) -> Result<nodevet::Builder<'_>> {
    Webhook::unregister(&fleet.east).await?;
    fleet
        .east
        .admin()
        .delete(&format!("{MAPS}?labelSelector=nodevet.internal/published"))
        .await?;
    fleet.east.admin().delete(LEASE).await?;
    Ok(fleet.nodevet().await?.args([PUBLISH]))
}

/// With `failurePolicy: Fail`.
async fn webhook(workload: &Cluster) -> Result<Nodevet> {
    let webhook = Nodevet::builder(workload)
        .args(["--machines-from-fleet=nodevet"])
        .start()
        .await?;
    webhook.webhook().keeping().register(workload).await?;
    Ok(webhook)
}

/// Waits until the kubelet's write of one IP gets this status, and returns the message.
async fn write_gets(workload: &Cluster, node: &str, ip: &str, code: u16) -> Result<String> {
    let path = format!("/api/v1/nodes/{node}/status?dryRun=All");
    let patch = json!({"status": {"addresses": [{"type": "InternalIP", "address": ip}]}});
    eventually(
        &format!("{node}'s write of {ip} to get {code}"),
        async || {
            let answer = workload.kubelet(node)?.patch(&path, &patch).await?;
            ensure!(answer.code == code, "it got {answer}");
            Ok(answer.to_string())
        },
    )
    .await
}

async fn config_map_writes(workload: &Cluster) -> Result<usize> {
    let calls = workload.calls_by(NODEVET).await?;
    Ok(calls
        .iter()
        .filter(|call| call.resource == "configmaps" && call.is_write())
        .count())
}

async fn await_renewal(workload: &Cluster) -> Result<()> {
    let before = workload.admin().fetch(LEASE).await?.text;
    until("a renewal", async || {
        Ok(workload.admin().fetch(LEASE).await?.text != before)
    })
    .await
}

async fn run(cluster: &Cluster, arguments: &[&str]) -> Result<command::Output> {
    let mut command = nodevet::command(cluster.folder())?;
    command
        .args(arguments)
        .env("KUBECONFIG", cluster.kubeconfig());
    command::run(command, "").await
}

async fn two_releases_check_writes_and_approve_by_one_config(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management,
        east,
        west,
    } = fleet;
    drop(publisher(fleet).await?);
    let tenant = fleet.tenant("default", "shop", east).await?;
    let other = fleet.tenant("default", "mail", west).await?;
    management
        .admin()
        .put(&other.machine("secret", "InternalIP=10.77.0.1"))
        .await?;

    let grant = json!({"nodes": "w0", "networks": ["10.1.0.1"]});
    let config = json!({"extraAddresses": [grant], "nodeClientCert": {"guard": "strict"}});
    let values = json!({"fleet": {"enabled": true, "publishTo": "nodevet"}, "config": config, "replicas": 1});
    let mut central = Release::install(management, &values).await?;
    central.start().await?;
    let mut local = Release::install(
        east,
        &json!({"replicas": 1, "machines": {"fromFleet": true}}),
    )
    .await?;
    local.start().await?;

    let denial = write_gets(east, "w0", "10.0.0.99", 403).await?;
    ensure!(
        denial.contains("NotOnMachine") && denial.contains("default/shop-w0"),
        "{denial}"
    );
    write_gets(east, "w0", "10.1.0.1", 200).await?;
    approves(east).await?;
    assert_eq!(central.metric(PUBLISHED, &[]).await?, 1.0);
    ensure!(
        !east
            .admin()
            .get(MAPS)
            .await?
            .to_string()
            .contains("10.77.0.1"),
        "it got another cluster's Machine"
    );
    ensure!(
        west.calls_by(NODEVET)
            .await?
            .iter()
            .all(|call| call.resource != "configmaps" || !call.is_write())
    );
    let review = [
        "auth",
        "can-i",
        "update",
        "csr",
        "--subresource=approval",
        "--as",
        ACCOUNT,
    ];
    ensure!(
        east.kubectl(&review).await.is_err(),
        "the webhook may approve"
    );

    // The join guard goes by the published config and Machines too.
    let token = east.actor(&Credential::Token(east.bootstrap_token().await?))?;
    let join = async |name| {
        token
            .post(&format!("{CSRS}?dryRun=All"), &Csr::client(name)?.object()?)
            .await
    };
    until("a name with no Machine to be refused", async || {
        Ok(join("w1").await?.message().contains("NoMachine"))
    })
    .await?;
    let waiting = management
        .admin()
        .put(&tenant.adopt(Machine::new("waiting", "InternalDNS=w1")))
        .await?;
    // The Machine gets its addresses in a second write. Until then it awaits a host with no name, so both pass.
    eventually("only the waiting Machine's name to be given", async || {
        join("w1").await?.ok()?;
        ensure!(join("w2").await?.message().contains("NoMachine"));
        Ok(())
    })
    .await?;
    management.admin().delete(&path_of(&waiting)?).await?;

    // The commands in the workload cluster find the data through the release.
    east.admin()
        .set_addresses("w0", "InternalIP=10.0.0.1 InternalIP=10.1.0.1")
        .await?
        .ok()?;
    run(east, &["audit"]).await?.ok()?;
    let explained = run(east, &["explain", "node/w0"]).await?.stdout;
    ensure!(explained.contains("default/shop-w0"), "{explained}");
    let check = run(east, &["check", "w0"]).await?;
    ensure!(
        check.code == Some(1) && !check.stderr.contains("without Machines"),
        "{check:?}"
    );

    eventually("the webhook's status", async || {
        run(east, &["status"]).await?.ok()
    })
    .await?;
    let shown = eventually("the fleet's status", async || {
        run(management, &["status", "--fleet"]).await?.ok()
    })
    .await?;
    ensure!(
        shown.contains("served; webhook reached; data ") && shown.contains("no webhook"),
        "{shown}"
    );

    // A refusal shows where the fleet's operator looks.
    let refused = ask_serving(east, "w0", &["10.0.0.99"]).await?;
    until("an Event on the Machine", async || {
        let described = management
            .kubectl(&["describe", "machine", "shop-w0"])
            .await?;
        Ok(described.contains(&refused.name) && described.contains("NotOnMachine"))
    })
    .await?;

    for (mode, expected) in [("warn", "10.0.0.99"), ("repair", "InternalIP=10.0.0.1")] {
        store_key(fleet, &tenant, "overrides.yaml", &format!("mode: {mode}")).await?;
        name_config(fleet, &tenant, Some("shop")).await?;
        until(&format!("{mode} mode"), async || {
            east.kubelet("w0")?
                .set_addresses("w0", "InternalIP=10.0.0.1")
                .await?;
            east.kubelet("w0")?
                .set_addresses("w0", "InternalIP=10.0.0.1 InternalIP=10.0.0.99")
                .await?
                .ok()?;
            Ok(east
                .admin()
                .stored_addresses("w0")
                .await?
                .ends_with(expected))
        })
        .await?;
    }
    for cluster in [management, east] {
        let calls = cluster.calls_by(ACCOUNT).await?;
        assert_eq!(
            Vec::from_iter(
                calls
                    .iter()
                    .filter(|call| call.code == 403)
                    .map(|call| &call.uri)
            ),
            [""; 0]
        );
    }
    local.uninstall().await?;
    central.uninstall().await
}

async fn a_node_that_comes_before_its_data_joins_on_a_retry(fleet: &Fleet) -> Result<()> {
    let east = &fleet.east;
    let builder = publisher(fleet)
        .await?
        .config("nodesWithoutMachine: {admit: false}");
    let tenant = fleet.tenant("default", "racing", east).await?;
    let _webhook = webhook(east).await?;
    let node = Node::new("w1", "InternalIP=10.0.0.2");
    let kubelet = east.kubelet("w1")?;
    assert_eq!(
        kubelet.register(&node).await?.code,
        500,
        "no data is no reason to admit or deny"
    );

    let _fleet = builder.start().await?;
    until("a denial", async || {
        Ok(kubelet
            .register(&node)
            .await?
            .message()
            .contains("NoMachine"))
    })
    .await?;
    let machine = fleet
        .management
        .admin()
        .put(&tenant.machine("w1", "InternalIP=10.0.0.2"))
        .await?;
    eventually("the node to join", async || {
        kubelet.register(&node).await?.ok()
    })
    .await?;

    fleet
        .management
        .admin()
        .put(&tenant.machine("w1", "InternalIP=10.0.0.3"))
        .await?;
    write_gets(east, "w1", "10.0.0.3", 200).await?;
    fleet.management.admin().delete(&path_of(&machine)?).await?;
    ensure!(
        write_gets(east, "w1", "10.0.0.3", 403)
            .await?
            .contains("NoMachine")
    );
    Ok(())
}

async fn bad_data_is_unreadable_and_running_nodes_keep_working(fleet: &Fleet) -> Result<()> {
    let east = &fleet.east;
    let proxy = FaultProxy::start(&fleet.management).await?;
    let central = publisher(fleet)
        .await?
        .kubeconfig(proxy.kubeconfig(&fleet.management)?)
        .start()
        .await?;
    let tenant = fleet.tenant("default", "cut-off", east).await?;
    let mut webhook = webhook(east).await?;
    webhook.metric_becomes(SYNCED, MACHINES, 1.0).await?;
    proxy.cut();
    becomes(&central, &tenant, PUBLISHED, 0.0).await?;
    drop(central);
    // So that only the edits below can end it.
    east.admin()
        .patch(LEASE, &json!({"spec": {"leaseDurationSeconds": 3600}}))
        .await?
        .ok()?;

    let old = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
    for (path, edit, cause) in [
        (
            PART,
            Some(json!({"data": {"data": r#"{"machines":[]}"#}})),
            "edited",
        ),
        (PART, None, "half-written"),
        (
            INDEX,
            Some(json!({"data": {"data": r#"{"format":2}"#}})),
            "format 2",
        ),
        (INDEX, None, "published nothing"),
        (LEASE, Some(old), "2020-01-01T00:00:00Z"),
    ] {
        let mut good = east.admin().get(path).await?;
        match edit {
            Some(edit) => drop(east.admin().patch(path, &edit).await?.ok()?),
            None => east.admin().delete(path).await?,
        }
        webhook.metric_becomes(SYNCED, MACHINES, 0.0).await?;
        webhook.process.logged(cause).await?;
        let audit = run(east, &["audit", "--machines-from-fleet=nodevet"]).await?;
        ensure!(
            audit.code == Some(2) && audit.stderr.contains(cause),
            "{audit:?}"
        );
        let check = run(east, &["check", "w0", "--machines-from-fleet=nodevet"]).await?;
        ensure!(check.stderr.contains(cause), "{check:?}");
        write_gets(east, "w0", "10.0.0.99", 500).await?;
        if path == LEASE {
            webhook.restart().await?;
        }
        let kubelet = east.kubelet("w0")?;
        let node = Node::new("w0", "InternalIP=10.0.0.1");
        until("a restarted kubelet to find its Node", async || {
            Ok(kubelet.register(&node).await?.code == 409)
        })
        .await?;
        if path != LEASE {
            kubelet.heartbeat("w0").await?.ok()?;
        }

        for key in [
            "resourceVersion",
            "uid",
            "managedFields",
            "creationTimestamp",
        ] {
            good["metadata"]
                .as_object_mut()
                .map(|metadata| metadata.remove(key));
        }
        east.admin().put(&good).await?;
        write_gets(east, "w0", "10.0.0.99", 403).await?;
    }
    Ok(())
}

async fn forged_data_gains_nothing_and_is_undone_ever_more_slowly(fleet: &Fleet) -> Result<()> {
    let Fleet { east, west, .. } = fleet;
    let builder = publisher(fleet).await?;
    // Another fleet, whose Machines and config the forger chooses, makes data with the right digests.
    west.install_crds(&[Crd::CLUSTER_API, Crd::CLUSTER]).await?;
    let tenant = fleet.tenant("default", "forged", east).await?;
    west.admin()
        .put(&tenant.machine("w0", "InternalIP=10.0.0.1 InternalIP=10.6.6.6"))
        .await?;
    tenant.join(west, &kubeconfig_of(east)).await?;
    let forger = Nodevet::builder(west)
        .without_certificate()
        .args(["--fleet", PUBLISH]);
    let forger = forger
        .config("{approver: dryRun, trustedWriters: ['system:node:w0']}")
        .start()
        .await?;
    let webhook = webhook(east).await?;
    write_gets(east, "w0", "10.6.6.6", 200).await?;
    drop(forger);
    west.admin().delete(&path_of(&tenant)?).await?;
    let stored = east
        .kubelet("w0")?
        .set_addresses("w0", "InternalIP=10.6.6.6")
        .await?
        .ok()?;
    ensure!(
        !stored["metadata"]["labels"]
            .to_string()
            .contains("nodevet-addresses"),
        "the kubelet became trusted"
    );
    let csr = ask_serving(east, "w0", &["10.6.6.6"]).await?;
    webhook
        .metric_becomes("nodevet_pending_csrs", &[], 1.0)
        .await?;

    let central = builder
        .config(&format!("trustedWriters: ['{CLOUD_CONTROLLER}']"))
        .start()
        .await?;
    east.admin().event(&csr.name, "NotOnMachine").await?;
    ensure!(!east.admin().is_approved(&csr).await?);
    east.admin()
        .set_addresses("w0", "InternalIP=10.0.0.1")
        .await?
        .ok()?;
    write_gets(east, "w0", "10.6.6.6", 403).await?;

    // An edit that is made again after each repair, until the fleet says that it waits.
    let before = config_map_writes(east).await?;
    let edit = json!({"immutable": true, "data": {"data": "{}"}, "metadata": {"labels": {"nodevet.internal/published": null}}});
    let fight = async {
        loop {
            east.admin().patch(PART, &edit).await?;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    let message = tokio::select! {
        ended = fight => return ended,
        message = fleet.event(&tenant, "NotPublished") => message?,
    };
    ensure!(message.contains("keeps changing"), "{message}");
    let writes = config_map_writes(east).await? - before;
    ensure!(writes <= 24, "{writes} writes");
    approves(east).await?;
    becomes(&central, &tenant, PUBLISHED, 1.0).await?;
    write_gets(east, "w0", "10.6.6.6", 403).await.map(drop)
}

async fn publishing_goes_on_through_a_new_leader_a_pause_and_a_move(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management,
        east,
        west,
    } = fleet;
    let election = ["--leader-elect=true", "--leader-elect-retry-period=200ms"];
    let mut first = publisher(fleet).await?.args(election).start().await?;
    let second = Nodevet::builder(management)
        .without_certificate()
        .args(["--fleet", PUBLISH])
        .args(election);
    let tenant = fleet.tenant("default", "moving", east).await?;
    becomes(&first, &tenant, PUBLISHED, 1.0).await?;
    let second = second.start().await?;
    let webhook = webhook(east).await?;
    write_gets(east, "w0", "10.0.0.2", 403).await?;

    let before = config_map_writes(east).await?;
    first.process.terminate().await?;
    becomes(&second, &tenant, PUBLISHED, 1.0).await?;
    await_renewal(east).await?;
    assert_eq!(
        config_map_writes(east).await?,
        before,
        "data that was right has been written again"
    );

    // As clusterctl moves a cluster: pause, copy, delete, and unpause the copy.
    tenant
        .patch(management, json!({"spec": {"paused": true}}))
        .await?;
    second
        .metric_becomes("nodevet_fleet_clusters", &[("state", "paused")], 1.0)
        .await?;
    west.install_crds(&[Crd::CLUSTER_API, Crd::CLUSTER]).await?;
    tenant.join(west, &kubeconfig_of(east)).await?;
    tenant
        .patch(west, json!({"spec": {"paused": true}}))
        .await?;
    let _target = Nodevet::builder(west)
        .without_certificate()
        .args(["--fleet", PUBLISH])
        .start()
        .await?;
    west.admin()
        .put(&tenant.machine("w0", "InternalIP=10.0.0.2"))
        .await?;
    management
        .admin()
        .delete(&path_of(&tenant.machine("w0", ""))?)
        .await?;
    management.admin().delete(&path_of(&tenant)?).await?;
    second
        .metric_becomes("nodevet_fleet_clusters", &[], 0.0)
        .await?;
    assert_eq!(config_map_writes(east).await?, before);
    write_gets(east, "w0", "10.0.0.2", 403).await?;

    tenant
        .patch(west, json!({"spec": {"paused": false}}))
        .await?;
    write_gets(east, "w0", "10.0.0.2", 200).await?;
    assert_eq!(webhook.metric(OBJECTS, MACHINES).await?, 1.0);
    west.admin().delete(&path_of(&tenant)?).await
}

async fn a_pools_node_is_served_and_a_stray_is_not(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management, east, ..
    } = fleet;
    management.install_crds(&[Crd::MACHINE_POOL]).await?;
    let config = "nodesWithoutMachine: {admit: false, poolsOnly: true, approveIn: [10.5.0.0/16]}";
    let _central = publisher(fleet).await?.config(config).start().await?;
    fleet.tenant("default", "pooled", east).await?;
    let _webhook = webhook(east).await?;
    for (name, cluster, id) in [
        ("spot", "pooled", "aws:///a/i-1"),
        ("foreign", "other", "aws:///a/i-2"),
    ] {
        let reference = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "TestPool", "name": name});
        let template = json!({"spec": {"clusterName": cluster, "bootstrap": {"dataSecretName": name}, "infrastructureRef": reference}});
        let pool = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachinePool",
            "metadata": {"namespace": "default", "name": name},
            "spec": {"clusterName": cluster, "providerIDList": [id], "template": template},
        });
        management.admin().put(&pool).await?;
    }
    let member = Node::new("p1", "InternalIP=10.5.0.1").provider_id("aws:///a/i-1");
    eventually("the pool's node to join", async || {
        east.kubelet("p1")?.register(&member).await?.ok()
    })
    .await?;
    east.admin()
        .approved(&ask_serving(east, "p1", &["10.5.0.1"]).await?)
        .await?;
    let outside = ask_serving(east, "p1", &["10.6.0.1"]).await?;
    let message = east
        .admin()
        .event(&outside.name, "NoMachine")
        .await?
        .message;
    ensure!(message.contains("MachinePool spot"), "{message}");

    let stray = Node::new("p2", "InternalIP=10.5.0.2").provider_id("aws:///a/i-2");
    ensure!(
        east.kubelet("p2")?
            .register(&stray)
            .await?
            .message()
            .contains("NoMachine")
    );
    east.admin().put(&stray).await?;
    let refused = ask_serving(east, "p2", &["10.5.0.2"]).await?;
    east.admin().event(&refused.name, "NoMachine").await?;
    ensure!(!east.admin().is_approved(&refused).await?);

    for (cluster, source) in [
        (east, "--machines-from-fleet=nodevet"),
        (management, "--workload-cluster=default/pooled"),
    ] {
        let explained = run(
            cluster,
            &["explain", &format!("csr/{}", outside.name), source],
        )
        .await?;
        ensure!(
            explained.stdout.contains("MachinePool spot"),
            "{explained:?}"
        );
    }
    Ok(())
}

async fn suggest_gives_each_cluster_its_own_config(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management,
        east,
        west,
    } = fleet;
    let default = "{mode: warn, domains: [unused.example]}";
    let central = publisher(fleet).await?.config(default).start().await?;
    let clusters = [("near", east, 1, 2), ("far", west, 2, 1)];
    for (name, workload, subnet, _) in clusters {
        fleet.tenant("default", name, workload).await?;
        for host in 1..4 {
            workload
                .admin()
                .put(&Node::new(
                    &format!("bare-{host}"),
                    &format!("InternalIP=10.{subnet}.0.{host}"),
                ))
                .await?;
        }
    }
    let config = central.config_file().display().to_string();
    let audit = async || {
        run(management, &["audit", "--fleet", "--config", &config])
            .await?
            .ok()
    };
    let before = audit().await?;
    ensure!(
        before.ends_with("6 of 8 Nodes would not get the next serving certificate.\n"),
        "{before}"
    );

    let suggest = async || {
        run(management, &["suggest", "--fleet", "--config", &config])
            .await?
            .ok()
    };
    let suggested = suggest().await?;
    ensure!(
        suggested.contains("domains: null") && !suggested.contains("mode:"),
        "{suggested}"
    );
    management.kubectl_apply(&suggested).await?;
    for command in suggested
        .lines()
        .filter_map(|line| line.strip_prefix("# Then run: kubectl "))
    {
        management
            .kubectl(&Vec::from_iter(command.split(' ')))
            .await?;
    }
    let after = audit().await?;
    ensure!(!after.contains("would not get"), "{after}");
    ensure!(!suggest().await?.contains("Then run"));
    for (_, workload, own, other) in clusters {
        workload
            .admin()
            .approved(&ask_serving(workload, "bare-1", &[&format!("10.{own}.0.1")]).await?)
            .await?;
        let foreign = format!("10.{other}.0.9");
        workload
            .admin()
            .put(&Node::new("stranger", &format!("InternalIP={foreign}")))
            .await?;
        workload
            .admin()
            .event(
                &ask_serving(workload, "stranger", &[&foreign]).await?.name,
                "NoMachine",
            )
            .await?;
    }
    Ok(())
}

async fn a_namespace_that_comes_and_goes_is_followed(fleet: &Fleet) -> Result<()> {
    const NAMESPACE: &str = "/api/v1/namespaces/late";
    let east = &fleet.east;
    let central = fleet
        .nodevet()
        .await?
        .args(["--fleet-publish-to=late"])
        .start()
        .await?;
    let tenant = fleet.tenant("default", "late", east).await?;
    for _ in 0..2 {
        approves(east).await?;
        until("no series", async || {
            Ok(central.metrics().await?.values(PUBLISHED, &[]).is_empty())
        })
        .await?;
        east.namespace("late").await?;
        becomes(&central, &tenant, PUBLISHED, 1.0).await?;

        // As the namespace controller does it.
        east.admin().delete(NAMESPACE).await?;
        east.kubectl(&["-n", "late", "delete", "configmaps,leases", "--all"])
            .await?;
        let mut namespace = east.admin().get(NAMESPACE).await?;
        namespace["spec"] = json!({});
        east.admin()
            .replace(&format!("{NAMESPACE}/finalize"), &namespace)
            .await?
            .ok()?;
    }
    Ok(())
}

/// No add-on controller runs, so this plays their parts. With `$NODEVET_CRDS`, the real schemas check the objects.
async fn the_examples_install_the_webhook(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management, west, ..
    } = fleet;
    let example = |name: &str| format!("{}/examples/fleet/{name}", env!("CARGO_MANIFEST_DIR"));
    management
        .install_crds(&[Crd::HELM_CHART_PROXY, Crd::CLUSTER_RESOURCE_SET])
        .await?;
    for name in ["helmchartproxy.yaml", "clusterresourceset.yaml"] {
        management
            .kubectl(&["apply", "--validate=strict", "-f", &example(name)])
            .await?;
    }
    let proxy = management
        .admin()
        .list(&Crd::HELM_CHART_PROXY.collection())
        .await?
        .remove(0)["spec"]
        .take();
    assert_eq!(proxy["version"], env!("CARGO_PKG_VERSION"));
    let values: Value =
        serde_saphyr::from_str(proxy["valuesTemplate"].as_str().unwrap_or_default())?;
    let through_helm =
        crate::harness::chart::helm(west, &["template", "--kube-version=1.30.0"], &values).await?;
    ensure!(through_helm.contains("--machines-from-fleet=nodevet"));

    let values = example("clusterresourceset-values.yaml");
    let arguments = ["template", "--kube-version=1.30.0", "-f", &values];
    west.kubectl_apply(&crate::harness::chart::helm(west, &arguments, &json!({})).await?)
        .await?;
    let _central = publisher(fleet).await?.start().await?;
    fleet.tenant("default", "labelled", west).await?;
    let mut release = Release {
        cluster: west,
        pods: Vec::new(),
        notes: String::new(),
    };
    release.start().await?;
    write_gets(west, "w0", "10.0.0.99", 403).await?;
    west.admin().approved(&ask(west).await?).await
}

async fn one_of_5000_machines_rewrites_two_config_maps(fleet: &Fleet) -> Result<()> {
    let Fleet {
        management, east, ..
    } = fleet;
    let builder = publisher(fleet).await?;
    let tenant = fleet.tenant("default", "large", east).await?;
    let etcd = management.etcd()?;
    in_parallel(0..50, async |batch| {
        let puts = (0..100).map(|index| {
            let addresses = format!(
                "InternalIP=10.9.{batch}.{} InternalDNS={batch}-{index}.{}",
                index + 1,
                "d".repeat(60)
            );
            let machine = tenant.machine(&format!("n{batch}-{index}"), &addresses);
            let key = format!("/registry/cluster.x-k8s.io/machines/default/large-n{batch}-{index}");
            json!({"request_put": {"key": base64(&key), "value": base64(&machine.to_string())}})
        });
        etcd.post("/v3/kv/txn", &json!({"success": Vec::from_iter(puts)}))
            .await?
            .ok()
    })
    .await?;
    let _central = builder.start().await?;
    let webhook = webhook(east).await?;
    webhook.metric_becomes(OBJECTS, MACHINES, 5001.0).await?;
    write_gets(east, "w0", "10.0.0.2", 403).await?;

    let before = config_map_writes(east).await?;
    management
        .admin()
        .put(&tenant.machine("w0", "InternalIP=10.0.0.2"))
        .await?;
    write_gets(east, "w0", "10.0.0.2", 200).await?;
    await_renewal(east).await?;
    assert_eq!(config_map_writes(east).await? - before, 2);
    Ok(())
}
