//! `nodevet status`, while one thing after another is broken.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{json_of, nodevet};
use crate::{
    checks::checks,
    harness::{
        Cluster, Crd, Release,
        chart::{DEPLOYMENT, MUTATING, SERVICE, VALIDATING},
        credentials::base64,
        csr::CSRS,
        eventually,
        pki::Authority,
        process::Signal,
    },
    scene::{add_host, ask_client, ask_serving},
};

#[tokio::test]
async fn status_says_what_is_broken_and_what_to_do() -> Result<()> {
    let cluster = Cluster::builder().crds(Crd::MACHINES).start().await?;
    add_host(&cluster, "a", "10.0.0.1").await?;
    finds(&cluster, "installation", "no Deployment").await?;
    let mut release = Release::install(&cluster, &json!({})).await?;
    finds(&cluster, "replicas", "0 of 2").await?;
    gives_a_crashed_pods_last_words(&cluster).await?;
    release.start().await?;
    checks!(&mut release;
        a_working_installation_exits_with_0_in_every_mode,
        what_cannot_be_checked_does_not_pass_for_working,
        counts_waiting_csrs_by_reason,
        leaves_out_abandoned_csrs,
        says_that_no_node_is_on_the_primary_network,
        shows_what_another_approver_let_through,
        sees_a_config_that_is_not_in_force,
        sees_a_selector_that_matches_nothing_and_lost_rights,
        sees_a_webhook_that_is_not_reached,
        sees_a_foreign_ca_bundle_and_a_hung_leader,
    )
}

/// Waits for a bad line of this name that holds `text`, and returns its advice.
async fn finds(cluster: &Cluster, name: &str, text: &str) -> Result<String> {
    eventually(&format!("a bad {name} line with {text:?}"), async || {
        let output = nodevet(cluster, "status -o json").await?;
        let checks: Vec<Value> = serde_json::from_value(json_of(&output)?["checks"].take())?;
        let is_it = |it: &&Value| {
            it["name"] == name && it["state"] == "bad" && it["detail"].to_string().contains(text)
        };
        let advice = checks
            .iter()
            .find(is_it)
            .and_then(|check| check["advice"].as_str())
            .unwrap_or_default();
        ensure!(
            output.code == Some(1) && !advice.is_empty(),
            "{}",
            output.stdout
        );
        Ok(advice.to_owned())
    })
    .await
}

async fn works(cluster: &Cluster, text: &str) -> Result<String> {
    eventually("a clean status", async || {
        let shown = nodevet(cluster, "status").await?.ok()?;
        ensure!(
            shown.contains(text) && shown.lines().skip(1).all(|line| line.starts_with("ok ")),
            "{shown}"
        );
        Ok(shown)
    })
    .await
}

async fn a_working_installation_exits_with_0_in_every_mode(
    release: &mut Release<'_>,
) -> Result<()> {
    for (mode, fate) in [
        ("repair", "was repaired"),
        ("warn", "got a warning"),
        ("enforce", "was denied"),
    ] {
        release.upgrade(&json!({"config": {"mode": mode}})).await?;
        println!("{}", works(release.cluster, fate).await?);
    }
    let calls = format!("{:?}", release.cluster.calls_by("admin").await?);
    assert!(calls.contains("leases"), "{calls}");
    assert!(
        ["/log", "/exec", "/portforward", "/proxy"]
            .iter()
            .all(|way_in| !calls.contains(way_in)),
        "{calls}"
    );
    assert_eq!(
        release.cluster.admin().list("/api/v1/nodes").await?.len(),
        1
    );
    Ok(())
}

