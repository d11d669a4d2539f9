//! The commands against a management cluster. Two workload clusters have a node of the same name and IP.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{json_of, nodevet, shell};
use crate::{
    checks::checks,
    harness::{
        Cluster, Crd, Node, Release, eventually,
        kubelet::{BY_INTERNAL_IP, Behaviour, StandIn},
        port::Port,
        process::{Task, background},
        tenant::{Tenant, kubeconfig_at, kubeconfig_of},
    },
    scene::{ask_client, ask_serving},
};

struct Scene<'c> {
    management: &'c Cluster,
    own: Cluster,
}

#[tokio::test]
async fn the_commands_reach_each_cluster_of_a_fleet() -> Result<()> {
    let management = Cluster::builder()
        .crds([Crd::CLUSTER_API, Crd::CLUSTER])
        .api_server_arg(BY_INTERNAL_IP)
        .start()
        .await?;
    let own = Cluster::builder()
        .api_server_arg(BY_INTERNAL_IP)
        .start()
        .await?;
    let nobody = Port::reserve()?;
    for (name, workload, listed) in [("good", &management, "10.0.0.1"), ("own", &own, "10.0.0.2")] {
        let tenant = Tenant::new("a", name);
        tenant.join(&management, &kubeconfig_of(workload)).await?;
        management
            .admin()
            .put(&tenant.machine("w", &format!("InternalIP={listed}")))
            .await?;
        workload
            .admin()
            .put(&Node::new("w", "InternalIP=10.0.0.1"))
            .await?;
    }
    for (name, patch) in [
        ("down", json!({"metadata": {"labels": {"env": "lab"}}})),
        ("paused", json!({"spec": {"paused": true}})),
    ] {
        Tenant::new("b", name)
            .join(
                &management,
                &kubeconfig_at(&format!("https://{nobody}"), &own),
            )
            .await?;
        Tenant::new("b", name).patch(&management, patch).await?;
    }
    let mut release = Release::install(&management, &json!({"fleet": {"enabled": true}})).await?;
    release.start().await?;
    let scene = Scene {
        management: &management,
        own,
    };
    checks!(&scene;
        audit_has_a_line_for_each_cluster,
        status_has_a_line_for_each_cluster,
        a_cluster_is_judged_by_its_own_config,
        recover_approves_in_that_cluster,
        check_calls_the_kubelets_of_each_cluster,
        a_slow_cluster_holds_up_no_report,
    )
}

fn states(report: &Value) -> Vec<String> {
    let rows = report["clusters"].as_array().into_iter().flatten();
    rows.map(|row| format!("{} {}", row["cluster"], row["state"]).replace('"', ""))
        .collect()
}

async fn audit_has_a_line_for_each_cluster(Scene { management, .. }: &Scene<'_>) -> Result<()> {
    let output = nodevet(management, "audit --fleet -o json").await?;
    assert_eq!(
        states(&json_of(&output)?),
        [
            "a/good ok",
            "a/own violations",
            "b/down unreadable",
            "b/paused paused"
        ]
    );
    assert!(
        output.code == Some(2) && output.stderr.contains("ConfigMap nodevet/nodevet"),
        "{output:?}"
    );
    let output = nodevet(management, "audit --fleet --fleet-selector env!=lab").await?;
    println!("{}", output.stdout);
    assert!(
        output.code == Some(1) && output.stdout.contains("is not on Machine a/own-w"),
        "{output:?}"
    );
    Ok(())
}

async fn status_has_a_line_for_each_cluster(Scene { management, own }: &Scene<'_>) -> Result<()> {
    let output = nodevet(management, "status --workload-cluster a/good").await?;
    assert!(
        output
            .stdout
            .contains("no kubelet asks for a serving certificate"),
        "{output:?}"
    );
    management
        .admin()
        .approved(&ask_serving(management, "w", &["10.0.0.1"]).await?)
        .await?;
    ask_serving(own, "w", &["10.0.0.1"]).await?;
    eventually("the fleet's report", async || {
        let output = nodevet(management, "status --fleet -o json").await?;
        let is_right =
            states(&json_of(&output)?) == ["a/good ok", "a/own bad", "b/down bad", "b/paused ok"];
        ensure!(is_right && output.code == Some(1), "{output:?}");
        Ok(())
    })
    .await?;
    let shown = nodevet(management, "status --fleet").await?.stdout;
    println!("{shown}");
    assert!(shown.contains("--workload-cluster a/own"), "{shown}");
    assert!(shown.contains("served; no webhook"), "{shown}");
    eventually("a clean status", async || {
        nodevet(management, "status --workload-cluster a/good")
            .await?
            .ok()
    })
    .await
    .map(drop)
}

