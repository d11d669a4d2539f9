//! Checks the server's flags against each other, and starts the server that they ask for.

use std::{env, error::Error, net::Ipv6Addr, path::PathBuf, time::Duration};

use clap::builder::BoolishValueParser;

use crate::{
    controller::{
        fleet::{self, FleetOptions},
        leader::ElectionOptions,
        server::{self, CertificateSource, MetricsTls, ServerOptions},
        telemetry::{self, LogFormat},
        tls::{self, managed::ManagedOptions},
    },
    k8s::{
        client::{Connection, Credentials},
        flags::non_empty,
        inventory::Sources,
        server_flags::{
            CONCURRENCY, MetricsFlags, SHARED_LEASE, ServerFlags, WebhookFlags, bind_address,
        },
    },
    policy::MachineApi,
};

/// Under the temporary folder. Later revisions of cluster-machine-approver get their metrics
/// certificate there, with no flag.
const METRICS_MOUNT: &str = "k8s-metrics-server/serving-certs";

/// Flags that cannot be used together, or a variable that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct FlagError(&'static str);

#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    flags: ServerFlags,
    #[command(flatten)]
    tls_profile: tls::Profile,
    /// How to write log lines
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Server"
    )]
    log_format: LogFormat,
    /// Verbosity: 4 adds debug lines, and 6 those of libraries
    #[arg(
        short,
        long = "v",
        value_name = "LEVEL",
        default_value_t = 0,
        help_heading = "Server"
    )]
    verbosity: u8,
    // klog's switches and settings. Logs always go to standard error.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    #[arg(aliases = ["alsologtostderr", "add_dir_header", "skip_headers", "skip_log_headers", "one_output"])]
    logtostderr: Option<Option<bool>>,
    #[arg(long, hide = true, aliases = ["vmodule", "log_dir", "log_file", "log_file_max_size", "log_backtrace_at"])]
    stderrthreshold: Option<String>,
}

pub async fn run(args: ServeArgs) -> Result<(), Box<dyn Error>> {
    telemetry::init_logs(args.log_format, args.verbosity);
    let flags = &args.flags;
    let fleet = fleet_options(flags)?;
    let mut options = server_options(flags, args.tls_profile)?;
    // A cluster that has no flag of its own is reached by --kubeconfig.
    let open = |own: Option<String>| {
        let kubeconfig = own.or(non_empty(&flags.kubeconfig)).map(PathBuf::from);
        Connection::open(Credentials {
            kubeconfig,
            context: None,
        })
    };
    let machines = &flags.machines;
    let Some(fleet) = fleet else {
        let scope = machines.scope();
        let workload = open(machines.workload_kubeconfig()).await?;
        let management = if machines.management_kubeconfig() == machines.workload_kubeconfig()
            || scope.from_fleet.is_some()
        {
            workload.clone()
        } else {
            open(machines.management_kubeconfig()).await?
        };
        let sources = Sources::new(&workload, &management, &scope);
        return Ok(server::serve(options, workload, sources).await?);
    };
    let management = open(machines.management_kubeconfig()).await?;
    if let (Some(election), None) = (&mut options.election, flags.lease_namespace()) {
        election.namespace = management.client().default_namespace().into();
    }
    Ok(fleet::serve(options, fleet, management).await?)
}

fn server_options(
    flags: &ServerFlags,
    tls_profile: tls::Profile,
) -> Result<ServerOptions, FlagError> {
    require(
        (Duration::from_secs(1)..=Duration::from_hours(8760)).contains(&flags.event_ttl),
        "--event-ttl must be between 1s and 8760h",
    )?;
    let election = election_options(flags)?;
    let metrics_tls = metrics_tls(&flags.metrics)?;
    let metrics_address = match &flags.metrics.metrics_bind_address {
        Some(address) => address.clone(),
        None => default_metrics_address(metrics_tls.is_some())?,
    };
    let release_version = variable("RELEASE_VERSION").unwrap_or("unknown".into());
    Ok(ServerOptions {
        config: non_empty(&flags.config).map(PathBuf::from),
        event_ttl: flags.event_ttl,
        metrics_address: (metrics_address != "0").then_some(metrics_address),
        metrics_tls,
        webhook_address: flags.webhook.webhook_bind_address.clone(),
        certificate: certificate(&flags.webhook)?,
        tls_profile,
        // With no webhook, no Service has to drop this pod.
        shutdown_delay: if flags.serves_webhook() {
            flags.shutdown_delay
        } else {
            Duration::ZERO
        },
        lease_is_shared: election
            .as_ref()
            .is_some_and(|it| it.name.ends_with(SHARED_LEASE)),
        election,
        release_version: (!flags.disable_status_controller).then_some(release_version),
        concurrency: match flags.max_concurrent_reconciles {
            0 => CONCURRENCY,
            given => given,
        },
    })
}

