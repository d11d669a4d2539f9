//! Throwaway certificate authorities and certificates.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

/// A certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its private key, both PEM.
#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    /// A new self-signed authority.
    pub fn new(name: &str) -> Result<Self> {
        Self::valid_from(name, time::OffsetDateTime::UNIX_EPOCH)
    }

    /// One that is not valid before `begins`.
    pub fn valid_from(name: &str, begins: time::OffsetDateTime) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.not_before = begins;
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    /// Its certificate, as PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Its own certificate and key.
    pub fn identity(&self) -> Identity {
        Identity {
            certificate: self.pem(),
            key: self.0.key().serialize_pem(),
        }
    }

    /// A trust store that holds only this authority.
    pub fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        Ok(roots)
    }

    /// A serving certificate for DNS names and IPs.
    pub fn serving(&self, names: &[impl AsRef<str>]) -> Result<Identity> {
        self.issue(&CertificateParams::new(
            names
                .iter()
                .map(|name| name.as_ref().to_owned())
                .collect::<Vec<_>>(),
        )?)
    }

    /// A certificate with exactly these parameters.
    pub fn issue(&self, params: &CertificateParams) -> Result<Identity> {
        let key = new_key()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

impl Identity {
    /// Writes `NAME.crt` and `NAME.key` into `folder`, and returns their paths.
    pub fn write(&self, folder: &Path, name: &str) -> Result<(PathBuf, PathBuf)> {
        let certificate = folder.join(format!("{name}.crt"));
        let key = folder.join(format!("{name}.key"));
        fs::write(&certificate, &self.certificate)?;
        fs::write(&key, &self.key)?;
        Ok((certificate, key))
    }

    /// The server side of TLS with this certificate.
    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        let config = ServerConfig::builder_with_provider(crypto_provider().into())
            .with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_no_client_auth().with_single_cert(chain, key)?).into())
    }
}

/// The subject and SANs that a kubelet asks for.
pub fn kubelet_params(node: &str, sans: &[impl AsRef<str>]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(
        sans.iter()
            .map(|san| san.as_ref().to_owned())
            .collect::<Vec<_>>(),
    )?;
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationName, "system:nodes");
    params
        .distinguished_name
        .push(DnType::CommonName, format!("system:node:{node}"));
    Ok(params)
}

/// P-256, as a kubelet's is. rcgen's own default is P-384, which takes ten times as long to verify.
pub fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// `length` random hexadecimal digits, at most 64.
pub fn random_hex(length: usize) -> Result<String> {
    let digits: String = new_key()?.public_key_raw()[1..]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    Ok(digits[..length].to_owned())
}

/// ring, the one provider that the crate is built with.
#[allow(
    deprecated,
    reason = "it lacks post-quantum key exchange, which loopback tests do not need"
)]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
