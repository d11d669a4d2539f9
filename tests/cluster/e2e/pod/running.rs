//! A release with default values does its job.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::release::{self, SECRET, all_log, name_of, pods};
use crate::{
    e2e::{
        guest::{NODE, Nic, PRIMARY_IP},
        observe::{STATUS, patiently, reported},
        scene::{Scene, machine},
    },
    harness::{
        Machine,
        chart::{ACCOUNT, CHART, NAMESPACE},
        csr::{SERVING_SIGNER, approval},
        metrics::Metrics,
    },
};

pub async fn a_default_install_is_ready_and_approves_its_own_kubelet(
    scene: &mut Scene,
) -> Result<()> {
    scene.begin("The kubelet waits for a serving certificate, and the chart is installed with default values").await?;
    scene.guest.stop_kubelet().await?;
    scene
        .guest
        .run("rm /var/lib/kubelet/pki/kubelet-server-*")
        .await?;
    scene.guest.start_kubelet().await?;
    let csr = patiently("a new serving CSR", async || {
        let mut csrs = scene.csrs().await?.into_iter();
        csrs.find(|csr| csr["spec"]["signerName"] == SERVING_SIGNER && approval(csr).is_none())
            .context("none waits")
    })
    .await?;
    ensure!(
        !scene.call_kubelet().await?.is_success(),
        "the kubelet answers without a certificate"
    );

    let mark = scene.mark().await?;
    release::install(scene, CHART).await?;
    let pods = pods(scene).await?;
    let started_once = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"] == 0;
    ensure!(
        pods.len() == 2
            && pods
                .iter()
                .all(|pod| pod["spec"]["nodeName"] == NODE && started_once(pod)),
        "{pods:#?}"
    );
    ensure!(
        scene.cluster.admin().get(SECRET).await?["data"]["tls.key"].is_string(),
        "the Secret is empty"
    );
    println!(
        "  after {} s both pods are Ready, and the API server reaches them through the Service",
        mark.seconds()
    );

    scene.works_at(PRIMARY_IP).await?;
    let calls = scene.cluster.calls_by(ACCOUNT).await?;
    let mut approvals = calls
        .iter()
        .filter(|call| call.resource.ends_with("/approval") && call.code == 200);
    ensure!(
        approvals.any(|call| call.name == name_of(&csr)),
        "the pod's account did not approve {}",
        name_of(&csr)
    );
    ensure!(
        calls.iter().all(|call| call.code != 403),
        "{:#?}",
        calls.iter().find(|call| call.code == 403)
    );
    all_log(scene, "the inventory is synced").await?;
    println!(
        "  {ACCOUNT} approved {}, and kubectl logs works",
        name_of(&csr)
    );

    let audit = [
        "exec",
        "-n",
        NAMESPACE,
        "deployment/nodevet",
        "--",
        "nodevet",
        "audit",
        "--config",
    ];
    let report = scene
        .cluster
        .kubectl(&[&audit[..], &["/etc/nodevet/config/config.yaml"]].concat())
        .await?;
    ensure!(report.contains(NODE), "{report}");
    scene
        .cluster
        .kubectl(&[&audit[..5], &["machine-approver", "--version"]].concat())
        .await?;
    println!("  kubectl exec runs the audit, and the binary under its other name");
    Ok(())
}

/// By what the guest's kernel says of the processes, not by what the Deployment asks for.
pub async fn is_confined(scene: &mut Scene) -> Result<()> {
    let processes = scene.guest.output("pidof nodevet").await?;
    ensure!(
        processes.split_whitespace().count() == 2,
        "the processes are {processes}"
    );
    for process in processes.split_whitespace() {
        let status = scene
            .guest
            .output(&format!("cat /proc/{process}/status"))
            .await?;
        for line in [
            "Uid:\t65532\t65532",
            "Gid:\t0\t0",
            "CapBnd:\t0000000000000000",
            "NoNewPrivs:\t1",
            "Seccomp:\t2",
        ] {
            ensure!(status.contains(line), "no {line:?} in:\n{status}");
        }
        let root = scene
            .guest
            .output(&format!(
                "awk '$2 == \"/\" {{ print $4 }}' /proc/{process}/mounts"
            ))
            .await?;
        ensure!(root.starts_with("ro,"), "its root is mounted {root}");
    }
    println!("  each runs as UID 65532 on a read-only root, under seccomp and with no capability");
    Ok(())
}

pub async fn denies_the_wrong_nic(scene: &mut Scene) -> Result<()> {
    scene
        .begin("The kubelet picks the storage card, which its Machine does not list")
        .await?;
    let machine = machine(PRIMARY_IP).node(NODE);
    scene
        .cluster
        .admin()
        .put(&Machine {
            addresses: reported(PRIMARY_IP),
            ..machine.clone()
        })
        .await?;
    is_denied_as(scene, "NotOnMachine").await?;
    scene.cluster.admin().put(&machine).await.map(drop)
}

/// Moves the default route to the storage card and back, and checks that the Node is none the worse.
pub async fn is_denied_as(scene: &mut Scene, reason: &str) -> Result<()> {
    // An earlier part of the run may have left one with the same reason.
    scene
        .cluster
        .kubectl(&["delete", "events", "--all", "-n", "default"])
        .await?;
    for _ in 0..5 {
        scene.history.take().await?;
        let mark = scene.mark().await?;
        let before = calls_that_failed_open(scene).await?;
        scene.guest.route_through(Nic::Storage).await?;
        patiently("a denial", async || {
            let is_denied = scene.writes(&mark, STATUS, 403).await? > 0;
            ensure!(
                is_denied || calls_that_failed_open(scene).await? > before,
                "there is none"
            );
            Ok(())
        })
        .await?;
        scene.guest.route_through(Nic::Primary).await?;
        // The kubelet may still be trying the old list again.
        scene.periods(2).await?;
        scene.works_at(PRIMARY_IP).await?;
        if calls_that_failed_open(scene).await? == before {
            println!(
                "  {}",
                scene.cluster.admin().event(NODE, reason).await?.message
            );
            return scene
                .node_stayed("at its address", |state| {
                    state.addresses == reported(PRIMARY_IP)
                })
                .await;
        }
        println!("  a call to the webhook failed open, so this proves nothing, and is done again");
    }
    bail!("the webhook keeps missing its timeout")
}

/// On a busy host an emulated pod can miss the default 3 s, and the write is then stored unchecked.
async fn calls_that_failed_open(scene: &Scene) -> Result<f64> {
    let server = Metrics::scrape(scene.cluster.admin()).await?;
    Ok(server.sum(
        "apiserver_admission_webhook_fail_open_count",
        &[("name", "validate.nodevet.internal")],
    ))
}
