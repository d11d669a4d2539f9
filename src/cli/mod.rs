//! The command line: the server with no subcommand, and commands that only read.

pub mod inspect;
pub mod scope;
mod serve;

use std::{
    env,
    error::Error,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use serve::ServeFlags;

use crate::text;

/// The exit status when nodevet could not run.
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  nodevet audit                          What would be refused in the current cluster?
  nodevet audit -f must-gather/          The same, from files
  nodevet explain csr/csr-8b2kq          Why does this CSR wait?
  nodevet --leader-elect=false --disable-status-controller
                                         Approve CSRs from here, with no webhook";

/// Checks Kubernetes Node addresses against Machines, and approves kubelet CSRs by the same policy.
///
/// With no command, it runs the approver and, given a certificate, the admission webhook.
#[derive(Parser)]
#[command(name = "nodevet", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: ServeFlags,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Inspect(Box<inspect::Command>),
    /// Print a script that completes nodevet's arguments
    #[command(after_help = "Example:\n  source <(nodevet completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Does what the process's arguments ask.
pub fn run() -> ExitCode {
    let arguments = match Arguments::try_parse_from(env::args_os().map(with_two_dashes)) {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => return fail(&first_paragraph(&error)),
        Err(help) => help.exit(),
    };
    // The work is mostly waiting, and every thread costs memory.
    let runtime = match tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return fail(&text::causes(&error)),
    };
    let code = match arguments.command {
        None => runtime
            .block_on(serve(arguments.serve))
            .map_or_else(|error| fail(&text::causes(&*error)), |()| ExitCode::SUCCESS),
        Some(Command::Inspect(command)) => runtime.block_on(inspect::run(*command)),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "nodevet", &mut script);
            io::stdout().write_all(&script).map_or(FAILED.into(), |()| ExitCode::SUCCESS)
        }
    };
    runtime.shutdown_background();
    code
}

async fn serve(flags: ServeFlags) -> Result<(), Box<dyn Error>> {
    flags.run().await
}

/// Go's `flag` package takes `-logtostderr` for `--logtostderr`.
fn with_two_dashes(argument: OsString) -> OsString {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    let is_long =
        |name: &str| name.len() > 2 && Arguments::command().get_arguments().any(|flag| flag.get_long() == Some(name));
    if name.is_some_and(|name| !name.starts_with('-') && is_long(name)) {
        [OsString::from("-"), argument].into_iter().collect()
    } else {
        argument
    }
}

/// clap follows what is wrong with tips and the usage.
fn first_paragraph(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let words: Vec<_> = rendered.split("\n\n").take(1).flat_map(str::split_whitespace).skip(1).collect();
    format!("{}; see --help", text::printable(&words.join(" ")))
}

fn fail(line: &str) -> ExitCode {
    drop(writeln!(io::stderr(), "nodevet: {line}"));
    FAILED.into()
}
