//! Fetches the evidence that the policy asks for. That waits on networks, so it runs beside the reconciler's loop.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::debug;

use super::{
    kubelet::{KubeletError, KubeletTarget, Kubelets},
    resolver::{LookupError, Resolver},
};
use crate::{
    k8s::{
        client::{ApiError, Connection},
        csr::{Csr, CsrObject, csr_source},
    },
    limits::{Backoff, Budget, Rate},
    policy::{DnsAnswers, DnsName, Evidence, Served},
};

/// How long what a kubelet served, or what DNS said, counts as evidence.
const MAX_AGE: Duration = Duration::from_secs(60);
/// How many large CSRs are in memory at once.
const MAX_LARGE_CSRS: usize = 4;
const READS_PER_REQUESTER: Rate = Rate {
    burst: 20,
    refill: Duration::from_secs(1),
};
const READS: Rate = Rate {
    burst: 1000,
    refill: Duration::from_millis(10),
};

/// What to fetch.
pub enum Fetch {
    Certificate(KubeletTarget),
    Dns(Vec<DnsName>),
    /// The whole of a CSR that was too large to keep.
    WholeCsr,
}

pub enum Fetched {
    Certificate(KubeletTarget, Result<Served, KubeletError>),
    Dns(DnsAnswers),
    WholeCsr(CsrBody),
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Dns(#[from] LookupError),
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The CSR has changed, or its requester has had its share. That is no fault.
    #[error("its turn is put off")]
    PutOff,
}

/// As much of a CSR as one turn has to decide by.
pub struct CsrBody {
    pub csr: Arc<Csr>,
    /// The right to hold a large CSR.
    pub permit: Option<OwnedSemaphorePermit>,
}

/// What has been found out about one CSR.
pub struct EvidenceCache {
    pub retries: Backoff,
    is_fetching: bool,
    /// For a large CSR: all of it for one turn, and a sample between turns.
    body: Option<CsrBody>,
    served: Option<(Served, Instant)>,
    dns: Option<(DnsAnswers, Instant)>,
    /// The kubelet that last showed nothing, and from when it is worth asking again.
    failed_dial: Option<(KubeletTarget, Option<Instant>)>,
}

impl Default for EvidenceCache {
    fn default() -> Self {
        Self {
            retries: Backoff::new(Duration::from_secs(2), Duration::from_secs(300)),
            is_fetching: false,
            body: None,
            served: None,
            dns: None,
            failed_dial: None,
        }
    }
}

impl EvidenceCache {
    /// Returns false if a fetch is under way already.
    pub fn begin_fetch(&mut self) -> bool {
        !std::mem::replace(&mut self.is_fetching, true)
    }

    pub fn end_fetch(&mut self, result: Result<Fetched, FetchError>) -> Result<(), FetchError> {
        self.is_fetching = false;
        match result? {
            Fetched::Certificate(_, Ok(served)) => self.served = Some((served, Instant::now())),
            Fetched::Certificate(target, Err(KubeletError::NoCertificate)) => {
                self.failed_dial = Some((target, None))
            }
            Fetched::Certificate(target, Err(_)) => {
                self.failed_dial = Some((target, Some(Instant::now() + 5 * self.retries.delay())))
            }
            Fetched::Dns(answers) => self.dns = Some((answers, Instant::now())),
            Fetched::WholeCsr(body) => self.body = Some(body),
        }
        Ok(())
    }

    /// The evidence for one turn, and the body of a large CSR.
    pub fn for_turn(&mut self) -> (Evidence, Option<CsrBody>) {
        fn recent<T: Clone>(found: &Option<(T, Instant)>) -> Option<T> {
            let (evidence, time) = found.as_ref()?;
            (time.elapsed() < MAX_AGE).then(|| evidence.clone())
        }
        let evidence = Evidence {
            served: recent(&self.served),
            dns: recent(&self.dns),
            ..Evidence::default()
        };
        // A certificate and DNS speak of all the SANs together, so a sample will not do for them.
        let needs_all = evidence.served.is_some() || evidence.dns.is_some();
        let body = self
            .body
            .take()
            .filter(|body| body.csr.is_whole() || !needs_all);
        (evidence, body)
    }

    /// DNS records come and go with no word to us, so each verdict gets its own answers.
    pub fn end_turn(&mut self, sample: Option<Arc<Csr>>) {
        self.dns = None;
        self.body = sample.map(|csr| CsrBody { csr, permit: None });
    }

    /// How long until this kubelet is worth asking. `None` for never.
    pub fn wait_for(&self, target: &KubeletTarget) -> Option<Duration> {
        match &self.failed_dial {
            Some((failed, again)) if failed == target => {
                again.map(|again| again.saturating_duration_since(Instant::now()))
            }
            _ => Some(Duration::ZERO),
        }
    }
}

pub struct Fetcher {
    connection: Connection,
    kubelets: Kubelets,
    resolver: Resolver,
    large_csrs: Arc<Semaphore>,
    reads: Budget,
}

impl Fetcher {
    pub fn new(connection: &Connection) -> Self {
        Self {
            connection: connection.clone(),
            kubelets: Kubelets::new(connection),
            resolver: Resolver::default(),
            large_csrs: Arc::new(Semaphore::new(MAX_LARGE_CSRS)),
            reads: Budget::new(READS_PER_REQUESTER, READS),
        }
    }

    pub async fn fetch(&self, csr: &Csr, fetch: Fetch) -> Result<Fetched, FetchError> {
        match fetch {
            Fetch::Certificate(target) => {
                let served = self.kubelets.served(&target).await;
                if let Err(error) = &served {
                    debug!("no renewal for {}: {error}", csr.node);
                }
                Ok(Fetched::Certificate(target, served))
            }
            Fetch::Dns(names) => Ok(Fetched::Dns(self.resolver.resolve(&csr.node, names).await?)),
            Fetch::WholeCsr => self.read_whole(csr).await.map(Fetched::WholeCsr),
        }
    }

    async fn read_whole(&self, known: &Csr) -> Result<CsrBody, FetchError> {
        if !self.reads.spend(known.username()) {
            return Err(FetchError::PutOff);
        }
        let permit = self.large_csrs.clone().acquire_owned().await.ok();
        let object = csr_source(&self.connection)
            .get::<CsrObject>("v1", &known.meta.name)
            .await?;
        match object.and_then(CsrObject::pending) {
            Some(csr) if csr.meta.resource_version == known.meta.resource_version => Ok(CsrBody {
                csr: Arc::new(csr),
                permit,
            }),
            _ => Err(FetchError::PutOff),
        }
    }
}
