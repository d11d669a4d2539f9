//! `nodevet recover`: approves a node's client CSR, on a person's word and with their own rights.
//!
//! Nothing in a CSR proves which host sent it, so the server never does this by itself.

mod leases;
mod lockout;
mod node;
mod refusal;
mod report;
mod wait;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    time::Duration,
};

use self::{
    leases::NodeLeases,
    node::{APPROVAL_REASON, NodeRecovery},
    refusal::RecoverRefusal,
    report::RecoverReport,
};
use super::{
    api_server,
    connect::{self, ClusterFlags, node_name},
    error::CommandError,
    progress,
    snapshot::Snapshot,
    terminal::{OutputFlag, OutputFormat, count, tell},
};
use crate::{
    k8s::{
        client::Connection,
        csr::{Csr, write_approval},
    },
    policy::{Gate, NodeName, config::parse_duration},
    text,
};

pub const HELP: &str = "\
Examples:
  nodevet recover worker-3          A host was reinstalled under its old name
  nodevet recover --all --wait      The cluster was off until its certificates expired
  nodevet recover worker-9 --new    A new host that has no Machine

Exit status: 0 approved, 1 refused or not back in time, 2 could not run.";

#[derive(clap::Args)]
pub struct RecoverArgs {
    /// The node's name
    #[arg(value_parser = node_name, required_unless_present = "all", conflicts_with = "all")]
    node: Option<NodeName>,
    /// Every known node that has a pending client CSR, with one question
    #[arg(long)]
    all: bool,
    /// Admit this name although no Node or Machine has it
    #[arg(long, conflicts_with = "all")]
    new: bool,
    /// Stay until each node is back, and approve its serving CSR if the policy does
    #[arg(long)]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    #[arg(requires = "wait")]
    timeout: Duration,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: RecoverArgs) -> Result<bool, CommandError> {
    let workload = connect::workload(&args.cluster).await?;
    let connection = &workload.connection;
    let config = &workload.loaded.config;
    progress::doing("listing Nodes, Machines and CSRs");
    let snapshot = workload.snapshot().await?;
    let mut report = RecoverReport {
        nodes: Vec::new(),
        warnings: lockout::warnings(connection).await,
    };
    for (name, csrs) in client_csrs(&snapshot, args.node.clone()) {
        let node = NodeRecovery::new(name, csrs, &snapshot, config, args.new);
        report.nodes.push(node);
    }
    let leases = match &report.nodes[..] {
        [only] => NodeLeases::named(connection, &only.names).await?,
        _ => NodeLeases::all(connection).await?,
    };
    for node in &mut report.nodes {
        node.check_leases(&leases);
    }
    refuse_shared_machines(&mut report);

    progress::done();
    workload.loaded.announce();
    // With JSON, standard output is for the result alone.
    match args.output.format {
        OutputFormat::Text => report.write_evidence(&mut anstream::stdout(), snapshot.now())?,
        OutputFormat::Json => report.write_evidence(&mut anstream::stderr(), snapshot.now())?,
    }
    let open = report.open().count();
    if open > 0 && !args.yes && !is_confirmed(open)? {
        for node in report.open() {
            node.refusal = Some(RecoverRefusal::Declined);
        }
        args.output.print(&report)?;
        return Ok(false);
    }

    let person = api_server::caller(connection).await;
    let person = person.map_or("a person".into(), |name| text::excerpt(&name));
    let mut result = approve(&mut report, connection, &person).await;
    if args.wait && result.is_ok() {
        if args.all {
            wait::add_half_recovered(&mut report.nodes, &snapshot, config);
        }
        result = wait::until_back(&mut report.nodes, &workload, &person, args.timeout).await;
    }
    args.output.print(&report)?;
    result?;
    Ok(report.has_succeeded())
}

/// The pending client CSRs, by node. A node that was named is there even with none.
fn client_csrs(snapshot: &Snapshot, only: Option<NodeName>) -> BTreeMap<NodeName, Vec<&Csr>> {
    let mut by_node: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for csr in snapshot.csrs.values() {
        if csr.gate == Gate::Client && only.as_ref().is_none_or(|node| *node == csr.node) {
            by_node.entry(csr.node.clone()).or_default().push(csr);
        }
    }
    if let Some(node) = only {
        by_node.entry(node).or_default();
    }
    by_node
}

/// One Machine gives one identity, and nothing says which of two names is its host's.
fn refuse_shared_machines(report: &mut RecoverReport<'_>) {
    let mut claims: BTreeMap<String, usize> = BTreeMap::new();
    for machine in report.open().flat_map(|node| node.machines.clone()) {
        *claims.entry(machine).or_default() += 1;
    }
    for node in report.open() {
        if let Some(machine) = node.machines.iter().find(|machine| claims[*machine] > 1) {
            node.refusal = Some(RecoverRefusal::SharedMachine(machine.clone()));
        }
    }
}

async fn approve(
    report: &mut RecoverReport<'_>,
    connection: &Connection,
    person: &str,
) -> Result<(), CommandError> {
    for node in report.open() {
        // The question may have stood for a long time.
        node.check_leases(&NodeLeases::named(connection, &node.names).await?);
        let (Some(csr), None) = (node.chosen, &node.refusal) else {
            continue;
        };
        let message = node.approval_message(csr, person);
        match write_approval(connection, csr, APPROVAL_REASON, &message).await {
            Ok(()) => node.approved = true,
            Err(error) if matches!(error.code(), Some(404 | 409)) => {
                node.refusal = Some(RecoverRefusal::Changed);
            }
            Err(error) => {
                let action = format!("approve the CSR of {}", node.name);
                return Err(CommandError::Call(action, error));
            }
        }
    }
    Ok(())
}

/// Anything but a yes is a no, and so is the end of the input.
fn is_confirmed(csrs: usize) -> io::Result<bool> {
    tell("Nothing in a CSR proves which host sent it. Whoever holds its key becomes that node.");
    write!(io::stderr(), "Approve {}? [y/N] ", count(csrs, "CSR"))?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        tell("\nThere is no input to read an answer from; --yes skips the question.");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
