//! `nodevet check`: has the API server call each kubelet, and says what is wrong and how to fix it.
//!
//! The call alone decides the result. Machines, CSRs, Events and the config only sharpen the
//! advice, so the command goes on without those that it cannot read.

mod address;
mod call;
mod diagnosis;
mod report;

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use itertools::Itertools;
use tracing::warn;

use self::{
    address::{AddressAdviser, is_about_address},
    call::CallOutcome,
    diagnosis::Diagnostician,
    report::CheckReport,
};
use super::{
    api_server::UntypedObject,
    connect::{
        self, ClusterFlags, FleetCluster, FleetScope, LoadedConfig, Management, OnBadConfig,
        Workload, node_name,
    },
    denials::Denials,
    error::CommandError,
    fleet_report::{ClusterFindings, FleetFindings},
    progress,
    snapshot::{Content, Snapshot},
    terminal::{OutputFlag, first_few},
};
use crate::{
    k8s::{
        client::{ApiError, ApiSource, Connection},
        inventory::table::Row,
    },
    policy::{Node, NodeName},
};

pub const HELP: &str = "\
Examples:
  nodevet check                    Every node of the current context
  nodevet check worker-1 worker-2  Only these
  nodevet check -l pool=gpu        Only those with this label
  nodevet check --fleet -o json    Every workload cluster of a management cluster

Exit status: 0 every node is Ok, 1 some are not, 2 could not run.";

/// Enough that kubelets which hang hold up few others, and within what one HTTP/2 connection takes.
const CALLS_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The nodes to check [default: all]
    #[arg(value_name = "NODE", value_parser = node_name)]
    #[arg(conflicts_with_all = ["selector", "fleet"])]
    nodes: Vec<NodeName>,
    /// Only Nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    fleet: FleetScope,
}

/// All that is read of a cluster before its kubelets are called.
struct CheckInput {
    workload: Workload,
    snapshot: Snapshot,
    denials: Denials,
    /// `None` for all nodes.
    chosen: Option<BTreeSet<NodeName>>,
}

pub async fn run(args: CheckArgs) -> Result<bool, CommandError> {
    if args.fleet.fleet {
        return run_on_fleet(&args).await;
    }
    let workload = reach(&args.cluster).await?;
    progress::doing("listing Nodes");
    let input = CheckInput::read(workload, &args).await?;
    let is_unknown = |name: &&NodeName| {
        input.snapshot.cluster.node(name).is_none() && input.denials.of(name).is_none()
    };
    let missing = input
        .chosen
        .iter()
        .flatten()
        .filter(is_unknown)
        .collect_vec();
    if args.selector.is_some() && input.chosen.as_ref().is_some_and(BTreeSet::is_empty) {
        return Err(CommandError::NotFound("Node that fits --selector".into()));
    }
    let show = |done, all| progress::doing(format!("called {done} of {all} kubelets"));
    let report = input.check(show).await?;
    // Like kubectl, it shows the nodes that exist before it fails on those that do not.
    if missing.is_empty() || missing.len() < args.nodes.len() {
        args.output.print(&report)?;
    }
    if !missing.is_empty() {
        return Err(CommandError::NotFound(format!(
            "Node {}",
            first_few(missing)
        )));
    }
    Ok(report.is_clean())
}

async fn run_on_fleet(args: &CheckArgs) -> Result<bool, CommandError> {
    let management = Management::find(&args.cluster, &args.fleet, OnBadConfig::UseDefaults).await?;
    let inspect = async |cluster: &FleetCluster| {
        let input = cluster
            .read(|workload| CheckInput::read(workload, args))
            .await?;
        Ok((input.check(|_, _| {}).await?, input.workload.loaded.origin))
    };
    let findings = FleetFindings::gather(&management, inspect).await?;
    args.output.print(&findings)?;
    findings.all(CheckReport::is_clean)
}

/// A broken installation must not stop the command that is meant for broken clusters.
async fn reach(flags: &ClusterFlags) -> Result<Workload, CommandError> {
    let is_local = flags.config.is_none() && flags.workload_cluster.is_none();
    match connect::workload(flags).await {
        Err(
            error @ (CommandError::BadInput { .. }
            | CommandError::SeveralInstallations(_)
            | CommandError::InstalledConfig { .. }
            | CommandError::ManagementKubeconfig { .. }),
        ) if is_local => {
            warn!("advising by the default config: {error}");
            let connection = flags.connect_workload().await?;
            Workload::new(flags, connection, None, LoadedConfig::default()).await
        }
        other => other,
    }
}

