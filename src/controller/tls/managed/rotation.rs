//! The order that lets no request fail: issue, publish both authorities, wait, serve, wait, drop the old one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tracing::{info, warn};

use super::{
    ca_bundle::Configuration,
    generation::{Contents, Generation},
    secret::Store,
    trust::Trust,
};
use crate::{
    controller::{handle::ObjectHandle, tls::Certificate},
    k8s::client::{ApiError, Connection},
    text::causes,
};

/// For every API server to load a new `caBundle`.
const SETTLING: Duration = Duration::from_secs(5);
/// The same for a replica that has nothing to serve meanwhile.
const FIRST_SETTLING: Duration = Duration::from_secs(1);
/// For every replica to move to a new certificate.
const OVERLAP: Duration = Duration::from_hours(1);
/// Replicas of API servers whose clocks are months apart each find the other's certificate unfit. This keeps their argument slow.
const GRACE_PERIOD: Duration = Duration::from_mins(1);

/// The `--tls-secret` flags: where the certificate is kept and published, and what it is for.
#[derive(Clone)]
pub struct ManagedOptions {
    pub namespace: String,
    pub secret: String,
    pub dns_names: Vec<String>,
    /// The name of the validating webhook configuration, and of the mutating one if there is one.
    pub webhook_configuration: String,
    pub validity: Duration,
}

