//! Helm and kubectl, as an operator uses them on the release.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    e2e::{guest::NODE, images::REPOSITORY, observe::patiently, scene::Scene},
    harness::chart::{DEPLOYMENT, NAMESPACE, SERVICE},
};

pub const PODS: &str = "/api/v1/namespaces/nodevet/pods";
pub const SECRET: &str = "/api/v1/namespaces/nodevet/secrets/nodevet-tls";

/// The README's command. Returns once the pods are Ready and the API server's calls reach them.
pub async fn install(scene: &mut Scene, chart: &str) -> Result<()> {
    let image = format!("--set=image.repository={REPOSITORY}");
    scene
        .cluster
        .helm(&[
            "install",
            "nodevet",
            chart,
            "-n",
            NAMESPACE,
            "--create-namespace",
            &image,
        ])
        .await?;
    let service = scene.cluster.admin().get(SERVICE).await?;
    let ip = service["spec"]["clusterIP"]
        .as_str()
        .context("the Service has no IP")?;
    scene.guest.relay_to_service(&scene.cluster, ip).await?;
    works(scene).await
}

/// `helm upgrade`, as docs/install.md has it.
pub async fn upgrade(scene: &Scene, chart: &str, values: &[&str]) -> Result<()> {
    let upgrade = [
        "upgrade",
        "nodevet",
        chart,
        "-n",
        NAMESPACE,
        "--reset-then-reuse-values",
    ];
    scene
        .cluster
        .helm(&[&upgrade, values].concat())
        .await
        .map(drop)
}

/// Waits for the roll-out, and then for the check that the chart's notes describe.
pub async fn works(scene: &Scene) -> Result<()> {
    patiently("the roll-out", async || {
        let deployment = scene.cluster.admin().get(DEPLOYMENT).await?;
        let status = &deployment["status"];
        let wanted = &deployment["spec"]["replicas"];
        let is_done = ["replicas", "updatedReplicas", "readyReplicas"]
            .iter()
            .all(|count| status[count] == *wanted);
        ensure!(
            is_done && status["observedGeneration"] == deployment["metadata"]["generation"],
            "it is {status}"
        );
        Ok(())
    })
    .await?;
    let patch = r#"[{"op":"add","path":"/status/addresses/-","value":{"type":"InternalIP","address":"127.0.0.9"}}]"#;
    let dry_run = [
        "patch",
        "node",
        NODE,
        "--subresource=status",
        "--dry-run=server",
        "--type=json",
        "-p",
        patch,
    ];
    patiently("a denial through the Service", async || {
        let refusal = scene
            .cluster
            .kubectl(&dry_run)
            .await
            .err()
            .context("the dry run was stored")?;
        ensure!(format!("{refusal:#}").contains("(Reserved)"), "{refusal:#}");
        Ok(())
    })
    .await
}

pub async fn pods(scene: &Scene) -> Result<Vec<Value>> {
    scene.cluster.admin().list(PODS).await
}

pub fn name_of(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

/// Waits until `kubectl logs` shows `text` for every pod.
pub async fn all_log(scene: &Scene, text: &str) -> Result<()> {
    for pod in pods(scene).await? {
        patiently(
            &format!("{text:?} in the log of {}", name_of(&pod)),
            async || {
                let log = scene
                    .cluster
                    .kubectl(&["logs", "-n", NAMESPACE, name_of(&pod)])
                    .await?;
                ensure!(log.contains(text), "it has:\n{log}");
                Ok(())
            },
        )
        .await?;
    }
    Ok(())
}
