//! The server's flags, which the commands also read from a Deployment.
//!
//! Those of cluster-machine-approver keep its spellings and defaults. An empty value is the same as
//! none, as in Go.

use std::{collections::BTreeSet, ffi::OsString, path::PathBuf, time::Duration};

use clap::{
    Arg, ArgAction, Args, Command, FromArgMatches, builder::BoolishValueParser, error::ErrorKind,
};

use super::{
    flags::{MachineFlags, namespace, non_empty},
    fleet::Selection,
};
use crate::{config_file, policy::config::parse_duration};

/// cluster-machine-approver's default is 1, which would make a backlog many times slower.
pub const CONCURRENCY: usize = 16;
pub const SHARED_LEASE: &str = "cluster-machine-approver-leader";
pub const APPROVER_NAMESPACE: &str = "openshift-cluster-machine-approver";

#[derive(Args)]
pub struct ServerFlags {
    /// The config file, reloaded when it changes
    #[arg(long, value_name = "FILE")]
    pub config: Option<String>,
    /// The cluster to use [default: $KUBECONFIG, the pod's own account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// The most approvals under way at once
    #[arg(long, value_name = "N", default_value_t = CONCURRENCY)]
    pub max_concurrent_reconciles: usize,
    /// Leave OpenShift's machine-approver ClusterOperator alone
    #[arg(long, go_switch(), default_value = "false")]
    pub disable_status_controller: bool,
    /// How long the API server keeps an Event; one whose cause lasts is written again before that
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    pub event_ttl: Duration,
    /// How long to serve on after SIGTERM, while the Service drops this pod
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse_duration)]
    pub shutdown_delay: Duration,
    #[command(flatten)]
    pub machines: MachineFlags,
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten)]
    pub metrics: MetricsFlags,
    #[command(flatten)]
    pub election: ElectionFlags,
    #[command(flatten)]
    pub webhook: WebhookFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// Run in a Cluster API management cluster, and approve and audit every workload cluster
    #[arg(long, go_switch(), default_value = "false")]
    fleet: bool,
    /// Only Clusters with these labels
    #[arg(long, value_name = "SELECTOR")]
    pub fleet_selector: Option<String>,
    /// Only Clusters in this namespace; repeat it or use commas [default: all]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = namespace)]
    pub fleet_namespace: Vec<String>,
    /// Let the renewal rule dial the kubelets of workload clusters that run OpenShift
    #[arg(long, go_switch(), default_value = "false")]
    pub fleet_dial_kubelets: bool,
    /// The pod's memory limit, or 0 for none; all clusters' objects together may take half of it
    #[arg(long, value_name = "QUANTITY", default_value = "256Mi", value_parser = memory_limit)]
    pub fleet_memory_limit: usize,
    /// Publish each cluster's Machines and config into this namespace of that cluster, for a webhook there
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    pub fleet_publish_to: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Metrics")]
pub struct MetricsFlags {
    /// For /metrics, /healthz and /readyz; 0 for none [default: from $METRICS_PORT, or 127.0.0.1:9191; :9192 with HTTPS]
    #[arg(long, value_name = "ADDRESS", value_parser = bind_address)]
    pub metrics_bind_address: Option<String>,
    /// Serve them over HTTPS with this chain, to tokens that may get /metrics; reloaded when it changes
    #[arg(long, value_name = "FILE")]
    pub metrics_cert_file: Option<String>,
    /// Its key in PEM
    #[arg(long, value_name = "FILE")]
    pub metrics_key_file: Option<String>,
    /// Ask scrapers for a certificate from this CA, and not for a token
    #[arg(long, value_name = "FILE")]
    pub metrics_client_ca_file: Option<String>,
    /// The CN of that certificate
    #[arg(long, value_name = "NAME")]
    pub metrics_allowed_client_cn: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionFlags {
    /// Approve only while holding a Lease
    #[arg(long, go_switch(), default_value = "true")]
    leader_elect: bool,
    /// How long others wait after the last renewal
    #[arg(long, value_name = "DURATION", default_value = "137s", value_parser = parse_duration)]
    pub leader_elect_lease_duration: Duration,
    /// How long the leader goes on without a renewal
    #[arg(long, value_name = "DURATION", default_value = "107s", value_parser = parse_duration)]
    pub leader_elect_renew_deadline: Duration,
    /// The time between attempts
    #[arg(long, value_name = "DURATION", default_value = "26s", value_parser = parse_duration)]
    pub leader_elect_retry_period: Duration,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = SHARED_LEASE)]
    leader_elect_resource_name: String,
    /// The Lease's namespace
    #[arg(long, value_name = "NAMESPACE", default_value = APPROVER_NAMESPACE, value_parser = namespace)]
    leader_elect_resource_namespace: String,
}

