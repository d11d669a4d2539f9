//! `nodevet suggest`: the narrowest config that accepts the healthy nodes, and the next like them.
//!
//! It has no rules of its own. Each step asks the policy what the config so far still refuses, and
//! adds a setting for what enough nodes have in common. What is rare stays refused.

mod fleet;
mod grants;
mod joins;
mod kept;
mod networks;
mod order;
mod patterns;
mod steps;
mod subnets;
mod suggestion;
mod survey;
mod yaml;

use std::mem;

use jiff::Timestamp;
use serde_json::json;

use super::{
    connect::{FleetScope, LoadedConfig, read_notes},
    error::CommandError,
    load::InputFlags,
    progress,
    snapshot::Snapshot,
    terminal::{OutputFlag, tell},
};
use crate::policy::Cluster;

pub(super) const HELP: &str = "\
Examples:
  nodevet suggest > config.yaml             For the current context
  nodevet suggest --values > values.yaml    For helm install -f
  nodevet suggest --fleet > configs.yaml    A ConfigMap for each cluster of a fleet
  nodevet suggest -f must-gather/           From a dump

What stays a violation, and what could not be decided, goes to standard error.
Exit status: 0, or 2 if it could not run.";
const CONFIG_HELP: &str =
    "Config file or chart values whose other settings to keep [default: the installed config]";

#[derive(clap::Args)]
#[command(mut_arg("config", |flag| flag.help(CONFIG_HELP)))]
#[command(group(clap::ArgGroup::new("files_or_fleet").args(["filename", "fleet"])))]
pub(crate) struct SuggestArgs {
    /// Print it as the chart's values
    #[arg(long, conflicts_with = "fleet")]
    values: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetScope,
}

/// The YAML that `nodevet suggest` prints for a cluster with no CSRs and no config yet.
/// `cluster` is only lent to a snapshot, and comes back unchanged.
///
/// # Errors
///
/// If what it has worked out is no valid config, which is a bug.
pub fn config_for(cluster: &mut Cluster, now: Timestamp) -> Result<String, String> {
    let mut snapshot = Snapshot::default();
    snapshot.cluster = mem::take(cluster);
    snapshot.taken = Some(now);
    let suggestion = steps::work_out(&snapshot, &LoadedConfig::default());
    *cluster = snapshot.cluster;
    Ok(suggestion.map_err(|error| error.to_string())?.yaml())
}

pub(super) async fn run(args: SuggestArgs) -> Result<bool, CommandError> {
    if args.fleet.fleet {
        return fleet::run(&args.input.cluster, &args.fleet, &args.output).await;
    }
    let mut input = args.input.read().await?;
    if let Some(connection) = &input.connection {
        read_notes(connection, &mut input.snapshot).await?;
    }
    progress::doing("working out the config");
    let mut suggestion = steps::work_out(&input.snapshot, &input.loaded)?;
    if args.values {
        suggestion.values = Some(json!({"config": suggestion.config}));
    }
    tell(format_args!("Starting from {}.", input.loaded.describe()));
    args.output.print(&suggestion)?;
    for remark in suggestion.remarks() {
        tell(remark);
    }
    CommandError::if_missing(input.snapshot.unreadable, "object")?;
    Ok(true)
}
