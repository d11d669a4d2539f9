//! `nodevet audit`: the policy's verdict on every Node and pending CSR.

mod causes;
mod networks;
mod report;

use self::report::AuditReport;
use super::{
    connect::{FleetScope, Management, OnBadConfig, Workload},
    denials::Denials,
    error::CommandError,
    fleet_report::{ClusterFindings, FleetFindings},
    load::InputFlags,
    progress,
    terminal::OutputFlag,
};

pub const HELP: &str = "\
Examples:
  nodevet audit                                 The current context, by the installed config
  nodevet audit --config values.yaml -o json    What these settings would refuse
  nodevet audit --fleet                         Every workload cluster of a management cluster
  nodevet audit -f must-gather/                 A folder of YAML and JSON files
  kubectl cluster-info dump | nodevet audit -f -

Exit status: 0 clean, 1 violations, 2 could not run.";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("files_or_fleet").args(["filename", "fleet"])))]
pub struct AuditArgs {
    /// Also exit with 1 for a warning, such as a denied write or a Node with no IP
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetScope,
}

pub async fn run(args: AuditArgs) -> Result<bool, CommandError> {
    let passes = if args.strict {
        AuditReport::is_spotless
    } else {
        AuditReport::is_clean
    };
    if args.fleet.fleet {
        return run_on_fleet(&args).await?.all(passes);
    }
    let input = args.input.read().await?;
    let denials = Denials::read_or_warn(input.connection.as_ref(), &input.snapshot.cluster).await;
    input.loaded.announce();
    progress::doing("judging");
    let report = AuditReport::new(&input.snapshot, &input.loaded.config, &denials);
    args.output.print(&report)?;
    CommandError::if_missing(input.snapshot.unreadable, "object")?;
    Ok(passes(&report))
}

async fn run_on_fleet(args: &AuditArgs) -> Result<FleetFindings<AuditReport>, CommandError> {
    let management = Management::find(&args.input.cluster, &args.fleet, OnBadConfig::Fail).await?;
    let read = async |workload: Workload| {
        let snapshot = workload.snapshot().await?;
        let denials = Denials::read_or_warn(Some(&workload.connection), &snapshot.cluster).await;
        let report = AuditReport::new(&snapshot, &workload.loaded.config, &denials);
        Ok((report, workload.loaded.origin))
    };
    let findings = FleetFindings::gather(&management, async |it| it.read(read).await).await?;
    for release in &management.releases {
        release.config.announce();
    }
    args.output.print(&findings)?;
    Ok(findings)
}
