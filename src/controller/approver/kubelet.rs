//! Reads the certificate that a kubelet serves now, for the renewal rule.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::{net::TcpStream, sync::Semaphore, time::timeout};
use tokio_rustls::TlsConnector;
use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;

use crate::{
    controller::tls,
    k8s::{
        client::{ApiError, ApiSource, Connection, is_dialable},
        csr::pkcs10::{self, node_of},
        inventory::objects::FactObject,
    },
    limits::{Budget, Rate},
    policy::{Entry, Networks, NodeName, Served, View},
};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_DIALS: usize = 16;
const DIALS_PER_NODE: Rate = Rate {
    burst: 10,
    refill: Duration::from_secs(10),
};
const DIALS: Rate = Rate {
    burst: 1000,
    refill: Duration::from_millis(20),
};

/// Whom to ask, and whom to believe.
#[derive(Clone, PartialEq)]
pub struct KubeletTarget {
    node: NodeName,
    address: SocketAddr,
    authorities: Arc<str>,
    has_host_subnet: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum KubeletError {
    #[error("its kubelet cannot be reached")]
    Unreachable,
    #[error("its kubelet serves no valid certificate of its own")]
    NoCertificate,
    #[error("its HostSubnet cannot be read: {0}")]
    HostSubnet(ApiError),
}

impl KubeletTarget {
    /// `None` where the rule does not apply: outside OpenShift, or for a Node that says not where it listens.
    pub fn of(view: &View<'_>, node: &NodeName) -> Option<Self> {
        let facts = view.facts();
        let stored = view.node(node)?;
        // The node chooses this address, so it must not lead to a cloud's metadata service.

        let address = SocketAddr::new(
            stored.first_internal_ip().filter(|ip| is_dialable(*ip))?,
            stored.kubelet_port?,
        );
        Some(Self {
            node: node.clone(),
            address,
            authorities: facts.kubelet_ca.clone()?,
            has_host_subnet: facts.is_openshift_sdn,
        })
    }
}

/// Dials kubelets, a few at a time and each only so often.
pub struct Kubelets {
    host_subnets: ApiSource,
    dials: Semaphore,
    budget: Budget,
}

impl Kubelets {
    /// For the kubelets of this cluster.
    pub fn new(connection: &Connection) -> Self {
        let host_subnets = ApiSource::v1(connection, "network.openshift.io", "hostsubnets");
        Self {
            host_subnets,
            dials: Semaphore::new(MAX_DIALS),
            budget: Budget::new(DIALS_PER_NODE, DIALS),
        }
    }

    pub async fn served(&self, target: &KubeletTarget) -> Result<Served, KubeletError> {
        if !self.budget.spend(&target.node) {
            return Err(KubeletError::Unreachable);
        }
        let _turn = self.dials.acquire().await;
        let sans = timeout(TIMEOUT, served_sans(target))
            .await
            .map_err(|_| KubeletError::Unreachable)??;
        let egress = if target.has_host_subnet {
            self.egress(&target.node).await?
        } else {
            Networks::default()
        };
        Ok(Served { sans, egress })
    }

    async fn egress(&self, node: &NodeName) -> Result<Networks, KubeletError> {
        let subnet = match self.host_subnets.get("v1", node).await {
            Err(error) if error.code() == Some(403) => None,
            other => other.map_err(KubeletError::HostSubnet)?,
        };
        Ok(subnet.map(FactObject::egress_networks).unwrap_or_default())
    }
}

async fn served_sans(target: &KubeletTarget) -> Result<Vec<Entry>, KubeletError> {
    let stream = TcpStream::connect(target.address)
        .await
        .map_err(|_| KubeletError::Unreachable)?;
    verified_sans(target, stream)
        .await
        .ok_or(KubeletError::NoCertificate)
}

/// `None` unless the kubelet proves that it holds a valid certificate for this node.
async fn verified_sans(target: &KubeletTarget, stream: TcpStream) -> Option<Vec<Entry>> {
    let provider = tls::provider();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_slice_iter(target.authorities.as_bytes()).flatten(),
    );
    let verifier = AnyName {
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .ok()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let stream = TlsConnector::from(Arc::new(config))
        .connect(target.address.ip().into(), stream)
        .await
        .ok()?;

    let leaf = stream.get_ref().1.peer_certificates()?.first()?;
    let (_, leaf) = x509_parser::parse_x509_certificate(leaf).ok()?;
    if node_of(&pkcs10::common_name(leaf.subject()).ok()?)? != target.node {
        return None;
    }
    let sans = leaf
        .get_extension_unique(&OID_X509_EXT_SUBJECT_ALT_NAME)
        .ok()??;
    pkcs10::sans(sans.value).ok()
}

/// Checks the chain, the dates and the key, but no host name: the CN says whose certificate it is.
#[derive(Debug)]
struct AnyName {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let leaf = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            &self.roots,
            chain,
            now,
            self.algorithms.all,
        )?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