async fn a_cluster_is_judged_by_its_own_config(Scene { management, .. }: &Scene<'_>) -> Result<()> {
    for (cluster, code) in [("a/good", 0), ("a/own", 1), ("a/typo", 2), ("b/down", 2)] {
        assert_eq!(
            nodevet(
                management,
                &format!("explain node/w --workload-cluster {cluster}")
            )
            .await?
            .code,
            Some(code),
            "{cluster}"
        );
    }
    let data =
        json!({"config.yaml": "mode: warn\nextraAddresses: [{nodes: w, networks: [10.0.0.1]}]"});
    management.admin().put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": "mine"}, "data": data})).await?;
    Tenant::new("a", "own")
        .patch(
            management,
            json!({"metadata": {"annotations": {"nodevet.internal/config": "mine"}}}),
        )
        .await?;
    let output = nodevet(management, "explain node/w --workload-cluster a/own").await?;
    assert!(
        output.code == Some(0) && output.stderr.contains("ConfigMap a/mine"),
        "{output:?}"
    );
    assert_eq!(
        json_of(&nodevet(management, "suggest --workload-cluster a/own -o json").await?)?["config"]
            ["mode"],
        "warn"
    );

    let status =
        async || json_of(&nodevet(management, "status --workload-cluster a/own -o json").await?);
    let line = status().await?["clusters"][0]["checks"][1].take();
    assert_eq!(line["state"], "warning", "{line}");
    assert!(line["detail"].to_string().contains("clusterctl move"));
    shell(management, line["advice"].as_str().unwrap_or_default(), "")
        .await?
        .ok()?;
    assert!(!status().await?.to_string().contains("clusterctl move"));
    Ok(())
}

async fn recover_approves_in_that_cluster(Scene { management, own }: &Scene<'_>) -> Result<()> {
    let meant = ask_client(own, "w").await?;
    let namesake = ask_client(management, "w").await?;
    nodevet(management, "recover w --yes --workload-cluster a/own")
        .await?
        .ok()?;
    assert!(
        own.admin().is_approved(&meant).await?
            && !management.admin().is_approved(&namesake).await?
    );
    Ok(())
}

async fn check_calls_the_kubelets_of_each_cluster(
    Scene { management, own }: &Scene<'_>,
) -> Result<()> {
    let _good = StandIn::at(management, "10.0.0.1", Behaviour::healthy("w")).await?;
    let _own = StandIn::at(own, "10.0.0.1", Behaviour::SelfSigned("w".into())).await?;
    let output = nodevet(
        management,
        "check --fleet --fleet-selector env!=lab -o json",
    )
    .await?;
    let report = json_of(&output)?;
    assert_eq!(
        states(&report),
        ["a/good ok", "a/own violations", "b/paused paused"]
    );
    assert_eq!(report["clusters"][1]["nodes"][0]["result"], "SelfSigned");
    assert_eq!(output.code, Some(1));
    nodevet(management, "check --workload-cluster a/good")
        .await?
        .ok()
        .map(drop)
}

/// Every answer of the slow one comes well within the limit for a single call.
async fn a_slow_cluster_holds_up_no_report(Scene { management, own }: &Scene<'_>) -> Result<()> {
    let slow = Port::reserve()?;
    let _relay = relay_slowly(&slow, own).await?;
    let kubeconfig = kubeconfig_at(&format!("https://{slow}"), own);
    Tenant::new("c", "slow")
        .join(management, &kubeconfig)
        .await?;
    for command in ["audit", "check", "status"] {
        let output = nodevet(
            management,
            &format!("{command} --fleet --cluster-timeout 8s"),
        )
        .await?;
        let shown = &output.stdout;
        assert!(
            shown.contains("a/good") && shown.contains("not read within 8s"),
            "{output:?}"
        );
    }
    Ok(())
}

/// Passes on what the API server sends, with a second's delay for each piece.
async fn relay_slowly(port: &Port, cluster: &Cluster) -> Result<Task> {
    let listener = TcpListener::bind(port.address()).await?;
    let upstream = cluster.address();
    let relay = async move |mut client: TcpStream| {
        let mut server = TcpStream::connect(upstream).await?;
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = server.split();
        let answers = async {
            let mut buffer = vec![0; 16 << 10];
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                match from_server.read(&mut buffer).await? {
                    0 => return Ok(()),
                    length => to_client.write_all(&buffer[..length]).await?,
                }
            }
        };
        tokio::try_join!(tokio::io::copy(&mut from_client, &mut to_server), answers)
    };
    Ok(background(async move {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            connections.spawn(async move { relay(client).await });
        }
    }))
}
