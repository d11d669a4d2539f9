//! The server's flags. Those of cluster-machine-approver keep its spellings and defaults.

mod election;
mod webhook;

use std::{env, path::PathBuf, time::Duration};

use clap::{ArgAction, Args, builder::BoolishValueParser};

use self::{
    election::{ElectionFlags, SHARED_LEASE},
    webhook::WebhookFlags,
};
use super::scope::{MachineFlags, given};
use crate::{api::Credentials, policy::config::parse_duration, server::Options, telemetry::LogFormat};

/// cluster-machine-approver's default is 1, which would make a backlog many times slower.
const CONCURRENCY: usize = 16;

/// Flags that cannot be used together, or a variable that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FlagError(&'static str);

#[derive(Args)]
pub struct ServeFlags {
    /// The config file, reloaded when it changes
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    config: String,
    /// The cluster to use [default: $KUBECONFIG, the pod's own account, or ~/.kube/config]
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    kubeconfig: String,
    /// The most approvals under way at once
    #[arg(long, value_name = "N", default_value_t = CONCURRENCY)]
    max_concurrent_reconciles: usize,
    /// Leave OpenShift's machine-approver ClusterOperator alone
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    disable_status_controller: bool,
    /// For /metrics, /healthz and /readyz; 0 for none [default: from $METRICS_PORT, or 127.0.0.1:9191]
    #[arg(long, value_name = "ADDRESS", value_parser = bind_address)]
    metrics_bind_address: Option<String>,
    /// How long to serve on after SIGTERM, while the Service drops this pod
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse_duration)]
    shutdown_delay: Duration,
    #[command(flatten)]
    pub logs: LogFlags,
    #[command(flatten)]
    pub machines: MachineFlags,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    webhook: WebhookFlags,
}

#[derive(Args)]
pub struct LogFlags {
    /// How to write log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Verbosity: 4 adds debug lines, and 6 those of libraries
    #[arg(short, long = "v", value_name = "LEVEL", default_value_t = 0)]
    pub verbosity: u8,
    // klog's switches and settings. Logs always go to standard error.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    #[arg(aliases = ["alsologtostderr", "add_dir_header", "skip_headers", "skip_log_headers", "one_output"])]
    logtostderr: Option<Option<bool>>,
    #[arg(long, hide = true, aliases = ["vmodule", "log_dir", "log_file", "log_file_max_size", "log_backtrace_at"])]
    stderrthreshold: Option<String>,
}

impl ServeFlags {
    pub fn credentials(&self) -> Credentials {
        Credentials { kubeconfig: given(&self.kubeconfig).map(PathBuf::from), context: None }
    }

    pub fn options(self) -> Result<Options, FlagError> {
        let release_version = variable("RELEASE_VERSION").unwrap_or_else(|| "unknown".into());
        let metrics_address = self.metrics_bind_address.map_or_else(metrics_address_from_variables, Ok)?;
        let (election, certificate) = (self.election.options()?, self.webhook.certificate()?);
        Ok(Options {
            config: given(&self.config).map(PathBuf::from),
            metrics_address: Some(metrics_address).filter(|address| address != "0"),
            webhook_address: self.webhook.webhook_bind_address,
            // With no webhook, no Service has to drop this pod.
            shutdown_delay: if certificate.is_some() { self.shutdown_delay } else { Duration::ZERO },
            certificate,
            tls_profile: self.webhook.profile,
            lease_is_shared: election.as_ref().is_some_and(|election| election.name.ends_with(SHARED_LEASE)),
            election,
            release_version: Some(release_version).filter(|_| !self.disable_status_controller),
            concurrency: if self.max_concurrent_reconciles == 0 { CONCURRENCY } else { self.max_concurrent_reconciles },
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// As in cluster-machine-approver, a port alone means every address.
fn metrics_address_from_variables() -> Result<String, FlagError> {
    let address = match (variable("METRICS_BIND_ADDRESS"), variable("METRICS_PORT")) {
        (None, None) => "127.0.0.1:9191".into(),
        (Some(address), None) if bind_address(&address).is_ok() => address,
        (host, port) => {
            let (host, port) = (host.unwrap_or_default(), port.unwrap_or_else(|| "9191".into()));
            if host.parse::<std::net::Ipv6Addr>().is_ok() {
                format!("[{host}]:{port}")
            } else {
                format!("{host}:{port}")
            }
        }
    };
    bind_address(&address).map_err(|_| FlagError("METRICS_PORT is not a port number"))
}

fn bind_address(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    (has_port || text == "0").then(|| text.to_owned()).ok_or("it must be HOST:PORT, or :PORT for every address")
}
