//! A set of certificate authorities, as in `ca.crt` and in a `caBundle`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{certificate::X509Certificate, parse_x509_certificate};

use crate::controller::tls::certificate::validity;

/// DER certificates, in an order on which all replicas agree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust(BTreeSet<Vec<u8>>);

impl Trust {
    /// The certificates in a PEM text. Whatever else it holds is dropped.
    pub fn from_pem(text: &[u8]) -> Self {
        let blocks = CertificateDer::pem_slice_iter(text).map_while(Result::ok);
        Self(
            blocks
                .filter(|der| validity(der).is_some())
                .map(|der| der.to_vec())
                .collect(),
        )
    }

    pub fn to_pem(&self) -> Vec<u8> {
        let blocks: Vec<_> = self
            .0
            .iter()
            .map(|der| Pem::new("CERTIFICATE", der.clone()))
            .collect();
        pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF))
            .into_bytes()
    }

    /// These, and those of `other` that are valid now.
    pub fn with(mut self, other: &Self, now: Timestamp) -> Self {
        self.0
            .extend(other.0.iter().filter(|der| is_valid(der, now)).cloned());
        self
    }

    /// Whether each is valid now.
    pub fn is_valid(&self, now: Timestamp) -> bool {
        self.0.iter().all(|der| is_valid(der, now))
    }

    /// Just the one that signed `leaf`.
    pub fn issuer_of(&self, leaf: &X509Certificate<'_>) -> Option<Self> {
        let signed = |der: &&Vec<u8>| {
            parse_x509_certificate(der)
                .is_ok_and(|(_, issuer)| leaf.verify_signature(Some(issuer.public_key())).is_ok())
        };
        self.0
            .iter()
            .find(signed)
            .map(|der| Self([der.clone()].into()))
    }
}

fn is_valid(der: &[u8], now: Timestamp) -> bool {
    validity(der).is_some_and(|life| life.contains(&now))
}
