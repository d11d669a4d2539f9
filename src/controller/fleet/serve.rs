//! Wires a fleet's server together.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use super::{
    context::{FleetContext, FleetOptions, SecretReads},
    overview::Overview,
    registry::ClusterRegistry,
};
use crate::{
    controller::{
        server::{
            ServerError, ServerOptions,
            process::{self, Work},
        },
        telemetry::{EventQueue, EventWriter, Metrics},
    },
    k8s::client::{Connection, FleetLimits},
    limits::FifoLimiter,
};

/// Each has a few watches, and an API server allows 100 requests at once on a connection.
const NAMESPACES_PER_CONNECTION: usize = 16;

/// The least time for which published data counts after the last renewal.
const PUBLISHED_LEASE: Duration = Duration::from_secs(60);

/// Serves until SIGTERM or SIGINT.
pub async fn serve(
    options: ServerOptions,
    fleet: FleetOptions,
    management: Connection,
) -> Result<(), ServerError> {
    let metrics = Arc::new(Metrics::of_fleet());
    let takeover = options
        .election
        .as_ref()
        .map_or(Duration::ZERO, |election| election.lease_duration);
    process::run(
        &options,
        &management,
        &metrics,
        async |controllers, config| {
            process::announce(&config.config, false);
            #[cfg(target_os = "linux")]
            allow_many_sockets();

            let context = Arc::new(FleetContext {
                controllers,
                default_config: watch::Sender::new(Arc::new(config)),
                events: EventQueue::start(
                    &management,
                    options.event_ttl,
                    &metrics,
                    EventWriter::write_steadily,
                ),
                limits: FleetLimits::new(fleet.memory_budget),
                reads: SecretReads {
                    first: FifoLimiter::per_second(100),
                    awaited: FifoLimiter::per_second(50),
                    rejected: FifoLimiter::per_second(10),
                    routine: FifoLimiter::per_second(10),
                },
                options: fleet,
                published_lease: PUBLISHED_LEASE.max(2 * takeover),
            });
            let mut overview = Overview::new(context.clone(), metrics.clone());
            for namespaces in context
                .options
                .selection
                .namespace_scopes()
                .chunks(NAMESPACES_PER_CONNECTION)
            {
                let connection = if overview.connections.is_empty() {
                    management.clone()
                } else {
                    management.separate()?
                };
                for namespace in namespaces {
                    overview.registries.push(ClusterRegistry::start(
                        *namespace,
                        &connection,
                        &context,
                    ));
                }
                overview.connections.push(connection);
            }
            let role = Arc::new(overview);
            management.spawn(
                "the search for blind spots",
                role.clone().look_for_blind_spots(),
            );
            Ok(Work {
                role,
                webhook: None,
            })
        },
    )
    .await
}

/// Each cluster takes one, and a container's soft limit is often 1,024.
#[cfg(target_os = "linux")]
fn allow_many_sockets() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    );
}
