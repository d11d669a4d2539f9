//! A certificate that nodevet makes, shares between its replicas, publishes and rotates by itself.
//!
//! The Secret is the one truth, and the `caBundle`s copy its `ca.crt`. No replica leads: all do the same, and
//! the API server refuses whichever write comes second.

mod ca_bundle;
mod generation;
mod rotation;
mod secret;
mod trust;

use std::{sync::Arc, time::Duration};

use futures::future::select_all;
use tokio::time::{sleep, timeout};
use tracing::warn;

pub use self::rotation::ManagedOptions;
use self::rotation::Rotation;
use super::Certificate;
use crate::{
    k8s::client::{ApiSource, Connection, Signal},
    limits::Backoff,
    text::causes,
};

/// Between two steps, so that fighting another writer stays cheap.
const PAUSE: Duration = Duration::from_millis(50);
/// Timers do not follow a clock that is set, or a machine that is suspended.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

/// Keeps the Secret, the `caBundle`s and `certificate` for ever.
pub(crate) async fn run(
    options: ManagedOptions,
    connection: Connection,
    certificate: Arc<Certificate>,
) {
    let mut signals = signals(&options, &connection);
    let mut rotation = Rotation::new(options, connection, certificate);
    let mut backoff = Backoff::default();
    let mut has_warned = false;
    loop {
        let wait = match rotation.step().await {
            Ok(wait) => {
                backoff.reset();
                has_warned = false;
                wait.min(LONGEST_WAIT)
            }
            Err(error) => {
                if !error.is_conflict() && !std::mem::replace(&mut has_warned, true) {
                    warn!("{}; will keep trying", causes(&error));
                }
                backoff.delay()
            }
        };
        let changed = select_all(signals.iter_mut().map(|signal| Box::pin(signal.changed())));
        let _ = timeout(wait, changed).await;
        sleep(PAUSE).await;
    }
}

fn signals(options: &ManagedOptions, connection: &Connection) -> [Signal; 3] {
    let configuration = |plural| {
        ApiSource::v1(connection, "admissionregistration.k8s.io", plural)
            .named(None, &options.webhook_configuration)
    };
    let sources = [
        ApiSource::v1(connection, "", "secrets").named(Some(&options.namespace), &options.secret),
        configuration("validatingwebhookconfigurations"),
        configuration("mutatingwebhookconfigurations"),
    ];
    sources.map(|source| source.vital().signal())
}
