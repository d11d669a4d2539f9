//! `nodevet status`: whether the installation works, from the API server alone.

mod certificate;
mod cluster_operator;
mod fleet;
mod line;
mod member;
mod nodes;
mod server;
mod webhook;

use self::{
    cluster_operator::OPERATOR,
    fleet::FleetStatus,
    line::{StatusLine, StatusReport},
    nodes::CSRS,
    server::{COVERAGE, Replicas},
    webhook::RegisteredWebhooks,
};
use super::{
    connect::{ClusterFlags, FleetScope, Installation, Installations, LoadedConfig, Workload},
    error::CommandError,
    progress,
    terminal::OutputFlag,
};

pub const HELP: &str = "\
Examples:
  nodevet status            The installation in the current cluster
  nodevet status --fleet    A fleet's, and a line for each of its clusters

Exit status: 0 working, 1 something is wrong, 2 could not run or could not check everything.";

#[derive(clap::Args)]
#[command(mut_arg("config", |flag| flag.help("Config file or chart values that should be in force")))]
pub struct StatusArgs {
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    fleet: FleetScope,
}

pub async fn run(args: StatusArgs) -> Result<bool, CommandError> {
    let flags = &args.cluster;
    if args.fleet.fleet || flags.workload_cluster.is_some() {
        let status = FleetStatus::read(flags, &args.fleet).await?;
        args.output.print(&status)?;
        return line::conclude(status.lines());
    }
    let expected = flags.given_config()?;
    let connection = flags.connect_workload().await?;
    let installations =
        Installations::find(&connection, &flags.kubectl, Installation::is_local).await?;
    let report = match (installations.only()?, installations.forbidden.clone()) {
        (Some(installation), _) => report(installation, flags, expected.as_ref()).await,
        (None, Some(error)) => return Err(CommandError::call("look for the installation")(error)),
        (None, None) => StatusReport::not_installed(
            "a fleet's installation is in its management cluster, and needs --fleet",
        ),
    };
    args.output.print(&report)?;
    line::conclude(&report.checks)
}

async fn report(
    installation: &Installation,
    flags: &ClusterFlags,
    expected: Option<&LoadedConfig>,
) -> StatusReport {
    let replicas = Replicas::read(installation).await;
    let (mut report, loaded) = replicas.report(expected).await;
    let lines = &mut report.checks;
    progress::doing("trying the webhook");
    match RegisteredWebhooks::read(installation).await {
        Ok(webhooks) => {
            lines.extend(certificate::lines(&replicas, &webhooks));
            let config = loaded.clone().unwrap_or_default().config;
            lines.push(webhooks.probe(&replicas, &config).await);
        }
        Err(line) => lines.push(line),
    }
    match cluster_operator::line(installation).await {
        Ok(line) => lines.extend(line),
        Err(error) => lines.push(OPERATOR.unknown(error)),
    }

    let Some(loaded) = loaded else {
        lines.push(CSRS.unknown("the config in force is not known"));
        return report;
    };
    progress::doing("listing Nodes, Machines and CSRs");
    let of_nodes = async {
        let connection = installation.connection.clone();
        let workload = Workload::new(flags, connection, Some(installation), loaded).await?;
        Ok(nodes::lines(&workload, workload.snapshot().await?, "").await)
    };
    let of_nodes = of_nodes
        .await
        .unwrap_or_else(|error: CommandError| vec![CSRS.unknown(error)]);
    // The replicas may have said so already.
    let is_unused_primary =
        |it: &StatusLine| it.name == COVERAGE && it.detail.contains("networks.primary");
    if of_nodes.iter().any(is_unused_primary) {
        lines.retain(|line| !is_unused_primary(line));
    }
    lines.extend(of_nodes);
    report
}
