//! The certificate that is being served, which can be swapped under a running listener.

use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use parking_lot::RwLock;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tracing::info;
use x509_parser::{parse_x509_certificate, time::ASN1Time};

use crate::controller::telemetry::Gauges;

/// What each new handshake gets. Open connections are not disturbed by a swap.
#[derive(Debug, Default)]
pub struct Certificate {
    served: RwLock<Option<Pair>>,
    expiry: Gauges<0>,
}

impl Certificate {
    /// One that fails every handshake until a source fills it.
    pub fn new(expiry: Gauges<0>) -> Arc<Self> {
        Arc::new(Self {
            served: RwLock::default(),
            expiry,
        })
    }

    /// Whether there is anything to serve yet.
    pub fn is_ready(&self) -> bool {
        self.served.read().is_some()
    }

    /// The chain that is served, in PEM.
    pub(crate) fn chain(&self) -> Option<String> {
        let served = self.served.read().as_ref()?.key.clone();
        Some(
            served
                .cert
                .iter()
                .map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der.to_vec())))
                .collect(),
        )
    }

    pub(super) fn serves(&self, pair: &Pair) -> bool {
        self.served
            .read()
            .as_ref()
            .is_some_and(|served| served.key.cert == pair.key.cert)
    }

    pub(super) fn is_valid(&self, now: Timestamp) -> bool {
        self.served
            .read()
            .as_ref()
            .is_some_and(|served| served.validity.contains(&now))
    }

    pub(super) fn serve(&self, pair: &Pair) {
        if !self.serves(pair) {
            *self.served.write() = Some(pair.clone());
            self.expiry
                .get_or_create(&[])
                .set(pair.validity.end.as_second());
            info!(expires = %pair.validity.end, "serving a new certificate");
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.served.read().as_ref().map(|served| served.key.clone())
    }
}

/// A certificate chain and the private key that fits it.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub key: Arc<CertifiedKey>,
    /// The leaf's, but it begins only when the rest of the chain has.
    pub validity: Range<Timestamp>,
}

/// Why two PEM texts are not a usable pair.
#[derive(Debug, thiserror::Error)]
pub enum PairError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it holds no PEM certificate")]
    NoCertificate,
    #[error("it holds no unencrypted PEM private key")]
    NoKey,
    #[error("the key cannot serve this certificate: {0}")]
    Unusable(rustls::Error),
}

impl Pair {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, PairError> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .unwrap_or_default();
        let leaf = chain
            .first()
            .and_then(|leaf| validity(leaf))
            .ok_or(PairError::NoCertificate)?;
        let begins = chain
            .iter()
            .filter_map(|der| validity(der))
            .map(|life| life.start)
            .fold(leaf.start, Ord::max);
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| PairError::NoKey)?;
        let key =
            CertifiedKey::from_der(chain, key, &super::provider()).map_err(PairError::Unusable)?;
        Ok(Self {
            key: key.into(),
            validity: begins..leaf.end,
        })
    }
}

/// When a DER certificate is valid, if it is one.
pub(super) fn validity(der: &[u8]) -> Option<Range<Timestamp>> {
    let (_, certificate) = parse_x509_certificate(der).ok()?;
    // "Never", the last second of 9999, is just beyond a Timestamp.
    let moment =
        |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
    Some(moment(certificate.validity.not_before)..moment(certificate.validity.not_after))
}
