//! `nodevet recover`.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{answering, json_of, nodevet};
use crate::{
    checks::checks,
    cma_rbac::rule,
    harness::{
        Cluster, Crd, Csr, Machine, Node,
        csr::{CSRS, approval},
        eventually,
    },
    scene::{add_host, ask_client, machine_of},
};

#[tokio::test]
async fn recover_approves_only_what_a_person_can_vouch_for() -> Result<()> {
    let cluster = Cluster::builder()
        .crds(Crd::MACHINES)
        .signing()
        .start()
        .await?;
    checks!(&cluster;
        asks_and_approves_only_the_newest,
        refuses_while_the_lease_is_fresh,
        refuses_what_is_malformed_foreign_or_unknown,
        acts_with_the_persons_own_rights,
        lets_in_a_host_that_booted_too_slowly,
        recovers_a_whole_cluster_with_one_question,
    )
}

pub async fn renew_lease(cluster: &Cluster, node: &str, seconds_ago: i64) -> Result<()> {
    let renewed = Timestamp::now() - SignedDuration::from_secs(seconds_ago);
    let spec = json!({"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": format!("{renewed:.6}")});
    let metadata = json!({"name": node, "namespace": "kube-node-lease"});
    cluster
        .admin()
        .put(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}))
        .await
        .map(drop)
}

async fn assert_refused(cluster: &Cluster, node: &str, reason: &str) -> Result<()> {
    let output = nodevet(cluster, &format!("recover {node} --yes -o json")).await?;
    assert_eq!(
        (
            output.code,
            &json_of(&output)?["nodes"][0]["refusal"]["reason"]
        ),
        (Some(1), &json!(reason)),
        "{output:?}"
    );
    Ok(())
}

async fn asks_and_approves_only_the_newest(cluster: &Cluster) -> Result<()> {
    add_host(cluster, "rebuilt", "10.0.0.1").await?;
    renew_lease(cluster, "rebuilt", 5 * 3600 + 1800).await?;
    let old = ask_client(cluster, "rebuilt").await?;
    let new = ask_client(cluster, "rebuilt").await?;
    for answer in ["", "\n", "no\n", "yes please\n"] {
        assert_eq!(
            answering(cluster, "recover rebuilt", answer).await?.code,
            Some(1),
            "{answer}"
        );
    }
    assert!(!cluster.admin().is_approved(&new).await?);

    let output = answering(cluster, "recover node/rebuilt", "y\n").await?;
    println!("{}{}", output.stderr, output.stdout);
    let shown = output.ok()?;
    assert!(
        ["rebuilt-machine", "10.0.0.1", "5h ago", "2 different keys"]
            .iter()
            .all(|it| shown.contains(it)),
        "{shown}"
    );
    cluster.admin().signed(&new).await?;
    assert!(!cluster.admin().is_approved(&old).await?);
    let stored = cluster.admin().stored_csr(&new).await?;
    let message = approval(&stored).context("no approval")?["message"].to_string();
    assert!(
        message.contains("word of admin")
            && message.contains("node-bootstrapper")
            && message.contains("lifetime")
            && message.contains("rebuilt-machine"),
        "{message}"
    );
    Ok(())
}

async fn refuses_while_the_lease_is_fresh(cluster: &Cluster) -> Result<()> {
    add_host(cluster, "alive", "10.0.1.1").await?;
    ask_client(cluster, "alive").await?;
    for seconds_ago in [0, -600] {
        renew_lease(cluster, "alive", seconds_ago).await?;
        assert_refused(cluster, "alive", "LeaseIsFresh").await?;
    }
    // The API server's clock counts, and not the caller's.
    #[cfg(target_os = "linux")]
    {
        use crate::harness::{clock, command::run, nodevet::command};
        renew_lease(cluster, "alive", 0).await?;
        let mut ahead = command(cluster.folder())?;
        ahead
            .args(["recover", "alive", "--yes"])
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("LD_PRELOAD", clock::shifted(cluster.folder(), 1).await?);
        let output = run(ahead, "").await?;
        assert!(output.stdout.contains("LeaseIsFresh"), "{output:?}");
    }
    // Its Machine knows it by a second name.
    cluster
        .admin()
        .put(&machine_of("alive", "InternalIP=10.0.1.1 Hostname=alias"))
        .await?;
    ask_client(cluster, "alias").await?;
    assert_refused(cluster, "alias", "LeaseIsFresh").await
}

