//! Writes Events. It only ever creates, which is all that cluster-machine-approver's rights could allow.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    time::Duration,
};

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{Api, api::PostParams};
use prometheus_client::metrics::counter::Counter;
use tokio::{sync::mpsc, time::Instant};
use tracing::{debug, info, warn};

use super::Metrics;
use crate::{
    k8s::client::{ApiError, Connection, within},
    limits::{Backoff, FifoLimiter, after_refusals},
    text,
};

/// The API server's own limit for an Event's note.
pub const LONGEST_MESSAGE: usize = 1024;
const ATTEMPTS: usize = 6;

/// The same in every replica.
pub fn fingerprint(content: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(content)
}

#[derive(Clone)]
pub struct EventQueue {
    sender: mpsc::Sender<Box<Event>>,
    connection: Connection,
    /// When an Event whose cause lasts must be written again. That is under half of its life, because the one that a
    /// new leader finds may be a whole period old already.
    pub period: Duration,
}

pub struct EventWriter {
    queue: mpsc::Receiver<Box<Event>>,
    connection: Connection,
    dropped: Counter,
}

impl EventQueue {
    /// `write` is one of the loops of [`EventWriter`].
    pub fn start<F>(
        connection: &Connection,
        event_ttl: Duration,
        metrics: &Metrics,
        write: fn(EventWriter) -> F,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, queue) = mpsc::channel(1024);
        let writer = EventWriter {
            queue,
            connection: connection.clone(),
            dropped: metrics.events_dropped.clone(),
        };
        connection.spawn("the writing of Events", write(writer));
        Self {
            sender,
            connection: connection.clone(),
            period: event_ttl.mul_f64(0.45).max(Duration::from_millis(100)),
        }
    }

    /// The number of the current period.
    pub fn dedup_epoch(&self) -> u64 {
        self.connection.now().as_millisecond().unsigned_abs() / self.period.as_millis() as u64
    }

    /// Returns false if the queue is full. All replicas together write one Event for each `cause` and period.
    pub fn post(
        &self,
        about: &ObjectReference,
        cause: impl Hash,
        reason: &str,
        message: &str,
    ) -> bool {
        let fingerprint = fingerprint(&(&about.uid, cause, self.dedup_epoch()));
        let message = text::clip(message, LONGEST_MESSAGE);
        self.push(self.warning(fingerprint, about.clone(), reason, message))
    }

    pub(super) fn is_full(&self) -> bool {
        self.sender.capacity() == 0
    }

    pub(super) fn push(&self, event: Event) -> bool {
        self.sender.try_send(event.into()).is_ok()
    }

    /// Of those with the same `fingerprint`, the API server keeps one.
    pub(super) fn warning(
        &self,
        fingerprint: u64,
        about: ObjectReference,
        reason: &str,
        message: String,
    ) -> Event {
        let now = Some(Time(self.connection.now()));
        let mut event = Event {
            involved_object: about,
            type_: Some("Warning".into()),
            reason: Some(reason.into()),
            message: Some(message),
            source: Some(EventSource {
                component: Some("nodevet".into()),
                host: None,
            }),
            reporting_component: Some("nodevet".into()),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        // A CSR's name can be any text, so it is no part of the Event's.
        event.metadata.name = Some(format!("nodevet.{fingerprint:016x}"));
        event
    }
}

impl EventWriter {
    /// For one cluster. After a 403 it discards Events for a while, because nodevet may have no right to write any.
    pub async fn write_unless_forbidden(mut self) {
        let mut refusals = 0;
        let mut resume = Instant::now();
        while let Some(event) = self.queue.recv().await {
            if Instant::now() < resume {
                continue;
            }
            match Box::pin(self.create(&event)).await {
                Ok(()) => refusals = 0,
                Err(error) if error.code() != Some(403) => _ = self.dropped.inc(),
                Err(error) => {
                    refusals += 1;
                    resume = Instant::now() + after_refusals(refusals);
                    if refusals == 1 {
                        info!("doing without Events: {error}");
                    }
                }
            }
        }
    }

    /// For a fleet, at one rate for all clusters. A 403 in one tenant's namespace says nothing of the next.
    pub async fn write_steadily(mut self) {
        let limiter = FifoLimiter::per_second(10);
        let mut has_warned = false;
        while let Some(event) = self.queue.recv().await {
            limiter.wait().await;
            if let Err(error) = self.create(&event).await {
                self.dropped.inc();
                if error.code() == Some(403) && !has_warned {
                    has_warned = true;
                    warn!("cannot write an Event in the management cluster: {error}");
                }
            }
        }
    }

    /// Tries a few times. An Event that another replica has written counts as written.
    async fn create(&self, event: &Event) -> Result<(), ApiError> {
        // Events about cluster-wide objects live in `default`.
        let namespace = event
            .involved_object
            .namespace
            .as_deref()
            .unwrap_or("default");
        let mut backoff = Backoff::default();
        let mut attempts = 1;
        loop {
            let api = Api::namespaced(self.connection.client(), namespace);
            let Err(error) = within(api.create(&PostParams::default(), event)).await else {
                return Ok(());
            };
            debug!("cannot write an Event: {error}");
            match error.code() {
                Some(409) => return Ok(()),
                Some(400 | 403 | 404 | 422) => return Err(error),
                _ if attempts == ATTEMPTS => return Err(error),
                _ => attempts += 1,
            }
            backoff.wait().await;
        }
    }
}
