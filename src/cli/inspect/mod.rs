//! `nodevet audit` and `nodevet explain`: the gates' own policy, asked about a cluster or a dump of one.

mod audit;
mod census;
mod decision;
mod dump;
mod explain;
mod origin;
mod snapshot;
mod target;
mod terminal;

use std::{io, path::PathBuf, process::ExitCode};

use self::{
    audit::Audit,
    explain::Explanation,
    origin::Origin,
    target::{Target, TargetError},
    terminal::{Format, Report},
};
use crate::{
    api::ConnectionError,
    config_file::{self, ConfigError},
    inventory::SourceError,
    policy::Config,
};

const AUDIT_HELP: &str = "\
Examples:
  nodevet audit                                   The current context, with the default settings
  nodevet audit --config config.yaml -o json      What these settings would refuse
  nodevet audit -f must-gather/                   A folder of YAML and JSON files
  kubectl get nodes,csr,machines -A -o yaml | nodevet audit -f -

Exit status: 0 clean, 1 violations, 2 could not run.";

const EXPLAIN_HELP: &str = "\
Examples:
  nodevet explain node/worker-1                   Why its addresses pass or not
  nodevet explain csr/csr-8x2kq --context prod    Why a CSR waits
  nodevet explain node/worker-1 -f dump.yaml --config config.yaml

Exit status: 0 clean, 1 violations, 2 could not run.";

/// The commands that only read.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List every Node and pending CSR with its Machine and its violations
    #[command(after_help = AUDIT_HELP)]
    Audit(Options),
    /// Show the decision on one Node or CSR step by step
    #[command(after_help = EXPLAIN_HELP)]
    Explain(ExplainOptions),
}

/// What both commands take.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Config file to judge by [default: the default settings]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    origin: Origin,
}

/// What `explain` takes.
#[derive(Debug, clap::Args)]
pub struct ExplainOptions {
    /// node/NAME or csr/NAME; a space may stand for the slash
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    target: Vec<String>,
    #[command(flatten)]
    options: Options,
}

/// Why a command could not run.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Dump(#[from] dump::DumpError),
    #[error("{0} (to read files instead, use -f)")]
    Connection(#[from] ConnectionError),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("--machine-selector does not apply to files: give the selector to `kubectl get -l` instead")]
    SelectorOnFiles,
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("there is no {0}")]
    NotFound(Target),
    #[error("the audit leaves out {} that could not be read", terminal::count(*.0, "object"))]
    Incomplete(usize),
    #[error("cannot write the report: {0}")]
    Output(#[from] io::Error),
}

/// Exits with 0 if all is clean, 1 for violations, and 2 with one line on standard error if it could not run.
pub async fn run(command: Command) -> ExitCode {
    terminal::show_warnings();
    let is_clean = match command {
        Command::Audit(options) => audit(options).await,
        Command::Explain(options) => explain(options).await,
    };
    is_clean.map(|is_clean| ExitCode::from(u8::from(!is_clean))).unwrap_or_else(|error| super::fail(&error.to_string()))
}

async fn audit(options: Options) -> Result<bool, Error> {
    let (config, snapshot) = (options.config()?, options.origin.read().await?);
    let audit = Audit::of(&snapshot, &config);
    audit.print(options.output)?;
    match snapshot.unreadable {
        0 => Ok(audit.is_clean()),
        count => Err(Error::Incomplete(count)),
    }
}

async fn explain(ExplainOptions { target, options }: ExplainOptions) -> Result<bool, Error> {
    let target: Target = target.join("/").parse()?;
    let (config, snapshot) = (options.config()?, options.origin.read().await?);
    let explanation = Explanation::of(&target, &snapshot, &config).ok_or(Error::NotFound(target))?;
    explanation.print(options.output)?;
    Ok(explanation.is_clean())
}

impl Options {
    /// Unlike the server, a command has no reason to go on without the file that it was given.
    fn config(&self) -> Result<Config, ConfigError> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), config_file::read)
    }
}
