//! `nodevet explain`: a verdict, with everything that led to it.

mod notes;
mod report;
mod steps;
mod target;

use self::{report::Explanation, target::Target};
use super::{
    denials::Denials, entries::EntryBuilder, error::CommandError, load::InputFlags,
    terminal::OutputFlag,
};

pub const HELP: &str = "\
Examples:
  nodevet explain worker-1                        Its addresses, its CSRs, and what is denied
  nodevet explain csr/csr-8x2kq --context prod    Why one CSR waits
  nodevet explain node worker-1 worker-2 -f dump.yaml --config config.yaml

Exit status: 0 clean, 1 violations or a denied write, 2 could not run.";

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// NAME, node/NAME or csr/NAME, one or more; or a kind and then names
    #[arg(value_name = "NAME", required = true)]
    targets: Vec<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    input: InputFlags,
}

/// Like kubectl, it shows the objects that exist before it fails on those that do not.
pub async fn run(args: ExplainArgs) -> Result<bool, CommandError> {
    let targets = Target::parse_all(&args.targets)?;
    let input = args.input.read().await?;
    let denials = Denials::read_or_warn(input.connection.as_ref(), &input.snapshot.cluster).await;
    let builder = EntryBuilder::new(&input.snapshot, &input.loaded.config, &denials);
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for target in &targets {
        let node = |name| Explanation::of_node(name, &builder);
        let csr = |name| {
            Some(Explanation::of_csr(
                input.snapshot.csrs.get(name)?,
                &builder,
            ))
        };
        let explanation = match target {
            Target::Node(name) => node(name),
            Target::Csr(name) => csr(name),
            Target::Either(name) => match (node(name), csr(name)) {
                (Some(_), Some(_)) => return Err(CommandError::AmbiguousTarget(name.clone())),
                (node, csr) => node.or(csr),
            },
        };
        match explanation {
            Some(explanation) => found.push(explanation),
            None => missing.push(target.to_string()),
        }
    }
    if let Some(first) = found.first() {
        input.loaded.announce();
        if targets.len() == 1 {
            args.output.print(first)?;
        } else {
            args.output.print(&found)?;
        }
    }
    if !missing.is_empty() {
        return Err(CommandError::NotFound(missing.join(", and no ")));
    }
    Ok(found.iter().all(Explanation::is_clean))
}