async fn gives_a_crashed_pods_last_words(cluster: &Cluster) -> Result<()> {
    let labels = cluster.admin().get(DEPLOYMENT).await?["spec"]["selector"]["matchLabels"].take();
    let metadata = json!({"name": "crashed", "namespace": "nodevet", "labels": labels});
    let spec = json!({"serviceAccountName": "nodevet", "containers": [{"name": "nodevet", "image": "none"}]});
    let container = json!({
        "name": "nodevet", "image": "none", "imageID": "", "ready": false, "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 2, "message": "starting\nnodevet: cannot listen\n"}},
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"containerStatuses": [container]}});
    cluster.admin().put(&pod).await?;
    finds(
        cluster,
        "replicas",
        "crashed: CrashLoopBackOff (nodevet: cannot listen)",
    )
    .await
    .map(drop)
}

async fn what_cannot_be_checked_does_not_pass_for_working(
    Release { cluster, .. }: &mut Release<'_>,
) -> Result<()> {
    cluster
        .grant(
            "viewer",
            None,
            json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]),
        )
        .await?;
    let output = nodevet(cluster, "status --as viewer").await?;
    let others: Vec<_> = output
        .stdout
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with("ok "))
        .collect();
    assert!(
        output.code == Some(2) && others.len() == 1 && others[0].starts_with("unknown  webhook"),
        "{output:?}"
    );
    Ok(())
}

async fn counts_waiting_csrs_by_reason(Release { cluster, .. }: &mut Release<'_>) -> Result<()> {
    ask_client(cluster, "a").await?;
    let csr = ask_serving(cluster, "a", &["10.7.0.1"]).await?;
    assert!(
        finds(cluster, "CSRs", "1 waiting for NotOnMachine")
            .await?
            .contains(&format!("explain csr/{}", csr.name))
    );
    assert!(
        nodevet(cluster, "status")
            .await?
            .stdout
            .contains("nodevet recover a")
    );
    cluster.admin().delete(CSRS).await
}

async fn sees_a_config_that_is_not_in_force(release: &mut Release<'_>) -> Result<()> {
    let cluster = release.cluster;
    let path = "/api/v1/namespaces/nodevet/configmaps/nodevet";
    for (yaml, text) in [
        ("mode: warn", "an older one is in force"),
        ("mode: typo", "typo"),
    ] {
        cluster
            .admin()
            .patch(path, &json!({"data": {"config.yaml": yaml}}))
            .await?
            .ok()?;
        finds(cluster, "config", text).await?;
    }
    // The edit has taken the key away from Helm.
    cluster.admin().delete(path).await?;
    release.upgrade(&json!({})).await
}

async fn sees_a_selector_that_matches_nothing_and_lost_rights(
    release: &mut Release<'_>,
) -> Result<()> {
    let cluster = release.cluster;
    release
        .upgrade(&json!({"machines": {"selector": "pool=typo"}}))
        .await?;
    release.add_pod().await?;
    finds(cluster, "coverage", "pool=typo").await?;
    release.remove_pod(2).await?.process.terminate().await?;
    release.upgrade(&json!({})).await?;

    let binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/nodevet";
    cluster.admin().delete(binding).await?;
    let mut blind = crate::harness::pod::Pod::spawn(cluster, release.pod_spec().await?).await?;
    finds(cluster, "sources", "nodes is forbidden").await?;
    blind.process.terminate().await?;
    release.upgrade(&json!({})).await?;
    works(cluster, "2 of 2").await.map(drop)
}

async fn sees_a_webhook_that_is_not_reached(release: &mut Release<'_>) -> Result<()> {
    let cluster = release.cluster;
    let ip = cluster.admin().get(SERVICE).await?["spec"]["clusterIP"].take();
    cluster
        .egress()
        .route(&format!("{}:443", ip.as_str().unwrap_or_default()), &[]);
    cluster.egress().disconnect().await;
    release
        .upgrade(&json!({"config": {"exemptUsers": ["somebody-else"]}}))
        .await?;
    finds(cluster, "webhook", "went through").await?;
    release
        .upgrade(&json!({"webhook": {"failurePolicy": "Fail"}}))
        .await?;
    finds(cluster, "webhook", "cannot register").await?;
    cluster.admin().delete(VALIDATING).await?;
    cluster.admin().delete(MUTATING).await?;
    finds(cluster, "webhook", "no ValidatingWebhookConfiguration").await?;
    release.upgrade(&json!({})).await
}

