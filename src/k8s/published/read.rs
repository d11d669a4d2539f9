//! Reads published data once, and tells from the Lease whether it is current.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::LeaseSpec;
use serde::Deserialize;

use super::{
    PublishedError,
    format::{self, ConfigMapObject, DataMaps, Publication},
};
use crate::k8s::client::{ApiSource, Connection, Meta, Object};

/// The Lease that the fleet renews while the data is current.
pub const LEASE: &str = "nodevet-published";
/// A list may fall between two of the fleet's writes.
const ATTEMPTS: usize = 5;
const RETRY: Duration = Duration::from_millis(200);

/// That Lease.
#[derive(Deserialize)]
pub struct LeaseObject {
    metadata: Meta,
    spec: Option<LeaseSpec>,
}

impl Object for LeaseObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl LeaseObject {
    /// How long ago it was renewed, and how long it stays valid.
    pub fn check(&self, now: Timestamp) -> Result<(Duration, Duration), PublishedError> {
        let spec = self.spec.as_ref().ok_or(PublishedError::Inconsistent)?;
        let renewed = spec
            .renew_time
            .as_ref()
            .ok_or(PublishedError::Inconsistent)?
            .0;
        let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
        let age = now.duration_since(renewed);
        if age >= duration {
            return Err(PublishedError::Expired(renewed));
        }
        // A time in the future would keep old data current.
        if -age >= duration {
            return Err(PublishedError::Inconsistent);
        }
        Ok((
            age.try_into().unwrap_or_default(),
            (duration - age).unsigned_abs(),
        ))
    }
}

/// Where that Lease is.
pub fn lease_source(workload: &Connection, namespace: &str) -> ApiSource {
    ApiSource::v1(workload, "coordination.k8s.io", "leases")
        .named(Some(namespace), LEASE)
        .vital()
}

/// Data that is whole and current.
pub struct Published {
    /// The data.
    pub publication: Publication,
    /// How long ago the fleet confirmed it.
    pub age: Duration,
}

/// Reads what a fleet has published in `namespace`.
pub async fn read(workload: &Connection, namespace: &str) -> Result<Published, PublishedError> {
    let mut attempts = 1;
    let publication = loop {
        let mut maps = DataMaps::default();
        let keep = |object: ConfigMapObject| maps.extend([object.entry()]);
        format::source(workload, namespace).list("v1", keep).await?;
        match Publication::verify(&maps) {
            Err(PublishedError::Inconsistent) if attempts < ATTEMPTS => attempts += 1,
            result => break result?,
        }
        tokio::time::sleep(RETRY).await;
    };
    let lease = lease_source(workload, namespace)
        .get::<LeaseObject>("v1", LEASE)
        .await?;
    let (age, _) = lease
        .ok_or(PublishedError::Missing)?
        .check(workload.now())?;
    Ok(Published { publication, age })
}
