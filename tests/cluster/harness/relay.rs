//! A TCP relay in front of the real API server. Unlike the fault proxy, it leaves TLS and HTTP/2 as they are.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use super::{
    cluster::{Cluster, NODEVET},
    port::Port,
    process::{Task, background},
};

/// Passes every byte on until told otherwise.
pub struct Relay {
    is_silent: watch::Sender<bool>,
    accepted: Arc<Mutex<Vec<Instant>>>,
    port: Port,
    _server: Task,
}

impl Relay {
    /// Starts a relay to `upstream`.
    pub async fn start(upstream: SocketAddr) -> Result<Self> {
        Self::listen(upstream, false).await
    }

    /// Starts an HTTP proxy that answers every CONNECT with a tunnel to `upstream`, whatever host it names.
    pub async fn start_as_proxy(upstream: SocketAddr) -> Result<Self> {
        Self::listen(upstream, true).await
    }

    async fn listen(upstream: SocketAddr, is_proxy: bool) -> Result<Self> {
        let port = Port::reserve()?;
        let is_silent = watch::Sender::new(false);
        let accepted = Arc::<Mutex<Vec<_>>>::default();
        let listener = TcpListener::bind(port.address()).await?;
        let silence = is_silent.subscribe();
        let log = accepted.clone();
        let server = background(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                log.lock().push(Instant::now());
                connections.spawn(relay(stream, upstream, is_proxy, silence.clone()));
            }
        });
        Ok(Self {
            is_silent,
            accepted,
            port,
            _server: server,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("https://{}", self.port)
    }

    /// A kubeconfig with which the user [`NODEVET`] goes through this relay.
    pub fn kubeconfig(&self, cluster: &Cluster) -> Result<PathBuf> {
        cluster.kubeconfig_through(&self.url(), &cluster.token_of(NODEVET))
    }

    /// Swallows all that is sent on every connection, open or new, for good and with no reset.
    pub fn silence(&self) {
        self.is_silent.send_replace(true);
    }

    /// New connections work again. Those that were silenced stay so.
    pub fn heal(&self) {
        self.is_silent.send_replace(false);
    }

    /// When each connection so far was accepted.
    pub fn accepted(&self) -> Vec<Instant> {
        self.accepted.lock().clone()
    }
}

async fn relay(
    client: TcpStream,
    upstream: SocketAddr,
    is_proxy: bool,
    mut silence: watch::Receiver<bool>,
) -> Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let pass = async {
        if is_proxy {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        let mut server = TcpStream::connect(upstream).await?;
        server.set_nodelay(true)?;
        anyhow::Ok(
            copy_bidirectional(&mut client, &mut server)
                .await
                .map(drop)?,
        )
    };
    tokio::select! {
        biased;
        () = async { drop(silence.wait_for(|is_silent| *is_silent).await) } => {}
        ended = pass => return ended,
    }
    Ok(tokio::io::copy(&mut client, &mut tokio::io::sink())
        .await
        .map(drop)?)
}
