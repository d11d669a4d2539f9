//! Metrics over HTTPS, and who may read them, as in later revisions of cluster-machine-approver.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::{StatusCode, header::AUTHORIZATION, request::Parts};
use governor::DefaultDirectRateLimiter;
use lru::LruCache;
use parking_lot::Mutex;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
    server::{NoClientAuth, WebPkiClientVerifier, danger::ClientCertVerifier},
};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::{error::ServerError, listener::ClientName};
use crate::{
    controller::tls::{self, Certificate, Profile},
    k8s::client::{Connection, within},
    limits::{Rate, recent},
    text,
};

/// How long the API server's answer about a token lasts.
const TRUST: Duration = Duration::from_secs(60);
/// Anyone who reaches the port can cause these.
const REVIEWS: Rate = Rate {
    burst: 20,
    refill: Duration::from_millis(200),
};

/// The `--metrics-*` flags.
pub struct MetricsTls {
    pub chain: PathBuf,
    pub key: PathBuf,
    /// A CA and a CN. Without them, the API server is asked about each scraper's token.
    pub client: Option<(PathBuf, String)>,
}

pub struct Scrapers {
    pub tls: TlsAcceptor,
    common_name: Option<String>,
    connection: Connection,
    /// By the token's digest.
    allowed: Mutex<LruCache<Vec<u8>, Instant>>,
    reviews: DefaultDirectRateLimiter,
}

impl Scrapers {
    pub fn new(
        files: &MetricsTls,
        profile: &Profile,
        connection: &Connection,
    ) -> Result<Self, ServerError> {
        let (authority, common_name) = files.client.clone().unzip();
        let clients = match authority {
            Some(path) => verifier(&path).map_err(|cause| ServerError::ClientCa {
                path: text::printable(&path.to_string_lossy()),
                cause: text::causes(&*cause),
            })?,
            None => Arc::new(NoClientAuth),
        };
        // The expiry that is exported is the webhook's alone.
        let certificate = Arc::<Certificate>::default();
        let files = [
            ("--metrics-cert-file", &files.chain),
            ("--metrics-key-file", &files.key),
        ];
        connection.spawn(
            "the keeping of the metrics' certificate",
            tls::files::load(files, certificate.clone())?,
        );
        Ok(Self {
            tls: profile.acceptor(certificate, clients)?,
            common_name,
            connection: connection.clone(),
            allowed: recent().into(),
            reviews: REVIEWS.limiter(),
        })
    }

    pub async fn admit(&self, request: &Parts) -> Result<(), StatusCode> {
        if let Some(allowed) = &self.common_name {
            let ClientName(name) = request.extensions.get().ok_or(StatusCode::UNAUTHORIZED)?;
            return if name == allowed {
                Ok(())
            } else {
                Err(StatusCode::FORBIDDEN)
            };
        }
        let token = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let token = token
            .filter(|token| !token.is_empty())
            .ok_or(StatusCode::UNAUTHORIZED)?;
        let digest = ring::digest::digest(&ring::digest::SHA256, token.as_bytes())
            .as_ref()
            .to_vec();
        let since = self.allowed.lock().get(&digest).copied();
        if since.is_some_and(|since| since.elapsed() < TRUST) {
            return Ok(());
        }
        // Strangers' tokens must not shut out a scraper that is known.
        if since.is_none() && self.reviews.check().is_err() {
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        let answer = self.ask(token).await;
        match answer {
            Ok(()) => drop(self.allowed.lock().put(digest, Instant::now())),
            Err(_) => drop(self.allowed.lock().pop(&digest)),
        }
        answer
    }

    async fn ask(&self, token: &str) -> Result<(), StatusCode> {
        let identity = self
            .review(
                "authentication.k8s.io/v1/tokenreviews",
                json!({"token": token}),
            )
            .await?;
        if identity["authenticated"] != true {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let user = &identity["user"];
        let question = json!({
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            "nonResourceAttributes": {"path": "/metrics", "verb": "get"},
        });
        let access = self
            .review("authorization.k8s.io/v1/subjectaccessreviews", question)
            .await?;
        if access["allowed"] != true {
            return Err(StatusCode::FORBIDDEN);
        }
        Ok(())
    }

    /// Returns the review's status.
    async fn review(&self, resource: &str, spec: Value) -> Result<Value, StatusCode> {
        let request = http::Request::post(format!("/apis/{resource}"))
            .header("content-type", "application/json")
            .body(json!({"spec": spec}).to_string().into())
            .map_err(kube::Error::HttpError);
        match within(async { self.connection.client().request::<Value>(request?).await }).await {
            Ok(mut review) => Ok(review["status"].take()),
            Err(error) => {
                warn!("cannot check who asks for the metrics: {error}");
                Err(StatusCode::INTERNAL_SERVER_ERROR)
            }
        }
    }
}

/// A client with no certificate gets as far as the probes.
fn verifier(path: &Path) -> Result<Arc<dyn ClientCertVerifier>, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_file_iter(path)?.flatten());
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), tls::provider().into());
    Ok(builder.allow_unauthenticated().build()?)
}