fn fleet_options(flags: &ServerFlags) -> Result<Option<FleetOptions>, FlagError> {
    let fleet = &flags.fleet;
    let publish_to = non_empty(&fleet.fleet_publish_to);
    let Some(selection) = flags.selection() else {
        let selects_all = non_empty(&fleet.fleet_selector).is_none()
            && fleet.fleet_namespace.iter().all(String::is_empty);
        require(
            selects_all && publish_to.is_none() && !fleet.fleet_dial_kubelets,
            "the --fleet-* flags need --fleet",
        )?;
        return Ok(None);
    };
    require(
        !flags.serves_webhook(),
        "--fleet serves no webhook, so it takes no certificate: run the webhook in each workload cluster",
    )?;
    require(
        flags.machines.workload_kubeconfig().is_none(),
        "--fleet reads each workload cluster's Secret, so it takes no --workload-cluster-kubeconfig",
    )?;
    require(
        selection.machines.from_fleet.is_none(),
        "--machines-from-fleet is for a workload cluster: give the fleet --fleet-publish-to instead",
    )?;
    require(
        selection
            .machines
            .apis
            .keys()
            .all(|api| *api == MachineApi::ClusterApi),
        "with --fleet, --api-group-version can only be cluster.x-k8s.io",
    )?;
    Ok(Some(FleetOptions {
        selection,
        publish_to,
        memory_budget: fleet.fleet_memory_limit / 2,
        dials_kubelets: fleet.fleet_dial_kubelets,
    }))
}

fn election_options(flags: &ServerFlags) -> Result<Option<ElectionOptions>, FlagError> {
    let Some(name) = flags.lease_name() else {
        return Ok(None);
    };
    let lease_duration = flags.election.leader_elect_lease_duration;
    let renew_deadline = flags.election.leader_elect_renew_deadline;
    let retry_period = flags.election.leader_elect_retry_period;
    require(
        lease_duration > renew_deadline,
        "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline",
    )?;
    require(
        renew_deadline > retry_period && !retry_period.is_zero(),
        "--leader-elect-retry-period must be above 0 and shorter than --leader-elect-renew-deadline",
    )?;
    require(
        lease_duration <= Duration::from_hours(24),
        "--leader-elect-lease-duration must be at most 24h",
    )?;
    Ok(Some(ElectionOptions {
        namespace: flags.lease_namespace().unwrap_or_default().into(),
        name,
        lease_duration,
        renew_deadline,
        retry_period,
    }))
}

fn certificate(flags: &WebhookFlags) -> Result<Option<CertificateSource>, FlagError> {
    require(
        (Duration::from_secs(3)..=Duration::from_hours(876_000)).contains(&flags.tls_validity),
        "--tls-validity must be between 3s and 876000h",
    )?;
    if let Some((namespace, secret)) = flags.tls_secret.clone() {
        return Ok(Some(CertificateSource::Managed(ManagedOptions {
            namespace,
            secret,
            dns_names: flags.tls_dns_name.clone(),
            webhook_configuration: flags.webhook_configuration.clone().unwrap_or_default(),
            validity: flags.tls_validity,
        })));
    }
    let files = flags
        .tls_cert_file
        .clone()
        .zip(flags.tls_private_key_file.clone());
    Ok(files.map(|(chain, key)| CertificateSource::Files(chain, key)))
}

fn metrics_tls(flags: &MetricsFlags) -> Result<Option<MetricsTls>, FlagError> {
    let path = |flag| non_empty(flag).map(PathBuf::from);
    let authority = path(&flags.metrics_client_ca_file);
    let name = non_empty(&flags.metrics_allowed_client_cn);
    require(
        authority.is_some() == name.is_some(),
        "--metrics-client-ca-file and --metrics-allowed-client-cn go together",
    )?;
    let client = authority.zip(name);
    match (
        path(&flags.metrics_cert_file),
        path(&flags.metrics_key_file),
    ) {
        (Some(chain), Some(key)) => Ok(Some(MetricsTls { chain, key, client })),
        (None, None) => {
            require(
                client.is_none(),
                "--metrics-client-ca-file needs --metrics-cert-file and --metrics-key-file",
            )?;
            let [chain, key] =
                ["tls.crt", "tls.key"].map(|name| env::temp_dir().join(METRICS_MOUNT).join(name));
            Ok(chain.exists().then_some(MetricsTls { chain, key, client }))
        }
        _ => Err(FlagError(
            "--metrics-cert-file and --metrics-key-file go together",
        )),
    }
}

/// As in cluster-machine-approver, a port alone means every address.
fn default_metrics_address(has_tls: bool) -> Result<String, FlagError> {
    let address = match (variable("METRICS_BIND_ADDRESS"), variable("METRICS_PORT")) {
        (None, None) if has_tls => ":9192".into(),
        (None, None) => "127.0.0.1:9191".into(),
        (Some(address), None) if bind_address(&address).is_ok() => address,
        (host, port) => {
            let host = host.unwrap_or_default();
            let port = port.unwrap_or("9191".into());
            if host.parse::<Ipv6Addr>().is_ok() {
                format!("[{host}]:{port}")
            } else {
                format!("{host}:{port}")
            }
        }
    };
    bind_address(&address).map_err(|_| FlagError("METRICS_PORT is not a port number"))
}

fn variable(name: &str) -> Option<String> {
    non_empty(&env::var(name).ok())
}

fn require(holds: bool, problem: &'static str) -> Result<(), FlagError> {
    if holds {
        Ok(())
    } else {
        Err(FlagError(problem))
    }
}
