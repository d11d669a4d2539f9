//! Bare TLS connections to nodevet's webhook, for what an HTTP client will not send.

use std::sync::Arc;

use anyhow::Result;
use rustls::{ClientConfig, SupportedProtocolVersion, crypto::CryptoProvider, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{Nodevet, pki::crypto_provider};

/// Connects with rustls's defaults.
pub async fn connect(nodevet: &Nodevet) -> Result<TlsStream<TcpStream>> {
    connect_with(nodevet, crypto_provider(), rustls::DEFAULT_VERSIONS).await
}

/// Connects with only these algorithms and versions on offer.
pub async fn connect_with(
    nodevet: &Nodevet,
    provider: CryptoProvider,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<TlsStream<TcpStream>> {
    let config = ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(versions)?;
    let config = config.with_root_certificates(nodevet.authority.roots()?).with_no_client_auth();
    let address = nodevet.webhook_port.address();
    let stream = TcpStream::connect(address).await?;
    Ok(TlsConnector::from(Arc::new(config)).connect(ServerName::from(address.ip()), stream).await?)
}
