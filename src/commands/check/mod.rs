//! `nodevet check`: has the API server call each kubelet, and says what is wrong and how to fix it.
//!
//! The call alone decides the result. Machines, CSRs, Events and the config only sharpen the
//! advice, so the command goes on without those that it cannot read.

mod address;
mod call;
mod diagnosis;
mod report;

use std::{collections::BTreeSet, net::IpAddr};

use futures::{StreamExt, stream};
use tracing::warn;

use self::{
    address::{AddressAdviser, is_about_address},
    call::CallOutcome,
    diagnosis::{Diagnostician, NodeCheck},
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
    policy::{Config, Node, NodeName},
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
    connection: Connection,
    loaded: LoadedConfig,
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
    let missing = input.missing();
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
        Ok((input.check(|_, _| {}).await?, input.loaded.origin))
    };
    let findings = FleetFindings::gather(&management, inspect).await?;
    args.output.print(&findings)?;
    findings.all(CheckReport::is_clean)
}

/// A broken installation must not stop the command that is meant for broken clusters.
async fn reach(flags: &ClusterFlags) -> Result<Workload, CommandError> {
    let is_local = flags.given_config()?.is_none() && flags.workload_cluster.is_none();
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
                snapshot = nodes_alone(connection).await?;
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
            connection: workload.connection,
            loaded: workload.loaded,
            snapshot,
            chosen,
        })
    }

    fn is_chosen(&self, node: &str) -> bool {
        self.chosen.as_ref().is_none_or(|it| it.contains(node))
    }

    /// The chosen names of which nothing is known.
    fn missing(&self) -> Vec<NodeName> {
        let is_missing = |name: &&NodeName| {
            let name = name.as_str();
            self.snapshot.cluster.node(name).is_none() && self.denials.of(name).is_none()
        };
        let chosen = self.chosen.iter().flatten();
        chosen.filter(is_missing).cloned().collect()
    }

    async fn check(&self, show: impl Fn(usize, usize)) -> Result<CheckReport, CommandError> {
        let cluster = &self.snapshot.cluster;
        let outcomes = self.call_all(show).await?;
        let config = &self.loaded.config;
        let diagnostician =
            Diagnostician::new(&self.snapshot, config, outcomes.iter().map(|(_, it)| it));
        let mut checks: Vec<NodeCheck> = outcomes
            .iter()
            .map(|(node, outcome)| diagnostician.diagnose(node, outcome))
            .collect();

        let adviser = AddressAdviser::new(cluster.nodes(), &checks, &self.denials);
        for (check, (node, _)) in checks.iter_mut().zip(&outcomes) {
            if is_about_address(check.result) {
                let primary = self.snapshot.view(config).primary_network(node);
                let on_machine = self.machine_ips(node, config);
                check.advice = Some(adviser.advise(check, node, &primary, &on_machine));
            }
        }
        let denials = self.denials.iter().filter(|it| self.is_chosen(&it.node));
        let denials = denials.cloned().collect();
        Ok(CheckReport::new(checks, denials, cluster.nodes().len()))
    }

    /// In the order of the nodes' names.
    async fn call_all(
        &self,
        show: impl Fn(usize, usize),
    ) -> Result<Vec<(&Node, CallOutcome)>, CommandError> {
        let all = self.snapshot.cluster.nodes();
        let nodes: Vec<_> = all.filter(|it| self.is_chosen(it.name.as_str())).collect();
        let calls = nodes.iter().map(async |node| {
            (
                *node,
                call::call(&self.connection, node.name.as_str()).await,
            )
        });
        let may_call_all = call::may_call_all(&self.connection)
            .await
            .map_err(CommandError::call("call a kubelet"))?;
        let mut calls = stream::iter(calls).buffer_unordered(CALLS_AT_ONCE);
        let mut outcomes = Vec::new();
        while let Some((node, outcome)) = calls.next().await {
            if !may_call_all && matches!(outcome, CallOutcome::Failed(403, _)) {
                return Err(CommandError::MissingRight {
                    verb: "get",
                    resource: "nodes/proxy",
                });
            }
            outcomes.push((node, outcome));
            show(outcomes.len(), nodes.len());
        }
        outcomes.sort_by_key(|(node, _)| &node.name);
        Ok(outcomes)
    }

    fn machine_ips(&self, node: &Node, config: &Config) -> Vec<IpAddr> {
        let matched = self.snapshot.view(config).audit(node).matched;
        let cluster = &self.snapshot.cluster;
        let machine = matched.machine().and_then(|id| cluster.machine(id));
        let addresses = machine.into_iter().flat_map(|machine| &machine.addresses);
        addresses.filter_map(|(_, address)| address.ip()).collect()
    }
}

async fn nodes_alone(connection: &Connection) -> Result<Snapshot, CommandError> {
    let mut snapshot = Snapshot::default();
    let add = |node: UntypedObject| {
        if let Ok(content) = Content::read(Row::Nodes, &node.fields) {
            snapshot.add(&node.meta.name, content);
        }
    };
    list_nodes(connection, None, add).await?;
    Ok(snapshot)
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
