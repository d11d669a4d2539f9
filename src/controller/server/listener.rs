//! Serves HTTP/1.1, with or without TLS, so that no client can hold on to what others need.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr},
    pin::pin,
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderValue, Request, header::CONNECTION},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use super::{
    deadline::{ConnectionPhase, Deadline, HANDSHAKE_TIMEOUT, TimedStream},
    error::ServerError,
    limiter::{ConnectionLimiter, ConnectionSlot},
    role::RunningServer,
};

const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 16 << 20;
/// One TLS record, and also the limit of a request's head. Every connection may hold this much.
const READ_BUFFER: usize = 16 << 10;
/// The kernel's buffers count against the pod's memory, and would grow to megabytes for a client that does not read.
const SEND_BUFFER: usize = 32 << 10;

/// The CN of a client's verified certificate.
#[derive(Clone)]
pub struct ClientName(pub String);

/// `HOST:PORT`, or `:PORT` for every address.
pub async fn bind(flag: &'static str, address: &str) -> Result<TcpListener, ServerError> {
    let bound = match address.strip_prefix(':').map(str::parse::<u16>) {
        Some(Ok(port)) => {
            // A host may have no IPv6 at all.
            let everywhere = [
                (Ipv6Addr::UNSPECIFIED, port).into(),
                (Ipv4Addr::UNSPECIFIED, port).into(),
            ];
            TcpListener::bind(&everywhere[..]).await
        }
        _ => TcpListener::bind(address).await,
    };
    bound.map_err(|cause| ServerError::Listen {
        flag,
        address: address.into(),
        cause,
    })
}

/// What is served on one port.
#[derive(Clone)]
pub struct Endpoint {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
}

/// One connection's view of the server.
struct Accepted {
    endpoint: Endpoint,
    server: RunningServer,
    closing: CancellationToken,
    slot: ConnectionSlot,
}

impl Endpoint {
    /// Accepts connections until `closing`, and returns once the last request has its answer.
    pub async fn serve(
        self,
        listener: TcpListener,
        server: RunningServer,
        closing: CancellationToken,
    ) {
        let limiter = ConnectionLimiter::new();
        let connections = TaskTracker::new();
        while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) = accepted else {
                // Most likely the process is out of file descriptors.
                limiter.evict();
                sleep(Duration::from_millis(2)).await;
                continue;
            };
            let this = Accepted {
                endpoint: self.clone(),
                server: server.clone(),
                closing: closing.clone(),
                slot: limiter.take(),
            };
            connections.spawn(async move {
                if this
                    .slot
                    .evicted
                    .run_until_cancelled(this.handshake(stream))
                    .await
                    .is_none()
                {
                    this.server.metrics.refused("evicted");
                }
            });
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }
}

impl Accepted {
    async fn handshake(&self, stream: TcpStream) {
        drop(stream.set_nodelay(true));
        drop(socket2::SockRef::from(&stream).set_send_buffer_size(SEND_BUFFER));
        let Some(tls) = &self.endpoint.tls else {
            return self.serve_connection(stream, None).await;
        };
        match timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
            Ok(Ok(stream)) => {
                let client = stream
                    .get_ref()
                    .1
                    .peer_certificates()
                    .and_then(|chain| common_name(chain.first()?));
                self.serve_connection(stream, client).await
            }
            _ => self.server.metrics.refused("handshake"),
        }
    }

    async fn serve_connection(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        client: Option<ClientName>,
    ) {
        let deadline = &Deadline::start();
        let client = &client;
        let service = service_fn(|mut request: Request<Incoming>| async move {
            self.slot.note_request();
            deadline.enter(ConnectionPhase::Working);
            if let Some(client) = client {
                request.extensions_mut().insert(client.clone());
            }
            let mut response = self.endpoint.router.clone().oneshot(request).await?;
            deadline.enter(ConnectionPhase::Idle);
            if self.server.leaving.is_cancelled() {
                response
                    .headers_mut()
                    .insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        {
            let mut builder = http1::Builder::new();
            builder.header_read_timeout(None).max_buf_size(READ_BUFFER);
            let mut connection = pin!(
                builder.serve_connection(TokioIo::new(TimedStream(&mut stream, deadline)), service)
            );
            tokio::select! {
                biased;
                _ = connection.as_mut() => {}
                phase = deadline.run_out() => match phase {
                    ConnectionPhase::Silent => return self.server.metrics.refused("silent"),
                    ConnectionPhase::Head => return self.server.metrics.refused("slow_head"),
                    ConnectionPhase::Unread => return self.server.metrics.refused("unread"),
                    ConnectionPhase::Working | ConnectionPhase::Idle => {}
                },
                () = self.closing.cancelled() => {
                    // A client that has only just connected is about to ask, and its answer will close the connection.
                    if deadline.phase() != ConnectionPhase::Silent {
                        connection.as_mut().graceful_shutdown();
                    }
                    return drop(connection.await);
                }
            }
        }
        // Closing with unread input resets the connection, and a client that is still sending would lose its 413.
        let linger = async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream.take(LINGER_BYTES), &mut tokio::io::sink()).await
        };
        drop(timeout(LINGER, linger).await);
    }
}

fn common_name(certificate: &[u8]) -> Option<ClientName> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let name = certificate.subject().iter_common_name().last()?;
    Some(ClientName(name.as_str().ok()?.into()))
}