#[derive(Args)]
#[command(next_help_heading = "Webhook (off with no certificate)")]
pub struct WebhookFlags {
    /// For the API server's admission reviews
    #[arg(long, value_name = "ADDRESS", default_value = ":9443", value_parser = bind_address)]
    pub webhook_bind_address: String,
    /// The certificate chain in PEM, reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    /// Its key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_private_key_file: Option<PathBuf>,
    /// Make and rotate a certificate, and keep it in this Secret
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = secret, conflicts_with = "tls_cert_file")]
    #[arg(requires_all = ["tls_dns_name", "webhook_configuration"])]
    pub tls_secret: Option<(String, String)>,
    /// A name for that certificate; repeat it for more
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        requires = "tls_secret"
    )]
    pub tls_dns_name: Vec<String>,
    /// How long that certificate lasts
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = parse_duration)]
    pub tls_validity: Duration,
    /// The webhook configurations whose caBundle to keep
    #[arg(long, value_name = "NAME", requires = "tls_secret")]
    pub webhook_configuration: Option<String>,
}

impl ServerFlags {
    /// Reads a container's arguments.
    ///
    /// The installed version may have flags that this one lacks, and a Deployment that crashes on a
    /// bad flag must still be found. So whatever does not parse is left out.
    pub fn of_container(arguments: impl Iterator<Item: Into<OsString>>) -> Option<Self> {
        let parser = Self::augment_args(Command::new("nodevet"))
            .no_binary_name(true)
            .args_override_self(true);
        let arguments = with_two_dashes(arguments.map(Into::into), &parser);
        let is_valid = |flag: &&[OsString]| {
            let error = parser.clone().try_get_matches_from(*flag).err();
            error.is_none_or(|error| error.kind() == ErrorKind::MissingRequiredArgument)
        };
        let flags = arguments.chunk_by(|_, next| !next.as_encoded_bytes().starts_with(b"-"));
        let valid = flags.filter(is_valid).flatten();
        let matches = parser
            .clone()
            .ignore_errors(true)
            .try_get_matches_from(valid);
        Self::from_arg_matches(&matches.ok()?).ok()
    }

    pub fn serves_webhook(&self) -> bool {
        self.webhook.tls_secret.is_some() || self.webhook.tls_cert_file.is_some()
    }

    /// `None` without `--fleet`. `--machine-namespace` counts as one more namespace.
    pub fn selection(&self) -> Option<Selection> {
        let machines = self.machines.scope();
        let namespaces = self.fleet.fleet_namespace.iter().chain(&machines.namespace);
        let namespaces = BTreeSet::from_iter(namespaces.filter(|name| !name.is_empty()));
        self.fleet.fleet.then_some(Selection {
            selector: non_empty(&self.fleet.fleet_selector),
            namespaces: namespaces.into_iter().cloned().collect(),
            machines,
        })
    }

    /// `None` without an election.
    pub fn lease_name(&self) -> Option<String> {
        if !self.election.leader_elect {
            return None;
        }
        let name = &self.election.leader_elect_resource_name;
        if !name.is_empty() && name != SHARED_LEASE {
            return Some(name.clone());
        }
        // cluster-machine-approver's Lease is no default for a fleet, and releases that split a
        // fleet get different Leases.
        Some(match self.selection() {
            None => SHARED_LEASE.into(),
            Some(all) if all.selector.is_none() && all.namespaces.is_empty() => {
                "nodevet-fleet".into()
            }
            Some(part) => {
                let selector = part.selector.unwrap_or_default();
                let text = format!("{selector} {}", part.namespaces.join(","));
                format!("nodevet-fleet-{}", &config_file::digest(&text)[..10])
            }
        })
    }