/// Why a step could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    #[error("cannot keep the Secret of --tls-secret")]
    Secret(#[source] ApiError),
    #[error("cannot keep the caBundle of --webhook-configuration")]
    CaBundle(#[source] ApiError),
    #[error("cannot make a certificate for --tls-dns-name and --tls-validity")]
    Issue(#[from] rcgen::Error),
}

impl RotationError {
    /// Whether another replica took the step first.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Secret(error) | Self::CaBundle(error) if error.code() == Some(409))
    }
}

/// One replica's part in it.
pub struct Rotation {
    options: ManagedOptions,
    connection: Connection,
    secret: Store,
    certificate: Arc<Certificate>,
    /// The authority of the certificate that this replica serves.
    needed: Trust,
    /// What the Secret and every `caBundle` hold, and since when this replica has seen them agree.
    published: Option<(Trust, Instant)>,
    /// When this replica last replaced a certificate that was not valid yet.
    overruled: Option<Instant>,
    /// Whether the log already says that the mutating configuration cannot be written.
    told_of_refusal: bool,
}

impl Rotation {
    pub fn new(
        options: ManagedOptions,
        connection: Connection,
        certificate: Arc<Certificate>,
    ) -> Self {
        let secret = Store::new(ObjectHandle::new(
            &connection,
            &options.namespace,
            &options.secret,
        ));
        Self {
            options,
            connection,
            secret,
            certificate,
            needed: Trust::default(),
            published: None,
            overruled: None,
            told_of_refusal: false,
        }
    }

    /// Takes the next step, and returns how long there is nothing to do unless an object changes.
    pub async fn step(&mut self) -> Result<Duration, RotationError> {
        // In this order, so that publishing a Secret that has been replaced since ends in a conflict.
        let configurations =
            Configuration::read_all(&self.connection, &self.options.webhook_configuration).await;
        let configurations = configurations.map_err(RotationError::CaBundle)?;
        let stored = self.secret.read().await.map_err(RotationError::Secret)?;
        // By its own clock, a replica that is months off would drop the authority that the others serve.
        let now = self.connection.now();

        let trust = stored.trust.clone().with(&self.needed, now);
        let generation = match stored.generation() {
            Some(generation) if self.is_good(&generation, now) => generation,
            old => {
                let bundles = configurations.iter().flat_map(Configuration::bundles);
                let trusted = bundles.fold(trust, |trust, more| trust.with(&more, now));
                return self.issue(old, trusted, now).await;
            }
        };
        if trust != stored.trust {
            return self
                .store(
                    Contents { trust, ..stored },
                    "kept the authority that this replica needs",
                )
                .await;
        }

        let published_for = self.publish(configurations, &trust).await?;
        if !self.certificate.serves(&generation.pair) {
            let settling = self.scaled(
                if self.certificate.is_ready() {
                    SETTLING
                } else {
                    FIRST_SETTLING
                },
                1,
            );
            if published_for < settling {
                return Ok(settling - published_for);
            }
            self.certificate.serve(&generation.pair);
            self.needed = generation.authority.clone();
        }

        let until_renewal = generation
            .renew_at
            .duration_since(now)
            .try_into()
            .unwrap_or_default();
        if trust == generation.authority {
            return Ok(until_renewal);
        }
        match self.scaled(OVERLAP, 3).checked_sub(published_for) {
            Some(rest_of_overlap) => Ok(rest_of_overlap.min(until_renewal)),
            None => {
                self.store(
                    Contents {
                        trust: generation.authority,
                        ..stored
                    },
                    "dropped the old authority",
                )
                .await
            }
        }
    }

    fn is_good(&self, generation: &Generation, now: Timestamp) -> bool {
        generation.is_valid(now)
            && now < generation.renew_at
            && self
                .options
                .dns_names
                .iter()
                .all(|name| generation.covers(name))
    }

    async fn issue(
        &mut self,
        old: Option<Generation>,
        trusted: Trust,
        now: Timestamp,
    ) -> Result<Duration, RotationError> {
        let begins = old.as_ref().map_or(now, |old| old.pair.validity.start);
        let is_overruling = now < begins;
        if is_overruling
            && let Some(rest) = self
                .overruled
                .and_then(|then| GRACE_PERIOD.checked_sub(then.elapsed()))
        {
            return Ok(rest);
        }
        // During a roll-out replicas may want different names. Keeping the old ones ends the argument.
        let mut names = old.map(|old| old.names).unwrap_or_default();
        names.extend(self.options.dns_names.clone());
        let mut new = Contents::issue(names, self.options.validity, now)?;
        new.trust = new.trust.with(&trusted, now);
        let wait = self
            .store(new, "made a new authority and certificate")
            .await?;
        if is_overruling {
            warn!(
                "replaced a certificate that is not yet valid, until {begins}: check the nodes' clocks"
            );
            self.overruled = Some(Instant::now());
        }
        Ok(wait)
    }

    async fn store(&mut self, contents: Contents, what: &str) -> Result<Duration, RotationError> {
        self.secret
            .write(contents)
            .await
            .map_err(RotationError::Secret)?;
        info!(secret = %self.options.secret, "{what}");
        Ok(Duration::ZERO)
    }

    /// Returns how long `trust` has been published.
    async fn publish(
        &mut self,
        configurations: Vec<Configuration>,
        trust: &Trust,
    ) -> Result<Duration, RotationError> {
        for configuration in configurations {
            if configuration.bundles().any(|bundle| bundle != *trust) {
                let is_mutating = configuration.is_mutating;
                match configuration.publish(trust).await {
                    Ok(()) => {
                        self.published = None;
                        self.told_of_refusal = self.told_of_refusal && !is_mutating;
                        info!(configuration = %self.options.webhook_configuration, "wrote the caBundle");
                    }
                    // It fails open, whereas a certificate that expires fails both webhooks.
                    Err(error) if is_mutating && matches!(error.code(), Some(400 | 403 | 422)) => {
                        if !std::mem::replace(&mut self.told_of_refusal, true) {
                            warn!(
                                "going on without the caBundle of the MutatingWebhookConfiguration {}: {}; \
                                 delete it if it is left over, or let nodevet update it",
                                self.options.webhook_configuration,
                                causes(&error)
                            );
                        }
                    }
                    Err(error) => {
                        self.published = None;
                        return Err(RotationError::CaBundle(error));
                    }
                }
            }
        }
        self.published.take_if(|(published, _)| published != trust);
        Ok(self
            .published
            .get_or_insert_with(|| (trust.clone(), Instant::now()))
            .1
            .elapsed())
    }

    /// `wait`, or less for a short-lived certificate: all of a rotation must fit in the last third of its life.
    fn scaled(&self, wait: Duration, twelfths: u32) -> Duration {
        wait.min(self.options.validity / 12 * twelfths)
    }
}
