//! Wires the parts together, runs them, and stops them in order.

mod listener;
mod options;
mod probes;
mod seats;

use std::{io, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use listener::Site;
pub use options::{CertificateSource, Options};
use probes::Probes;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    api::Connection,
    approver::{Approvals, Approver, Backlog, Kubelets},
    config_file::{ConfigError, ConfigFile},
    drift::Drift,
    inventory::{Inventory, Live, Sources},
    leader, openshift,
    policy::{Config, config::ApproverMode},
    telemetry::{Metrics, Notices},
    tls::{self, Certificate},
    webhook::{self, Webhook},
};

/// How long requests and the Lease's release may take once the listener has closed.
const DRAIN: Duration = Duration::from_secs(5);

/// What stops the server from starting, or from going on.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ServerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Certificate(#[from] tls::files::Error),
    #[error(transparent)]
    Profile(#[from] tls::ProfileError),
    #[error("{flag}: cannot listen on {address}: {cause}")]
    Listen { flag: &'static str, address: String, cause: io::Error },
    #[error("cannot handle signals: {0}")]
    Signals(#[from] io::Error),
    #[error("a part of the server has stopped, which is a bug")]
    Broken,
}

/// Serves until SIGTERM or SIGINT.
pub async fn run(options: Options, workload: Connection, sources: Sources) -> Result<(), ServerError> {
    // First all that can fail, so that a bad start says one thing.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let http = match &options.metrics_address {
        Some(address) => Some(bind("--metrics-bind-address", address).await?),
        None => None,
    };
    let (config_file, config) = options.config.as_deref().map(ConfigFile::open).transpose()?.unzip();
    let config = config.unwrap_or_default();
    let metrics = Arc::new(Metrics::default());
    let certificate = options.certificate.as_ref().map(|_| Certificate::new(metrics.clone()));
    let https = match options.certificate.zip(certificate.clone()) {
        Some((source, certificate)) => Some((
            options.tls_profile.server_config(certificate.clone())?,
            bind("--webhook-bind-address", &options.webhook_address).await?,
            keep_certificate(source, certificate, &workload)?,
        )),
        None => None,
    };
    info!(version = env!("CARGO_PKG_VERSION"), mode = %config.mode, approver = %config.approver, webhook = https.is_some(), "starting");

    let (leaving, closing) = (CancellationToken::new(), CancellationToken::new());
    // Those that run for ever, and those that have something to finish.
    let (mut endless, mut finishing) = (JoinSet::new(), JoinSet::new());
    let wants_lease = move |approver: ApproverMode| !options.lease_is_shared || approver == ApproverMode::Active;
    let (wanted, is_wanted) = watch::channel(wants_lease(config.approver));
    let inventory = Arc::new(Inventory::new(config, metrics.clone()));
    sources.follow(&inventory);
    metrics.config_valid.set(1);
    if let Some(file) = config_file {
        endless.spawn(follow_config(file, inventory.clone(), metrics.clone(), move |config| {
            let wants = wants_lease(config.approver);
            wanted.send_if_modified(|wanted| std::mem::replace(wanted, wants) != wants);
        }));
    }

    let (leadership, is_leader) = watch::channel(options.election.is_none());
    if let Some(election) = options.election {
        finishing.spawn(leader::campaign(election, workload.clone(), is_wanted, leadership.clone(), leaving.clone()));
    }
    if let Some(version) = options.release_version {
        endless.spawn(openshift::report_status(workload.clone(), version, is_leader.clone()));
    }

    let live = Arc::new(Live::new(sources, inventory.clone()));
    let notices = Arc::new(Notices::start(workload.clone(), metrics.clone()));
    let (backlog, arrivals) = Backlog::follow(&workload, metrics.clone());
    let approver = Approver {
        inventory: inventory.clone(),
        backlog: backlog.clone(),
        approvals: Arc::new(Approvals::new(workload.clone(), inventory.clone(), live.clone())),
        kubelets: Arc::new(Kubelets::new(&workload)),
        notices: notices.clone(),
        metrics: metrics.clone(),
        concurrency: options.concurrency,
    };
    endless.spawn(approver.run(arrivals, is_leader.clone()));
    endless.spawn(Drift::new(inventory.clone(), notices.clone(), metrics.clone()).run(is_leader.clone()));

    let site = |router, tls, closing| Site { router, tls, metrics: metrics.clone(), leaving: leaving.clone(), closing };
    if let Some((tls, listener, keep_certificate)) = https {
        let router = webhook::router(Webhook::new(inventory.clone(), live, notices, metrics.clone()));
        endless.spawn(keep_certificate);
        finishing.spawn(site(router, Some(Arc::new(tls).into()), closing.clone()).serve(listener));
    }
    if let Some(listener) = http {
        let probes =
            Probes { inventory, backlog, certificate, is_leader, metrics: metrics.clone(), leaving: leaving.clone() };
        endless.spawn(site(probes.router(), None, CancellationToken::new()).serve(listener));
    }

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        // Better a restart than a pod that looks healthy and approves nothing.
        Some(_) = endless.join_next() => return Err(ServerError::Broken),
        Some(_) = finishing.join_next() => return Err(ServerError::Broken),
    }
    info!("shutting down");
    leaving.cancel();
    sleep(options.shutdown_delay).await;
    closing.cancel();
    drop(timeout(DRAIN, finishing.join_all()).await);
    Ok(())
}

/// Puts each good edit in force, and tells `changed`.
async fn follow_config(
    mut file: ConfigFile,
    inventory: Arc<Inventory>,
    metrics: Arc<Metrics>,
    changed: impl Fn(&Config),
) {
    loop {
        let config = file.next().await;
        metrics.config_valid.set(config.is_some().into());
        if let Some(config) = config {
            changed(&config);
            inventory.set_config(config);
        }
    }
}

async fn bind(flag: &'static str, address: &str) -> Result<TcpListener, ServerError> {
    listener::bind(address).await.map_err(|cause| ServerError::Listen { flag, address: address.into(), cause })
}

fn keep_certificate(
    source: CertificateSource,
    certificate: Arc<Certificate>,
    workload: &Connection,
) -> Result<BoxFuture<'static, ()>, ServerError> {
    Ok(match source {
        CertificateSource::Files(chain, key) => tls::files::load(chain, key, certificate)?.boxed(),
        CertificateSource::Managed(options) => tls::managed::run(options, workload.clone(), certificate).boxed(),
    })
}