    /// `None` for the pod's own, which is a fleet's default.
    pub fn lease_namespace(&self) -> Option<&str> {
        match self.election.leader_elect_resource_namespace.as_str() {
            "" | APPROVER_NAMESPACE if self.fleet.fleet => None,
            "" => Some(APPROVER_NAMESPACE),
            given => Some(given),
        }
    }
}

/// For `#[arg(go_switch())]`, which takes `--flag` and `--flag=BOOL`.
pub trait GoSwitch {
    fn go_switch(self) -> Self;
}

impl GoSwitch for Arg {
    fn go_switch(self) -> Self {
        self.value_name("BOOL")
            .action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_parser(BoolishValueParser::new())
    }
}

/// Go's `flag` package takes `-logtostderr` for `--logtostderr`.
pub fn with_two_dashes(
    arguments: impl Iterator<Item = OsString>,
    parser: &Command,
) -> Vec<OsString> {
    let respell = |argument: OsString| {
        let flag = argument.to_str().and_then(|text| text.strip_prefix('-'));
        let flag = flag.unwrap_or_default();
        let name = flag.split('=').next();
        let mut longs = parser.get_arguments().filter_map(Arg::get_long);
        if longs.any(|long| long.len() > 2 && Some(long) == name) {
            return format!("--{flag}").into();
        }
        argument
    };
    arguments.map(respell).collect()
}

pub fn bind_address(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => Ok(text.into()),
        None if text == "0" => Ok(text.into()),
        _ => Err("it must be HOST:PORT, or :PORT for every address"),
    }
}

fn secret(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('/') {
        None | Some(("", _) | (_, "")) => Err("it must be NAMESPACE/NAME"),
        Some((space, name)) => Ok((namespace(space)?, name.into())),
    }
}

/// A Kubernetes quantity, in bytes.
fn memory_limit(text: &str) -> Result<usize, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit: f64 = match &text[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        "k" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "T" => 1e12,
        "Ki" => 1024.0,
        "Mi" => 1024f64.powi(2),
        "Gi" => 1024f64.powi(3),
        "Ti" => 1024f64.powi(4),
        _ => f64::NAN,
    };
    match number.parse::<f64>().map(|number| number * unit) {
        Ok(0.0) => Ok(usize::MAX),
        Ok(bytes) if bytes >= f64::from(16 << 20) => Ok(bytes as usize),
        _ => Err("it must be 0, or a quantity of at least 16Mi, such as 256Mi or 1Gi"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> ServerFlags {
        ServerFlags::of_container(line.split(' ')).unwrap()
    }

    #[test]
    fn reads_switches_as_the_server_does() {
        for off in [
            "--fleet=off",
            "--fleet=no",
            "-fleet=false",
            "--fleet --fleet=0",
        ] {
            assert!(parsed(off).selection().is_none(), "{off}");
        }
        assert!(parsed("--fleet").selection().is_some());
        assert!(parsed("--leader-elect=off").lease_name().is_none());
    }

    /// The server would refuse these, and its Deployment must still be found.
    #[test]
    fn reads_flags_that_do_not_go_together() {
        let flags = parsed(
            "--machines-from-fleet=a --machine-selector=b --tls-secret=a/b \
             --leader-elect-retry-period=0s --metrics-cert-file=a",
        );
        assert_eq!(flags.lease_name().as_deref(), Some(SHARED_LEASE));
    }

    #[test]
    fn a_fleet_has_its_lease_beside_its_pods() {
        let flag = "--leader-elect-resource-namespace";
        for (line, namespace) in [
            (format!("{flag}="), Some(APPROVER_NAMESPACE)),
            (format!("--fleet {flag}={APPROVER_NAMESPACE}"), None),
            (format!("--fleet {flag}=a"), Some("a")),
        ] {
            assert_eq!(parsed(&line).lease_namespace(), namespace, "{line}");
        }
    }

    #[test]
    fn leaves_out_only_what_it_cannot_read() {
        let flags = parsed(
            "/usr/bin/nodevet --later-flag value -config /etc/a.yaml --event-ttl=soon \
             --tls-secret=a/b --machine-selector=pool=a -- --leader-elect=off",
        );
        assert_eq!(flags.config.as_deref(), Some("/etc/a.yaml"));
        assert_eq!(flags.machines.scope().selector.as_deref(), Some("pool=a"));
        assert!(flags.serves_webhook() && flags.lease_name().is_some());
    }
}
