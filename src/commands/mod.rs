//! What runs at a terminal: one module for each command, and what they share.

mod audit;
mod check;
mod explain;
mod recover;
mod status;
pub mod suggest;

mod api_server;
mod connect;
mod denials;
mod dump;
mod entries;
mod error;
mod fleet_report;
mod foreign;
mod load;
mod progress;
mod snapshot;
mod terminal;

use self::error::CommandError;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Have the API server call each kubelet, and say what is wrong
    #[command(after_help = check::HELP)]
    Check(check::CheckArgs),
    /// Work out the narrowest config that accepts the healthy nodes
    #[command(after_help = suggest::HELP)]
    Suggest(suggest::SuggestArgs),
    /// List every Node and pending CSR, and what would be refused
    #[command(after_help = audit::HELP)]
    Audit(audit::AuditArgs),
    /// Show the verdict on a node or a CSR step by step
    #[command(after_help = explain::HELP)]
    Explain(explain::ExplainArgs),
    /// Say whether the installation works
    #[command(after_help = status::HELP)]
    Status(status::StatusArgs),
    /// Let a reinstalled or expired node back in
    #[command(after_help = recover::HELP)]
    Recover(recover::RecoverArgs),
}

impl Command {
    /// Returns whether all is well.
    pub(crate) async fn run(self) -> Result<bool, CommandError> {
        terminal::show_warnings();
        let result = match self {
            Self::Check(args) => check::run(args).await,
            Self::Suggest(args) => suggest::run(args).await,
            Self::Audit(args) => audit::run(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::Status(args) => status::run(args).await,
            Self::Recover(args) => recover::run(args).await,
        };
        progress::done();
        result
    }
}
