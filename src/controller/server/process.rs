//! What a server has once, whatever its work: signals, the config file, the Lease, probes and metrics.

use std::{future::pending, io, sync::Arc, thread, time::Duration};

use futures::future::select_all;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Handle},
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use super::{
    ControllerOptions, ServerError, ServerOptions,
    listener::{Endpoint, bind},
    probes,
    reloader::ConfigReloader,
    reporter,
    role::{RunningServer, ServerRole},
    scrapers::Scrapers,
    skew,
};
use crate::{
    config_file::ParsedConfig,
    controller::{leader, telemetry::Metrics},
    k8s::client::Connection,
    policy::Config,
};

/// How long requests and the Lease's release may take once the listener has closed.
const DRAIN: Duration = Duration::from_secs(5);

/// What a single server or a fleet has started.
pub struct Work {
    pub role: Arc<dyn ServerRole>,
    pub webhook: Option<(TcpListener, Endpoint)>,
}

pub fn announce(config: &Config, webhook: bool) {
    info!(version = env!("CARGO_PKG_VERSION"), mode = %config.mode, approver = %config.approver, webhook, "starting");
}

/// Serves until SIGTERM or SIGINT. `start` is called once the flags and the config file are known to be good.
pub async fn run(
    options: &ServerOptions,
    home: &Connection,
    metrics: &Arc<Metrics>,
    start: impl AsyncFnOnce(ControllerOptions, ParsedConfig) -> Result<Work, ServerError>,
) -> Result<(), ServerError> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut probes_listener = None;
    let mut scrapers = None;
    if let Some(address) = &options.metrics_address {
        probes_listener = Some(bind("--metrics-bind-address", address).await?);
        if let Some(files) = &options.metrics_tls {
            scrapers = Some(Scrapers::new(files, &options.tls_profile, home)?);
        }
    }
    let (reloader, config) = ConfigReloader::open(options)?;
    let (leadership, is_leader) = watch::channel(options.election.is_none());
    let controller_options = ControllerOptions {
        is_leader: is_leader.clone(),
        concurrency: options.concurrency,
        event_ttl: options.event_ttl,
    };
    let Work { role, webhook } = start(controller_options, config).await?;
    let server = RunningServer {
        role: role.clone(),
        home: home.clone(),
        metrics: metrics.clone(),
        is_leader,
        leaving: CancellationToken::new(),
    };

    let priority = start_priority_thread()?;
    let closing = CancellationToken::new();
    // The tasks that have something to finish.
    let mut finishing = JoinSet::new();
    if let Some((listener, endpoint)) = webhook {
        finishing.spawn(endpoint.serve(listener, server.clone(), closing.clone()));
    }
    if let Some(listener) = probes_listener {
        let endpoint = Endpoint {
            tls: scrapers.as_ref().map(|scrapers| scrapers.tls.clone()),
            router: probes::router(server.clone(), scrapers),
        };
        let _on_priority_thread = priority.enter();
        // A socket wakes only the runtime that it was registered with.
        let listener = TcpListener::from_std(listener.into_std()?)?;
        home.spawn(
            "the metrics listener",
            endpoint.serve(listener, server.clone(), CancellationToken::new()),
        );
    }
    if let Some(election) = &options.election {
        let wanted = reloader.wants_lease.subscribe();
        finishing.spawn(reporter::run(
            election.clone(),
            server.clone(),
            reloader.report.subscribe(),
            wanted.clone(),
        ));
        let role = role.clone();
        let is_healthy = move || role.is_healthy();
        let campaign = leader::campaign(
            election.clone(),
            home.separate()?,
            wanted,
            leadership.clone(),
            is_healthy,
            server.leaving.clone(),
        );
        finishing.spawn_on(campaign, &priority);
    }
    home.spawn("the check of the clock", skew::report(server.clone()));
    metrics.config_valid.set(1);
    home.spawn("the reloading of the config", reloader.run(server.clone()));

    let broken = tokio::select! {
        _ = terminate.recv() => None,
        _ = interrupt.recv() => None,
        (name, ..) = select_all(role.connections().iter().map(|it| Box::pin(it.broken()))) => Some(name),
        Some(_) = finishing.join_next() => Some("the webhook's listener or the election".into()),
    };
    server.leaving.cancel();
    let result = if let Some(name) = broken {
        // Better a restart than a pod that looks healthy and approves nothing.
        error!("{name} has stopped, so nodevet stops too");
        Err(ServerError::Broken)
    } else {
        info!("shutting down");
        sleep(options.shutdown_delay).await;
        Ok(())
    };
    closing.cancel();
    _ = timeout(DRAIN, async {
        while finishing.join_next().await.is_some() {}
    })
    .await;
    result
}

/// For the probes and the Lease, so that they never wait behind a cluster's work. It ends with the process.
fn start_priority_thread() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("probes".into())
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        controller::server::serve,
        k8s::inventory::{MachineScope, Sources},
    };

    /// No input makes a watch panic, so this adds a task of its own to the watches. No server is needed for that.
    #[tokio::test]
    async fn a_task_that_panics_stops_the_server() {
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", port.local_addr().unwrap());
        let connection = Connection::fixed(kube::Config::new(url.parse().unwrap())).unwrap();
        let options = ServerOptions {
            config: None,
            metrics_address: None,
            metrics_tls: None,
            webhook_address: String::new(),
            certificate: None,
            tls_profile: Default::default(),
            election: None,
            lease_is_shared: false,
            release_version: None,
            concurrency: 1,
            shutdown_delay: Duration::ZERO,
            event_ttl: Duration::from_hours(1),
        };
        let sources = Sources::new(&connection, &connection, &MachineScope::default());
        connection.spawn("a watch", async { panic!("on purpose") });
        assert!(matches!(
            serve(options, connection, sources).await,
            Err(ServerError::Broken)
        ));
    }
}
