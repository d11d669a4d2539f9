//! One candidate's dealings with the Lease, by client-go's rules, so that it can be shared with a Go program.
//!
//! It takes only `get`, `create` and `update`. cluster-machine-approver's Role has no `patch`, which the
//! leader-election crates need.
//!
//! A holder that cannot do the work says so in an annotation. A standby that can do it answers in another, and the
//! holder then releases the Lease. With no such standby the holder stays, so that what needs no Machines still runs.

use std::time::{Duration, Instant};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::ResourceExt;

use crate::{
    controller::handle::ObjectHandle,
    k8s::client::{ApiError, Connection},
};

/// Names the holder while it cannot do the work.
const UNHEALTHY: &str = "nodevet.internal/unhealthy-holder";
/// Names a standby that can.
const SUCCESSOR: &str = "nodevet.internal/successor";
/// How long an unhealthy candidate leaves a released Lease to that standby.
const HANDOVER: Duration = Duration::from_secs(10);

/// The `--leader-elect-*` flags.
#[derive(Clone, Debug)]
pub struct ElectionOptions {
    pub namespace: String,
    pub name: String,
    /// How long others wait after the last renewal before they take over.
    pub lease_duration: Duration,
    /// How long the leader goes on without a renewal.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

/// How an attempt to take or renew the Lease ended.
#[derive(Clone, Copy, PartialEq)]
pub enum LeaseStatus {
    Ours,
    Theirs,
    /// Its holder is unhealthy, and has been asked for it.
    Promised,
    /// It is ours, but must be released to a healthy standby.
    Wanted,
}

pub struct LeaseCandidate {
    pub identity: String,
    pub options: ElectionOptions,
    connection: Connection,
    lease: ObjectHandle<Lease>,
    /// The Lease's record, and when it last changed by our own clock: other hosts' clocks are never trusted.
    observed: (LeaseSpec, Instant),
    /// Whether a claim was sent that may stand, answered or not.
    claimed: bool,
}

/// The pod's name.
pub fn host_name() -> String {
    std::env::var("HOSTNAME").unwrap_or_else(|_| "nodevet".into())
}

impl LeaseCandidate {
    pub fn new(options: ElectionOptions, connection: Connection) -> Self {
        Self {
            identity: format!("{}_{:016x}", host_name(), fastrand::u64(..)),
            lease: ObjectHandle::new(&connection, &options.namespace, &options.name),
            options,
            connection,
            observed: (LeaseSpec::default(), Instant::now()),
            claimed: false,
        }
    }

    /// Takes or renews the Lease.
    pub async fn claim(&mut self, is_healthy: bool) -> Result<LeaseStatus, ApiError> {
        // A standby's annotation is a conflict too, and no reason to step down.
        for _ in 0..2 {
            if let Some(status) = self.try_claim(is_healthy).await? {
                return Ok(status);
            }
        }
        Ok(LeaseStatus::Theirs)
    }

    /// `None` if someone else wrote first.
    async fn try_claim(&mut self, is_healthy: bool) -> Result<Option<LeaseStatus>, ApiError> {
        let mut lease = self.read().await?;
        let (mut record, since) = self.observed.clone();
        let annotations = lease.annotations_mut();
        let has_successor = annotations.contains_key(SUCCESSOR);
        let is_ours = holder(&record) == self.identity;

        if !is_ours && !is_free(&record, since.elapsed()) {
            self.claimed = false;
            let is_holder_unhealthy = annotations
                .get(UNHEALTHY)
                .is_some_and(|name| name == holder(&record));
            if !is_healthy || !is_holder_unhealthy {
                return Ok(Some(LeaseStatus::Theirs));
            }
            if !has_successor {
                annotations.insert(SUCCESSOR.into(), self.identity.clone());
                self.write(lease, record).await?;
            }
            return Ok(Some(LeaseStatus::Promised));
        }
        if !is_healthy && has_successor {
            if is_ours {
                return Ok(Some(LeaseStatus::Wanted));
            }
            if since.elapsed() < HANDOVER {
                return Ok(Some(LeaseStatus::Theirs));
            }
        }

        annotations.remove(SUCCESSOR);
        annotations.remove(UNHEALTHY);
        if !is_healthy {
            annotations.insert(UNHEALTHY.into(), self.identity.clone());
        }
        let now = Some(MicroTime(self.connection.now()));
        let seconds = self
            .options
            .lease_duration
            .as_millis()
            .div_ceil(1000)
            .try_into()
            .unwrap_or(i32::MAX);
        let is_transition = !is_ours && lease.metadata.resource_version.is_some();
        if !is_ours {
            record.holder_identity = Some(self.identity.clone());
            record.acquire_time = now.clone();
        }
        record.renew_time = now;
        record.lease_duration_seconds = Some(seconds);
        let transitions = record.lease_transitions.get_or_insert(0);
        *transitions = transitions.saturating_add(is_transition.into());
        self.claimed = true;
        let is_written = self.write(lease, record).await?;
        Ok(is_written.then_some(LeaseStatus::Ours))
    }

    /// Gives the Lease up if it is ours, so that the next candidate need not wait for it to run out.
    pub async fn release(&mut self) -> Result<(), ApiError> {
        // A conflict here is most likely our own last claim, arriving late.
        while self.claimed {
            let lease = self.read().await?;
            let mut record = self.observed.0.clone();
            let is_ours = holder(&record) == self.identity;
            record.holder_identity = Some(String::new());
            record.lease_duration_seconds = Some(1);
            self.claimed = is_ours && !self.write(lease, record).await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<Lease, ApiError> {
        let mut lease = self.lease.get().await?;
        let record = lease.spec.take().unwrap_or_default();
        if record != self.observed.0 {
            self.observed = (record, Instant::now());
        }
        Ok(lease)
    }

    /// False if someone else wrote first.
    async fn write(&mut self, mut lease: Lease, record: LeaseSpec) -> Result<bool, ApiError> {
        let is_new = lease.metadata.resource_version.is_none();
        lease.spec = Some(record);
        match self.lease.put(&lease).await {
            Ok(_) => Ok(true),
            Err(error) => match error.code() {
                Some(409) => Ok(false),
                // The answer to a PUT with no resourceVersion, if the Lease exists by then.
                Some(422) if is_new && self.read().await?.metadata.resource_version.is_some() => {
                    Ok(false)
                }
                _ => Err(error),
            },
        }
    }
}

fn holder(record: &LeaseSpec) -> &str {
    record.holder_identity.as_deref().unwrap_or_default()
}

fn is_free(record: &LeaseSpec, unchanged_for: Duration) -> bool {
    let seconds = record
        .lease_duration_seconds
        .unwrap_or(0)
        .try_into()
        .unwrap_or(0);
    holder(record).is_empty() || unchanged_for >= Duration::from_secs(seconds)
}