async fn sees_a_foreign_ca_bundle_and_a_hung_leader(release: &mut Release<'_>) -> Result<()> {
    let cluster = release.cluster;
    // A running replica would put the bundle right.
    release
        .pods
        .iter_mut()
        .try_for_each(|pod| pod.process.signal(Signal::STOP))?;
    let mut webhooks = cluster.admin().get(VALIDATING).await?["webhooks"].take();
    for webhook in webhooks.as_array_mut().unwrap() {
        webhook["clientConfig"]["caBundle"] = base64(&Authority::new("other")?.pem());
    }
    cluster
        .admin()
        .patch(VALIDATING, &json!({"webhooks": webhooks}))
        .await?
        .ok()?;
    cluster.admin().delete(MUTATING).await?;
    finds(cluster, "certificate", "does not trust it").await?;
    finds(cluster, "leader", "has not renewed").await.map(drop)
}

async fn leaves_out_abandoned_csrs(Release { cluster, .. }: &mut Release<'_>) -> Result<()> {
    for ip in ["10.7.0.1", "10.7.0.2", "10.7.0.3"] {
        ask_serving(cluster, "a", &[ip]).await?;
    }
    finds(cluster, "CSRs", "1 waiting for NotOnMachine").await?;
    cluster
        .admin()
        .approved(&ask_serving(cluster, "a", &["10.0.0.1"]).await?)
        .await?;
    works(cluster, "none waiting").await?;
    cluster.admin().delete(CSRS).await
}

async fn says_that_no_node_is_on_the_primary_network(release: &mut Release<'_>) -> Result<()> {
    release
        .upgrade(&json!({"config": {"networks": {"primary": ["10.9.0.0/24"]}}}))
        .await?;
    finds(
        release.cluster,
        "coverage",
        "no node is on networks.primary (10.9.0.0/24)",
    )
    .await?;
    release.upgrade(&json!({})).await
}

async fn shows_what_another_approver_let_through(
    Release { cluster, .. }: &mut Release<'_>,
) -> Result<()> {
    for (ip, is_unsafe) in [("10.7.0.1", false), ("10.96.0.1", true)] {
        let csr = ask_serving(cluster, "a", &[ip]).await?;
        cluster
            .kubectl(&["certificate", "approve", &csr.name])
            .await?;
        let output = nodevet(cluster, "audit -o json").await?;
        let approval = json_of(&output)?["foreignApprovals"][0].take();
        assert_eq!(output.code, Some(is_unsafe.into()), "{output:?}");
        assert!(
            approval["name"] == *csr.name && approval["unsafe"] == is_unsafe,
            "{approval}"
        );
        assert!(approval["message"].to_string().contains("KubectlApprove"));
    }
    finds(cluster, "approvals", "2 approved CSRs").await?;
    cluster.admin().delete(CSRS).await?;

    // Only the request for the node that was running already is suspect.
    for node in ["a", "joining"] {
        let csr = ask_client(cluster, node).await?;
        cluster
            .kubectl(&["certificate", "approve", &csr.name])
            .await?;
    }
    finds(cluster, "approvals", "1 approved CSR ").await?;
    cluster.admin().delete(CSRS).await
}

#[tokio::test]
async fn status_shows_the_cluster_operator() -> Result<()> {
    let cluster = Cluster::builder()
        .crds([Crd::CLUSTER_OPERATOR])
        .start()
        .await?;
    let values =
        |version| json!({"statusController": {"enabled": true, "releaseVersion": version}});
    let mut release = Release::install(&cluster, &values("4.20.1")).await?;
    finds(&cluster, "operator", "is not available").await?;
    release.start().await?;
    works(
        &cluster,
        "ClusterOperator machine-approver is available at 4.20.1",
    )
    .await?;
    release.upgrade(&values("4.20.2")).await?;
    finds(&cluster, "operator", "is at 4.20.1, and not at 4.20.2")
        .await
        .map(drop)
}