async fn refuses_what_is_malformed_foreign_or_unknown(cluster: &Cluster) -> Result<()> {
    add_host(cluster, "down", "10.0.2.1").await?;
    assert_refused(cluster, "down", "NoRequest").await?;
    cluster.admin().submit(&Csr::client("down")?).await?;
    assert_refused(cluster, "down", "UnknownRequester").await?;
    cluster
        .bootstrapper()?
        .submit(&Csr {
            usages: vec!["digital signature"],
            ..Csr::client("down")?
        })
        .await?;
    assert_refused(cluster, "down", "BadRequest").await?;
    ask_client(cluster, "stranger").await?;
    assert_refused(cluster, "stranger", "UnknownName").await?;
    cluster
        .admin()
        .put(&Node::new("kubernetes", "InternalIP=10.0.2.2"))
        .await?;
    ask_client(cluster, "kubernetes").await?;
    assert_refused(cluster, "kubernetes", "Violation").await
}

async fn acts_with_the_persons_own_rights(cluster: &Cluster) -> Result<()> {
    add_host(cluster, "guarded", "10.0.3.1").await?;
    let csr = ask_client(cluster, "guarded").await?;
    let kinds = [
        ("", "nodes"),
        ("certificates.k8s.io", "certificatesigningrequests"),
        ("machine.openshift.io", "machines"),
    ];
    for (rules, complaint) in [
        (&kinds[..], "Leases"),
        (&[("coordination.k8s.io", "leases")], "cannot approve"),
    ] {
        cluster
            .grant(
                "viewer",
                None,
                rules
                    .iter()
                    .map(|(group, kind)| rule(group, kind, &["get", "list"]))
                    .collect(),
            )
            .await?;
        let output = nodevet(cluster, "recover guarded --yes --as viewer").await?;
        assert!(
            output.code == Some(2) && output.stderr.contains(complaint),
            "{output:?}"
        );
    }
    assert!(!cluster.admin().is_approved(&csr).await?);
    Ok(())
}

async fn lets_in_a_host_that_booted_too_slowly(cluster: &Cluster) -> Result<()> {
    std::fs::write(
        cluster.folder().join("impatient.yaml"),
        "nodeClientCert: {window: 0s}",
    )?;
    cluster
        .admin()
        .put(&Machine::new(
            "slow-machine",
            "InternalIP=10.0.5.1 Hostname=slow",
        ))
        .await?;
    let csr = eventually("a CSR in a later second than its Machine", async || {
        let csr = ask_client(cluster, "slow").await?;
        let output = nodevet(
            cluster,
            &format!("explain csr/{} --config impatient.yaml", csr.name),
        )
        .await?;
        anyhow::ensure!(output.stdout.contains("OutsideWindow"), "{output:?}");
        Ok(csr)
    });
    let csr = csr.await?;
    nodevet(cluster, "recover slow --yes --config impatient.yaml")
        .await?
        .ok()?;
    cluster.admin().approved(&csr).await
}

async fn recovers_a_whole_cluster_with_one_question(cluster: &Cluster) -> Result<()> {
    cluster.admin().delete(CSRS).await?;
    cluster
        .admin()
        .put(&Node::new("no-machine", "InternalIP=10.0.4.1"))
        .await?;
    cluster
        .admin()
        .put(&machine_of(
            "no-node",
            "InternalIP=10.0.4.2 Hostname=no-node",
        ))
        .await?;
    add_host(cluster, "running", "10.0.4.3").await?;
    renew_lease(cluster, "running", -600).await?;
    cluster
        .admin()
        .put(&Machine::new(
            "two-names",
            "InternalIP=10.0.4.4 Hostname=w1 InternalDNS=w1.example.org",
        ))
        .await?;
    let mut asked = vec![
        (ask_client(cluster, "w1").await?, false),
        (ask_client(cluster, "w1.example.org").await?, false),
    ];
    for (node, is_due) in [
        ("no-machine", true),
        ("no-node", true),
        ("running", false),
        ("stranger", false),
    ] {
        asked.push((ask_client(cluster, node).await?, is_due));
    }
    let output = answering(cluster, "recover --all", "y\n").await?;
    assert!(
        output.code == Some(0) && output.stderr.matches("[y/N]").count() == 1,
        "{output:?}"
    );
    for (csr, is_due) in asked {
        assert_eq!(
            cluster.admin().is_approved(&csr).await?,
            is_due,
            "{output:?}"
        );
    }
    Ok(())
}
