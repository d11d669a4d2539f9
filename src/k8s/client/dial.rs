//! Opens connections to an API server: TCP, a proxy's tunnel if there is one, and TLS.

use std::{
    future::ready,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
    vec,
};

use futures::FutureExt;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, dns, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use kube::{Config, client::ConfigExt};
use tokio::{net::TcpStream, time::timeout};
use tower::{BoxError, ServiceExt, service_fn, util::BoxCloneSyncService};

use super::{ClientOptions, peer::Peer};
use crate::policy::is_usable;

/// With the handshake.
const TIMEOUT: Duration = Duration::from_secs(5);

type Addresses = vec::IntoIter<SocketAddr>;
type ProxyStream = MaybeHttpsStream<TokioIo<TcpStream>>;
pub type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<ProxyStream>, BoxError>;

pub fn connector(
    config: &Config,
    options: &ClientOptions,
    peer: Arc<Peer>,
) -> Result<Connector, BoxError> {
    let mut tls = config.rustls_client_config()?;
    // One connection lasts, so sessions would only take memory.
    tls.resumption = rustls::client::Resumption::disabled();
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        builder = builder
            .with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let https = builder
        .enable_all_versions()
        .wrap_connector(route(config, options.dials_special_addresses)?);
    let dials = options.dials.clone();
    Ok(BoxCloneSyncService::new(service_fn(move |server: Uri| {
        let connecting = https.clone().oneshot(server).boxed();
        let dials = dials.clone();
        let is_failing = peer.note_dial();
        async move {
            match dials {
                Some(dials) if is_failing => dials.failing.wait().await,
                Some(dials) => dials.healthy.wait().await,
                None => {}
            }
            timeout(TIMEOUT, connecting)
                .await
                .map_err(|_| "connecting timed out")?
        }
    })))
}

fn route(
    config: &Config,
    allows_special: bool,
) -> Result<BoxCloneSyncService<Uri, ProxyStream, BoxError>, BoxError> {
    let tcp = tcp(allows_special);
    let Some(proxy) = &config.proxy_url else {
        return Ok(BoxCloneSyncService::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        ));
    };
    let proxy = Matcher::builder()
        .all(proxy.to_string())
        .build()
        .intercept(&config.cluster_url)
        .filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")))
        .ok_or("the proxy is neither an http:// nor an https:// one")?;
    let mut tunnel = Tunnel::new(
        proxy.uri().clone(),
        config.rustls_https_connector_with_connector(tcp)?,
    );
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(BoxCloneSyncService::new(tunnel.map_err(BoxError::from)))
}

/// Where the server speaks no HTTP/2, keep-alive is what notices a dead peer: after 5 s and three probes.
fn tcp(
    allows_special: bool,
) -> HttpConnector<BoxCloneSyncService<dns::Name, Addresses, io::Error>> {
    let resolver =
        dns::GaiResolver::new().and_then(move |found| ready(allowed(found, allows_special)));
    let mut tcp = HttpConnector::new_with_resolver(BoxCloneSyncService::new(resolver));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(TIMEOUT));
    tcp.set_keepalive(Some(Duration::from_secs(5)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(3)));
    tcp.set_keepalive_retries(Some(3));
    tcp
}

/// Whether a tenant's kubeconfig may lead here. A cloud's metadata service is link-local.
pub fn is_dialable(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback() || is_usable(ip.to_canonical())
}

fn allowed(found: impl Iterator<Item = SocketAddr>, allows_special: bool) -> io::Result<Addresses> {
    let kept = Vec::from_iter(found.filter(|address| allows_special || is_dialable(address.ip())));
    if kept.is_empty() {
        Err(io::Error::other("the name has only special addresses"))
    } else {
        Ok(kept.into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_name_leads_to_no_link_local_address() {
        let found = ["[fe80::1]:443", "[::ffff:169.254.0.1]:443", "192.0.2.1:443"]
            .map(|it| it.parse().unwrap());
        assert_eq!(
            Vec::from_iter(allowed(found.into_iter(), false).unwrap()),
            found[2..]
        );
        assert!(allowed(found.into_iter().take(2), false).is_err());
        assert_eq!(allowed(found.into_iter(), true).unwrap().len(), 3);
    }
}
