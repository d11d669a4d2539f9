//! The server's flags. Those of cluster-machine-approver keep its spellings and defaults.

use std::{env, path::PathBuf, time::Duration};

use clap::{ArgAction, Args, builder::BoolishValueParser};

use super::scope::{MachineFlags, given, namespace};
use crate::{
    api::Credentials,
    leader,
    policy::config::parse_duration,
    server::{CertificateSource, Options},
    telemetry::LogFormat,
    tls,
};

const SHARED_LEASE: &str = "cluster-machine-approver-leader";
const LEASE_NAMESPACE: &str = "openshift-cluster-machine-approver";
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

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
struct ElectionFlags {
    /// Approve only while holding a Lease
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// How long others wait after the last renewal
    #[arg(long, value_name = "DURATION", default_value = "137s", value_parser = parse_duration)]
    leader_elect_lease_duration: Duration,
    /// How long the leader goes on without a renewal
    #[arg(long, value_name = "DURATION", default_value = "107s", value_parser = parse_duration)]
    leader_elect_renew_deadline: Duration,
    /// The time between attempts
    #[arg(long, value_name = "DURATION", default_value = "26s", value_parser = parse_duration)]
    leader_elect_retry_period: Duration,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = SHARED_LEASE)]
    leader_elect_resource_name: String,
    /// The Lease's namespace
    #[arg(long, value_name = "NAMESPACE", default_value = LEASE_NAMESPACE, value_parser = namespace)]
    leader_elect_resource_namespace: String,
}

#[derive(Args)]
#[command(next_help_heading = "Webhook (off with no certificate)")]
struct WebhookFlags {
    /// For the API server's admission reviews
    #[arg(long, value_name = "ADDRESS", default_value = ":9443", value_parser = bind_address)]
    webhook_bind_address: String,
    /// The certificate chain in PEM, reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// Its key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,
    /// Make and rotate a certificate, and keep it in this Secret
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = secret, conflicts_with = "tls_cert_file")]
    #[arg(requires_all = ["tls_dns_name", "webhook_configuration"])]
    tls_secret: Option<(String, String)>,
    /// A name for that certificate; repeat it for more
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "tls_secret")]
    tls_dns_name: Vec<String>,
    /// How long that certificate lasts
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = parse_duration)]
    tls_validity: Duration,
    /// The webhook configurations whose caBundle to keep
    #[arg(long, value_name = "NAME", requires = "tls_secret")]
    webhook_configuration: Option<String>,
    #[command(flatten)]
    profile: tls::Profile,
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

impl ElectionFlags {
    fn options(&self) -> Result<Option<leader::Options>, FlagError> {
        let options = leader::Options {
            namespace: given(&self.leader_elect_resource_namespace).unwrap_or(LEASE_NAMESPACE).into(),
            name: given(&self.leader_elect_resource_name).unwrap_or(SHARED_LEASE).into(),
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        };
        let problem = match options {
            _ if !self.leader_elect => return Ok(None),
            _ if options.lease_duration <= options.renew_deadline => {
                "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline"
            }
            _ if options.renew_deadline <= options.retry_period || options.retry_period.is_zero() => {
                "--leader-elect-retry-period must be above 0 and shorter than --leader-elect-renew-deadline"
            }
            _ if options.lease_duration > Duration::from_hours(24) => {
                "--leader-elect-lease-duration must be at most 24h"
            }
            _ => return Ok(Some(options)),
        };
        Err(FlagError(problem))
    }
}

impl WebhookFlags {
    fn certificate(&self) -> Result<Option<CertificateSource>, FlagError> {
        if !(Duration::from_secs(3)..=Duration::from_hours(876_000)).contains(&self.tls_validity) {
            return Err(FlagError("--tls-validity must be between 3s and 876000h"));
        }
        let managed = self.tls_secret.clone().zip(self.webhook_configuration.clone());
        let managed = managed.map(|((namespace, secret), webhook_configuration)| {
            let (dns_names, validity) = (self.tls_dns_name.clone(), self.tls_validity);
            CertificateSource::Managed(tls::managed::Options {
                namespace,
                secret,
                dns_names,
                webhook_configuration,
                validity,
            })
        });
        let files = self.tls_cert_file.clone().zip(self.tls_private_key_file.clone());
        Ok(managed.or(files.map(|(chain, key)| CertificateSource::Files(chain, key))))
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

fn secret(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(space, name)| !space.is_empty() && !name.is_empty());
    let (space, name) = parts.ok_or("it must be NAMESPACE/NAME")?;
    Ok((namespace(space)?, name.into()))
}
