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
    io::{self, Write},
    time::Duration,
};

use itertools::Itertools;

use self::{
    node::{APPROVAL_REASON, NodeRecovery},
    refusal::RecoverRefusal,
    report::RecoverReport,
};
use super::{
    api_server,
    connect::{self, ClusterFlags, node_name},
    error::CommandError,
    progress,
    terminal::{OutputFlag, OutputFormat, count, tell},
};
use crate::{
    k8s::{client::Connection, csr::write_approval},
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
    let client_csrs = snapshot
        .csrs
        .values()
        .filter(|csr| csr.gate == Gate::Client);
    let mut by_node = client_csrs.into_group_map_by(|csr| &csr.node);
    let names = match &args.node {
        Some(name) => vec![name],
        None => by_node.keys().copied().sorted().collect(),
    };
    let recover = |name| {
        let csrs = by_node.remove(name).unwrap_or_default();
        NodeRecovery::new(name, csrs, &snapshot, config, args.new)
    };
    let mut report = RecoverReport {
        nodes: names.into_iter().map(recover).collect(),
        warnings: Vec::from_iter(lockout::warning(connection).await),
    };
    let leases = match &report.nodes[..] {
        [only] => leases::read(connection, Some(&only.names)).await?,
        _ => leases::read(connection, None).await?,
    };
    for node in &mut report.nodes {
        node.check_leases(&leases);
    }
    refuse_shared_machines(&mut report);

    progress::done();
    workload.loaded.announce();
    // With JSON, standard output is for the result alone.
    let out: &mut dyn Write = match args.output.format {
        OutputFormat::Text => &mut anstream::stdout(),
        OutputFormat::Json => &mut anstream::stderr(),
    };
    report.write_evidence(out, snapshot.now())?;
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

/// One Machine gives one identity, and nothing says which of two names is its host's.
fn refuse_shared_machines(report: &mut RecoverReport<'_>) {
    let claims = report
        .open()
        .flat_map(|node| node.machines.clone())
        .counts();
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
        node.check_leases(&leases::read(connection, Some(&node.names)).await?);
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
