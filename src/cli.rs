//! The command line: the server with no subcommand, and the commands for an operator.

mod plugin;
mod serve;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};

use self::serve::ServeArgs;
use crate::{commands, input, k8s::server_flags::with_two_dashes, text};

/// The exit status when nodevet could not run.
const FAILED: u8 = 2;

const SHORT_HELP: &str = "\
With no command, nodevet is the server. --help describes all its flags:
  Server           --config, --kubeconfig, --log-format, -v
  Machines         --api-group-version, --machine-*, --*-cluster-kubeconfig
  Fleet            --fleet, --fleet-*
  Metrics          --metrics-*
  Leader election  --leader-elect, --leader-elect-*
  Webhook          --tls-*, --webhook-*";
const EXAMPLES: &str = "\
Examples:
  nodevet check                    Can the API server reach and trust every kubelet?
  nodevet suggest --values         Which config does the current cluster need?
  nodevet audit                    What would be refused in it?
  nodevet audit -f must-gather/    The same, from files
  nodevet status                   Is the installation working?
  nodevet explain csr/csr-8b2kq    Why does this CSR wait?
  nodevet recover worker-3         Let a reinstalled node back in
  nodevet --leader-elect=false --disable-status-controller
                                   Approve CSRs from here, with no webhook";

/// Checks Kubernetes Node addresses, and approves kubelet CSRs by the same policy
///
/// With no command, it runs the approver and, given a certificate, the admission webhook.
#[derive(Parser)]
#[command(name = "nodevet", version, after_help = SHORT_HELP, after_long_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(help_template = "{about}\n\n{all-args}{after-help}")]
struct Arguments {
    #[command(subcommand)]
    command: Option<Invocation>,
    #[command(flatten, next_help_heading = "Server")]
    serve: ServeArgs,
}

/// Checks Kubernetes Node addresses against Machines, and says why kubelet CSRs wait
#[derive(Parser)]
#[command(name = "nodevet", bin_name = plugin::NAME, version, args_override_self = true)]
struct PluginArguments {
    #[command(subcommand)]
    command: Invocation,
}

#[derive(Subcommand)]
enum Invocation {
    #[command(flatten)]
    Command(Box<commands::Command>),
    /// Print a script that completes nodevet's arguments
    #[command(after_help = "Example:\n  source <(nodevet completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(skip)]
    Serve(Box<ServeArgs>),
}

/// Does what the process's arguments ask.
pub fn run() -> ExitCode {
    let invocation = match parse(env::args_os().collect()) {
        Ok(invocation) => invocation,
        Err(help) if help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(error) if error.use_stderr() => {
            return fail(&format!("{}; see --help", input::flag_problem(&error)));
        }
        Err(help) => help.exit(),
    };
    // The work is mostly waiting, and every thread costs memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime = match runtime {
        Ok(runtime) => runtime,
        Err(error) => return fail(&text::causes(&error)),
    };
    let code = runtime.block_on(invocation.run());
    runtime.shutdown_background();
    code
}

/// As a plugin it is never the server, which would start approving with a person's rights.
fn parse(arguments: Vec<OsString>) -> Result<Invocation, clap::Error> {
    if plugin::is_called_as_one(&arguments) {
        let arguments = plugin::with_command_first(arguments, &PluginArguments::command());
        return Ok(PluginArguments::try_parse_from(arguments)?.command);
    }
    // `-h` leaves the server's flags, and a command's Machine flags, to `--help`.
    let shorten = |flag: Arg| match flag.get_help_heading() {
        Some("Machines") => flag.hide_short_help(true),
        _ => flag,
    };
    let parser = Arguments::command()
        .mut_args(|flag| flag.hide_short_help(true))
        .mut_subcommands(|command| command.mut_args(shorten));
    let arguments = with_two_dashes(arguments.into_iter(), &parser);
    let Arguments { command, serve } =
        Arguments::from_arg_matches(&parser.try_get_matches_from(arguments)?)?;
    Ok(command.unwrap_or(Invocation::Serve(serve.into())))
}

impl Invocation {
    async fn run(self) -> ExitCode {
        match self {
            Self::Command(command) => match command.run().await {
                Ok(true) => ExitCode::SUCCESS,
                Ok(false) => ExitCode::FAILURE,
                Err(error) => fail(&error.to_string()),
            },
            Self::Serve(args) => match serve::run(*args).await {
                Ok(()) => ExitCode::SUCCESS,
                Err(error) => fail(&text::causes(&*error)),
            },
            Self::Completions { shell } => {
                // clap_complete would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "nodevet", &mut script);
                match io::stdout().write_all(&script) {
                    Ok(()) => ExitCode::SUCCESS,
                    Err(_) => FAILED.into(),
                }
            }
        }
    }
}

fn fail(line: &str) -> ExitCode {
    _ = writeln!(io::stderr(), "nodevet: {line}");
    FAILED.into()
}
