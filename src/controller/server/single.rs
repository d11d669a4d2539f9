//! The server for one cluster.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures::FutureExt;
use prometheus_client::encoding::text::encode;
use rustls::server::NoClientAuth;

use super::{
    CertificateSource, Controllers, ServerError, ServerOptions, ServerRole,
    listener::{Endpoint, bind},
    process::{self, Work},
};
use crate::{
    config_file::ParsedConfig,
    controller::{
        openshift,
        telemetry::Metrics,
        tls::{self, Certificate},
        webhook,
    },
    k8s::{client::Connection, inventory::Sources, replica_status::Report},
};

struct SingleCluster {
    /// Whether the Machines and the config are those that a fleet publishes.
    is_from_fleet: bool,
    was_ready: AtomicBool,
    controllers: Controllers,
    connections: [Connection; 2],
    /// `None` with the webhook off.
    certificate: Option<Arc<Certificate>>,
}

pub async fn serve(
    options: ServerOptions,
    workload: Connection,
    sources: Sources,
) -> Result<(), ServerError> {
    let metrics = Arc::new(Metrics::of_single_server());
    process::run(
        &options,
        &workload,
        &metrics,
        async |controller_options, config| {
            // First all that can fail, so that a bad start says one thing.
            let mut certificate = None;
            let mut https = None;
            if let Some(source) = &options.certificate {
                let served =
                    certificate.insert(Certificate::new(metrics.certificate_expiry.clone()));
                let tls = options
                    .tls_profile
                    .acceptor(served.clone(), Arc::new(NoClientAuth))?;
                let listener = bind("--webhook-bind-address", &options.webhook_address).await?;
                let keeping = match source {
                    CertificateSource::Files(chain, key) => {
                        let files = [("--tls-cert-file", chain), ("--tls-private-key-file", key)];
                        tls::files::load(files, served.clone())?.boxed()
                    }
                    CertificateSource::Managed(options) => {
                        tls::managed::run(options.clone(), workload.clone(), served.clone()).boxed()
                    }
                };
                https = Some((listener, tls, keeping));
            }
            process::announce(&config.config, https.is_some());

            let cluster = SingleCluster {
                is_from_fleet: sources.is_from_fleet(),
                was_ready: AtomicBool::new(false),
                connections: [workload.clone(), sources.management().clone()],
                controllers: Controllers::start(
                    &workload,
                    sources,
                    config.config,
                    metrics.clone(),
                    &controller_options,
                ),
                certificate,
            };
            if let Some(version) = options.release_version.clone() {
                let reporting = openshift::report_status(
                    workload.clone(),
                    version,
                    controller_options.is_leader,
                );
                workload.spawn("the ClusterOperator's status", reporting);
            }
            let mut webhook = None;
            if let Some((listener, tls, keeping)) = https {
                workload.spawn("the keeping of the certificate", keeping);
                let router = webhook::router(&cluster.controllers.context);
                webhook = Some((
                    listener,
                    Endpoint {
                        router,
                        tls: Some(tls),
                    },
                ));
            }
            Ok(Work {
                role: Arc::new(cluster),
                webhook,
            })
        },
    )
    .await
}

impl ServerRole for SingleCluster {
    fn connections(&self) -> &[Connection] {
        &self.connections
    }

    fn configure(&self, config: ParsedConfig) {
        if !self.is_from_fleet {
            self.controllers.context.inventory.set_config(config.config);
        }
    }

    /// An outage after the first sync leaves a replica ready: it can still refuse what is wrong on its face.
    fn obstacle(&self) -> Option<&'static str> {
        let health = self.controllers.context.inventory.health().borrow().clone();
        // With the fleet down, a pod that restarts must still let running kubelets register again.
        if health.has_synced() || self.is_from_fleet && health.has_tried_machines() {
            self.was_ready.store(true, Relaxed);
        }
        if !self.was_ready.load(Relaxed) {
            return Some("the inventory is not synced\n");
        }
        if self.certificate.as_ref().is_some_and(|it| !it.is_ready()) {
            return Some("the webhook has no certificate yet\n");
        }
        None
    }

    fn is_healthy(&self) -> bool {
        self.controllers.is_current()
    }

    fn render_metrics(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.controllers.measure().registry)?;
        Ok(text)
    }

    fn describe(&self, report: &mut Report) {
        let context = &self.controllers.context;
        if self.is_from_fleet {
            let config = context.inventory.config();
            report.config.mode = config.mode.to_string();
            report.config.approver = config.approver.to_string();
        }
        report.problems = context.blind_spots.messages();
        report.certificate = self.certificate.as_ref().and_then(|it| it.chain());
    }
}