impl CheckInput {
    async fn read(workload: Workload, args: &CheckArgs) -> Result<Self, CommandError> {
        let connection = &workload.connection;
        let mut snapshot = Snapshot::default();
        match workload.sources.list().await {
            Ok((cluster, _)) => snapshot.cluster = cluster,
            Err(error) => {
                let add = |node: UntypedObject| {
                    if let Ok(content) = Content::read(Row::Nodes, &node.fields) {
                        snapshot.add(&node.meta.name, content);
                    }
                };
                list_nodes(connection, None, add).await?;
                warn!("advising without Machines: {error}");
            }
        }
        if let Err(error) = workload.add_csrs(&mut snapshot).await {
            warn!("advising without CSRs: {error}");
        }
        let chosen = match &args.selector {
            Some(selector) => {
                let mut names = BTreeSet::new();
                let add = |node: UntypedObject| names.extend(node.meta.name.parse::<NodeName>());
                list_nodes(connection, Some(selector), add).await?;
                Some(names)
            }
            None if args.nodes.is_empty() => None,
            None => Some(args.nodes.iter().cloned().collect()),
        };

        Ok(Self {
            denials: Denials::read_or_warn(Some(connection), &snapshot.cluster).await,
            workload,
            snapshot,
            chosen,
        })
    }

    fn is_chosen(&self, node: &str) -> bool {
        self.chosen.as_ref().is_none_or(|it| it.contains(node))
    }

    async fn check(&self, show: impl Fn(usize, usize)) -> Result<CheckReport, CommandError> {
        let config = &self.workload.loaded.config;
        let calls = self.call_all(show).await?;
        let diagnostician = Diagnostician::new(&self.snapshot, config, &calls);
        let mut checks = calls
            .iter()
            .map(|(node, outcome)| diagnostician.diagnose(node, outcome))
            .collect_vec();
        let adviser = AddressAdviser::new(&self.snapshot, &self.denials, &checks);
        for (check, (node, _)) in checks.iter_mut().zip(calls) {
            if is_about_address(check.result) {
                check.advice = Some(adviser.advise(check, node, config));
            }
        }
        let denials = self.denials.iter().filter(|it| self.is_chosen(&it.node));
        let total = self.snapshot.cluster.nodes().len();
        Ok(CheckReport::new(checks, denials.cloned().collect(), total))
    }

    /// In the order of the nodes' names.
    async fn call_all(
        &self,
        show: impl Fn(usize, usize),
    ) -> Result<Vec<(&Node, CallOutcome)>, CommandError> {
        let connection = &self.workload.connection;
        let may_call_all = call::may_call_all(connection)
            .await
            .map_err(CommandError::call("call a kubelet"))?;
        let nodes = self.snapshot.cluster.nodes();
        let nodes = nodes.filter(|it| self.is_chosen(&it.name)).collect_vec();
        let mut calls = stream::iter(&nodes)
            .map(async |node| (*node, call::call(connection, &node.name).await))
            .buffer_unordered(CALLS_AT_ONCE);
        let mut outcomes = Vec::new();
        while let Some(call) = calls.next().await {
            if !may_call_all && matches!(call.1, CallOutcome::Failed(403, _)) {
                return Err(CommandError::MissingRight {
                    verb: "get",
                    resource: "nodes/proxy",
                });
            }
            outcomes.push(call);
            show(outcomes.len(), nodes.len());
        }
        outcomes.sort_by_key(|(node, _)| &node.name);
        Ok(outcomes)
    }
}

async fn list_nodes(
    connection: &Connection,
    selector: Option<&str>,
    each: impl FnMut(UntypedObject),
) -> Result<(), CommandError> {
    let nodes = ApiSource::v1(connection, "", "nodes").selecting(None, selector);
    let failed = |error: ApiError| match error.code() {
        Some(403) => CommandError::MissingRight {
            verb: "list",
            resource: "nodes",
        },
        _ => CommandError::Call("list Nodes".into(), error),
    };
    nodes.list("v1", each).await.map_err(failed)?;
    Ok(())
}
