//! The order that lets no request fail: issue, publish both authorities, wait, serve, wait, drop the old one.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tracing::info;

use super::{
    Options,
    ca_bundle::Configuration,
    generation::{Contents, Generation},
    secret::Store,
    trust::Trust,
};
use crate::{
    api::{ApiError, Connection},
    tls::Certificate,
};

/// For every API server to load a new `caBundle`.
const SETTLING: Duration = Duration::from_secs(5);
/// The same for a replica that has nothing to serve meanwhile.
const FIRST_SETTLING: Duration = Duration::from_secs(1);
/// For every replica to move to a new certificate.
const OVERLAP: Duration = Duration::from_hours(1);

/// Why a step could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot keep the Secret of --tls-secret")]
    Secret(#[source] ApiError),
    #[error("cannot keep the caBundle of --webhook-configuration")]
    CaBundle(#[source] ApiError),
    #[error("cannot make a certificate for --tls-dns-name and --tls-validity")]
    Issue(#[from] rcgen::Error),
}

impl Error {
    /// Whether another replica took the step first.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Secret(error) | Self::CaBundle(error) if error.code() == Some(409))
    }
}

/// One replica's part in it.
pub struct Rotation {
    options: Options,
    connection: Connection,
    secret: Store,
    certificate: Arc<Certificate>,
    /// The authority of the certificate that this replica serves.
    needed: Trust,
    /// What the Secret and every `caBundle` hold, and since when this replica has seen them agree.
    published: Option<(Trust, Instant)>,
}

impl Rotation {
    pub fn new(options: Options, connection: Connection, certificate: Arc<Certificate>) -> Self {
        let secret = Store::new(&options, connection.clone());
        Self { options, connection, secret, certificate, needed: Trust::default(), published: None }
    }

    /// Takes the next step, and returns how long there is nothing to do unless an object changes.
    pub async fn step(&mut self) -> Result<Duration, Error> {
        // In this order, so that publishing a Secret that has been replaced since ends in a conflict.
        let configurations = Configuration::read_all(&self.connection, &self.options.webhook_configuration).await;
        let configurations = configurations.map_err(Error::CaBundle)?;
        let stored = self.secret.read().await.map_err(Error::Secret)?;
        let now = Timestamp::now();

        let trust = stored.trust.clone().with(&self.needed, now);
        let generation = match stored.generation() {
            Some(generation) if self.is_good(&generation, now) => generation,
            old => {
                let bundles = configurations.iter().flat_map(Configuration::bundles);
                return self.issue(old, bundles.fold(trust, |trust, more| trust.with(&more, now)), now).await;
            }
        };
        if trust != stored.trust {
            return self.store(Contents { trust, ..stored }, "kept the authority that this replica needs").await;
        }

        let published_for = self.publish(configurations, &trust).await?;
        if !self.certificate.serves(&generation.pair) {
            let settling = self.scaled(if self.certificate.is_ready() { SETTLING } else { FIRST_SETTLING }, 1);
            if published_for < settling {
                return Ok(settling - published_for);
            }
            self.certificate.serve(&generation.pair);
            self.needed = generation.authority.clone();
        }

        let until_renewal = generation.renew_at.duration_since(now).try_into().unwrap_or_default();
        if trust == generation.authority {
            return Ok(until_renewal);
        }
        match self.scaled(OVERLAP, 3).checked_sub(published_for) {
            Some(rest_of_overlap) => Ok(rest_of_overlap.min(until_renewal)),
            None => self.store(Contents { trust: generation.authority, ..stored }, "dropped the old authority").await,
        }
    }

    fn is_good(&self, generation: &Generation, now: Timestamp) -> bool {
        now < generation.renew_at && self.options.dns_names.iter().all(|name| generation.covers(name))
    }

    async fn issue(&mut self, old: Option<Generation>, trusted: Trust, now: Timestamp) -> Result<Duration, Error> {
        // During a roll-out replicas may want different names. Keeping the old ones ends the argument.
        let mut names = old.map_or_else(BTreeSet::new, |old| old.names);
        names.extend(self.options.dns_names.iter().cloned());
        let new = Contents::issue(names, self.options.validity, now)?;
        self.store(Contents { trust: new.trust.with(&trusted, now), ..new }, "made a new authority and certificate")
            .await
    }

    async fn store(&mut self, contents: Contents, what: &str) -> Result<Duration, Error> {
        self.secret.write(contents).await.map_err(Error::Secret)?;
        info!(secret = %self.options.secret, "{what}");
        Ok(Duration::ZERO)
    }

    /// Returns how long `trust` has been published.
    async fn publish(&mut self, configurations: Vec<Configuration>, trust: &Trust) -> Result<Duration, Error> {
        for configuration in configurations {
            if configuration.bundles().any(|bundle| bundle != *trust) {
                self.published = None;
                configuration.publish(trust).await.map_err(Error::CaBundle)?;
                info!(configuration = %self.options.webhook_configuration, "wrote the caBundle");
            }
        }
        self.published.take_if(|(published, _)| published != trust);
        Ok(self.published.get_or_insert_with(|| (trust.clone(), Instant::now())).1.elapsed())
    }

    /// `wait`, or less for a short-lived certificate: all of a rotation must fit in the last third of its life.
    fn scaled(&self, wait: Duration, twelfths: u32) -> Duration {
        wait.min(self.options.validity / 12 * twelfths)
    }
}
