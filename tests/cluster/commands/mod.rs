//! The operator's commands against an installed chart.

mod check;
mod connecting;
mod denials;
mod finding;
mod fleet;
mod quick_starts;
mod recover;
mod recover_wait;
mod status;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::harness::{
    Cluster,
    command::{Output, run},
    nodevet,
};

/// Runs nodevet as the admin, with `answer` as its input.
async fn answering(cluster: &Cluster, line: &str, answer: &str) -> Result<Output> {
    let mut command = nodevet::command(cluster.folder())?;
    command
        .args(line.split(' '))
        .env("KUBECONFIG", cluster.kubeconfig())
        .current_dir(cluster.folder());
    run(command, answer).await
}

async fn nodevet(cluster: &Cluster, line: &str) -> Result<Output> {
    answering(cluster, line, "").await
}

fn json_of(output: &Output) -> Result<Value> {
    serde_json::from_str(&output.stdout).with_context(|| format!("{output:?}"))
}

/// Runs a script as the admin would, with nodevet, kubectl and helm on the path and the chart at hand.
async fn shell(cluster: &Cluster, script: &str, input: &str) -> Result<Output> {
    let home = cluster.folder();
    let bin = cluster.folder().join("bin");
    if !bin.exists() {
        std::fs::create_dir(&bin)?;
        let tools = ["kubectl", "helm"].map(|name| (name, cluster.tools().program(name)));
        for (name, program) in tools
            .into_iter()
            .chain(["nodevet", "kubectl-nodevet"].map(|it| (it, nodevet::binary())))
        {
            std::os::unix::fs::symlink(program?, bin.join(name))?;
        }
        std::os::unix::fs::symlink(
            concat!(env!("CARGO_MANIFEST_DIR"), "/charts"),
            home.join("charts"),
        )?;
    }
    let mut command = std::process::Command::new("/bin/sh");
    command
        .args(["-ec", script])
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .env("KUBECONFIG", cluster.kubeconfig());
    command
        .env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
        .env("IMAGE", "localhost/nodevet");
    run(command, input).await
}

/// The shell blocks of a page of the manual.
fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
}
