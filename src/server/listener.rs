//! Serves HTTP/1.1, with or without TLS, so that no client can hold on to what others need.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderValue, Request, header::CONNECTION},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use super::seats::{Seat, Seats};
use crate::telemetry::Metrics;

/// For the handshake, and again for the first request's head.
const GREETING: Duration = Duration::from_secs(5);
/// Longer than the 90 s after which the API server closes an idle connection, so that the two never race.
const IDLE: Duration = Duration::from_secs(120);
const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 16 << 20;
/// One TLS record, and also the limit of a request's head. Every connection may hold this much.
const READ_BUFFER: usize = 16 << 10;

/// `HOST:PORT`, or `:PORT` for every address.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    match address.strip_prefix(':').map(str::parse::<u16>) {
        // A host may have no IPv6 at all.
        Some(Ok(port)) => {
            TcpListener::bind(&[(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()][..]).await
        }
        _ => TcpListener::bind(address).await,
    }
}

/// What is served on one port.
#[derive(Clone)]
pub struct Site {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub metrics: Arc<Metrics>,
    /// From then on, each answer asks the client to connect anew, and so to find another replica.
    pub leaving: CancellationToken,
    /// From then on, no connection is accepted.
    pub closing: CancellationToken,
}

impl Site {
    /// Returns once it is closed and the last request has its answer.
    pub async fn serve(self, listener: TcpListener) {
        let (seats, connections) = (Arc::new(Seats::default()), TaskTracker::new());
        while let Some(accepted) = self.closing.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) = accepted else {
                // Most likely the process is out of file descriptors.
                seats.evict();
                sleep(Duration::from_millis(2)).await;
                continue;
            };
            let (site, seat) = (self.clone(), seats.take());
            connections.spawn(async move {
                if seat.evicted.run_until_cancelled(site.greet(stream, &seat)).await.is_none() {
                    site.metrics.refused("evicted");
                }
            });
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn greet(&self, stream: TcpStream, seat: &Seat) {
        drop(stream.set_nodelay(true));
        let Some(tls) = &self.tls else { return self.converse(stream, seat).await };
        match timeout(GREETING, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.converse(stream, seat).await,
            _ => self.metrics.refused("handshake"),
        }
    }

    async fn converse(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin, seat: &Seat) {
        let service = service_fn(|request: Request<Incoming>| async {
            seat.note_request();
            let mut response = self.router.clone().oneshot(request).await?;
            if self.leaving.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(READ_BUFFER);
            let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
            let mute = async {
                sleep(GREETING).await;
                if seat.has_asked() {
                    std::future::pending().await
                }
            };
            tokio::select! {
                _ = connection.as_mut() => {}
                () = mute => return self.metrics.refused("silent"),
                () = self.closing.cancelled() => {
                    // A client that has only just connected is about to ask, and its answer will close the connection.
                    if seat.has_asked() {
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
