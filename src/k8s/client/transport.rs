//! The HTTP client under kube's. kube's own speaks only HTTP/1.1, with no way to notice that a connection is dead.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, BodyStream, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Incoming};
use hyper_util::{
    client::legacy::{self, connect::capture_connection},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use secrecy::ExposeSecret;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};
use tower::{BoxError, ServiceBuilder};

use super::{
    ClientOptions, ConnectionError,
    dial::{Connector, connector},
    peer::Peer,
};
use crate::{
    limits::{MemoryAccount, Reservation},
    text,
};

/// With [`PING_TIMEOUT`], a silent connection is given up within 15 s.
const PING_AFTER: Duration = Duration::from_secs(9);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// Marks a request whose answer is read a piece at a time.
#[derive(Clone)]
pub struct Streamed;

struct Transport {
    http: legacy::Client<Connector, Body>,
    /// Held until a request has its connection, so that many at once open only one. It keeps the last failure.
    gate: Mutex<Option<(Instant, String)>>,
    peer: Arc<Peer>,
    max_answer: usize,
    memory: Option<Arc<MemoryAccount>>,
    /// For the head of an answer. Only `--request-timeout` sets it.
    timeout: Option<Duration>,
}

/// It never retries: callers back off themselves, and must learn at once that the server is in trouble.
pub fn client(
    config: &Config,
    options: &ClientOptions,
    peer: &Arc<Peer>,
) -> Result<Client, ConnectionError> {
    build(config.clone(), options, peer.clone()).map_err(|error| ConnectionError::new(&*error))
}

fn build(mut config: Config, options: &ClientOptions, peer: Arc<Peer>) -> Result<Client, BoxError> {
    if let Some(token) = &mut config.auth_info.token {
        *token = token.expose_secret().trim().into();
        // kube would panic.
        HeaderValue::from_str(token.expose_secret())
            .map_err(|_| "the token holds a control character")?;
    }
    let http = legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        // A connection that carries only watches counts as idle.
        .pool_idle_timeout(None)
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(options.stream_window)
        .http2_initial_connection_window_size(2 * options.stream_window)
        .build(connector(&config, options, peer.clone())?);
    let transport = Arc::new(Transport {
        http,
        gate: Mutex::default(),
        peer,
        max_answer: options.max_answer,
        memory: options.memory.clone(),
        timeout: config.read_timeout,
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| transport.clone().send(request));
    Ok(Client::new(service, config.default_namespace))
}

impl Transport {
    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<UnsyncBoxBody<Bytes, BoxError>>, BoxError> {
        let is_streamed = request.extensions().get::<Streamed>().is_some();
        let response = match self.timeout {
            Some(limit) => timeout(limit, self.exchange(request))
                .await
                .map_err(|_| "it did not answer in time")?,
            None => self.exchange(request).await,
        }?;
        self.peer.note_answer(&response);
        if is_streamed && response.status().is_success() {
            return Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()));
        }
        // The caller keeps all of this answer, so it counts for as long as it is arriving.
        let mut memory = Reservation::new(self.memory.clone());
        Ok(response.map(|body| {
            let frames = BodyStream::new(Limited::new(body, self.max_answer)).map(move |frame| {
                let frame = frame?;
                memory.resize(memory.bytes() + frame.data_ref().map_or(0, Bytes::len))?;
                Ok(frame)
            });
            StreamBody::new(frames).boxed_unsync()
        }))
    }

    async fn exchange(&self, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let asked = Instant::now();
        let mut connection = capture_connection(&mut request);
        let mut failure = self.gate.lock().await;
        if let Some((_, cause)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(cause.as_str().into());
        }
        let mut response = self.http.request(request);
        tokio::select! {
            biased;
            early = &mut response => {
                *failure = early.as_ref().err().map(|error| (Instant::now(), text::causes(error)));
                return Ok(early?);
            }
            () = async { drop(connection.wait_for_connection_metadata().await) } => drop(failure),
        }
        Ok(response.await?)
    }
}
