//! A way to one API server, and the tasks that depend on it.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use kube::{Client, Config};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
    time::timeout,
};
use tracing::{info, warn};

use super::{
    ClientOptions, ConnectionError, Credentials, SourceState, States, peer::Peer, tasks::Tasks,
    transport,
};

/// A way to one API server.
#[derive(Clone)]
pub struct Connection(Arc<Inner>);

struct Inner {
    active: watch::Sender<ActiveClient>,
    /// New credentials for the same server are no such change.
    server_changed: Notify,
    options: ClientOptions,
    peer: Arc<Peer>,
    tasks: Arc<Tasks>,
    states: watch::Sender<States>,
}

struct ActiveClient {
    client: Client,
    config: Config,
}

impl Connection {
    /// Reads the credentials, and from then on reads them again whenever they change. It makes no call yet.
    pub async fn open(credentials: Credentials) -> Result<Self, ConnectionError> {
        let (config, mut files) = credentials.load().await?;
        let connection = Self::fixed(config).map_err(|error| credentials.blame(error))?;
        let this = connection.clone();
        connection.spawn("the reloading of credentials", async move {
            loop {
                files.changed().await;
                let reloaded = credentials.load().await.and_then(|(config, now)| {
                    let url = config.cluster_url.clone();
                    this.set_config(config)?;
                    info!("using changed credentials for {url}");
                    Ok(now)
                });
                match reloaded {
                    Ok(now) => files = now,
                    Err(error) => warn!(
                        "keeping the last good credentials: {}",
                        credentials.blame(error)
                    ),
                }
            }
        });
        Ok(connection)
    }

    /// A connection that reads no file again. It makes no call yet.
    pub fn fixed(config: Config) -> Result<Self, ConnectionError> {
        Self::with_options(config, ClientOptions::default())
    }

    pub(crate) fn with_options(
        config: Config,
        options: ClientOptions,
    ) -> Result<Self, ConnectionError> {
        let peer = Arc::default();
        let client = transport::client(&config, &options, &peer)?;
        Ok(Self(Arc::new(Inner {
            active: watch::Sender::new(ActiveClient { client, config }),
            server_changed: Notify::new(),
            options,
            peer,
            tasks: Arc::default(),
            states: watch::Sender::default(),
        })))
    }

    /// A connection with a socket of its own, which follows this one's credentials.
    pub(crate) fn separate(&self) -> Result<Self, ConnectionError> {
        let mut active = self.0.active.subscribe();
        let connection = Self::fixed(active.borrow().config.clone())?;
        let this = connection.clone();
        self.spawn("the copying of credentials", async move {
            while active.changed().await.is_ok() {
                let config = active.borrow().config.clone();
                if let Err(error) = this.set_config(config) {
                    warn!("keeping the last good credentials: {error}");
                }
            }
        });
        Ok(connection)
    }

    /// Uses `config` for all further calls. Watches start over only if it names another server.
    pub(crate) fn set_config(&self, config: Config) -> Result<(), ConnectionError> {
        let client = transport::client(&config, &self.0.options, &self.0.peer)?;
        let is_same_server = self.has_server_of(&config);
        self.0.active.send_replace(ActiveClient { client, config });
        if !is_same_server {
            self.0.server_changed.notify_waiters();
        }
        Ok(())
    }

    /// Whether `config` names the same server, and trusts it in the same way.
    pub(crate) fn has_server_of(&self, config: &Config) -> bool {
        let ours = &self.0.active.borrow().config;
        ours.cluster_url == config.cluster_url
            && ours.proxy_url == config.proxy_url
            && ours.root_cert == config.root_cert
            && ours.tls_server_name == config.tls_server_name
            && ours.accept_invalid_certs == config.accept_invalid_certs
    }

    /// The client with the newest credentials. Take it afresh for each call.
    pub fn client(&self) -> Client {
        self.0.active.borrow().client.clone()
    }

    /// Where the server is dialled.
    pub fn url(&self) -> http::Uri {
        self.0.active.borrow().config.cluster_url.clone()
    }

    /// The API server's time, on which all replicas agree even if one has a wrong clock.
    pub fn now(&self) -> Timestamp {
        let local = Timestamp::now();
        local.checked_sub(self.clock_skew()).unwrap_or(local)
    }

    /// Like [`Connection::now`], but never ahead of the API server's time, not even by the seconds that `now` tolerates.
    pub(crate) fn earliest_now(&self) -> Timestamp {
        self.0.peer.time().unwrap_or_else(Timestamp::now)
    }

    /// How far the local clock is ahead of the API server's. Zero if they agree.
    pub(crate) fn clock_skew(&self) -> SignedDuration {
        self.0.peer.clock_skew()
    }

    /// Runs a task that is meant to last until the connection is closed. If it does not, [`Connection::broken`] says so.
    pub fn spawn(
        &self,
        name: impl Into<String>,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<()> {
        let mut task = task.boxed();
        if let Some(cpu) = self.0.options.cpu.clone() {
            task = async move { cpu.run(task).await }.boxed();
        }
        self.0.tasks.spawn(name.into(), task)
    }

    /// Waits until one of its tasks has ended or panicked, and returns that task's name.
    pub async fn broken(&self) -> String {
        self.0.tasks.broken.wait().await.clone()
    }

    /// Waits for a 401.
    pub(crate) async fn unauthorized(&self) {
        self.0.peer.unauthorized.notified().await;
    }

    /// Ends all of its tasks.
    pub(crate) fn close(&self) {
        self.0.tasks.closed.cancel();
    }

    /// The state of each source that is watched through it, now and as that changes.
    pub(crate) fn states(&self) -> watch::Receiver<States> {
        self.0.states.subscribe()
    }

    /// Readers are woken only for news.
    pub(crate) fn set_state(&self, source: String, state: SourceState, is_news: bool) {
        self.0.states.send_if_modified(|states| {
            states.insert(source, state);
            is_news
        });
    }

    pub(crate) fn options(&self) -> &ClientOptions {
        &self.0.options
    }

    /// Waits for `delay`, or less if new credentials come.
    pub(super) async fn wait_to_retry(&self, delay: Duration) {
        _ = timeout(delay, self.0.active.subscribe().changed()).await;
    }

    /// Waits until the credentials lead to another server.
    pub(super) async fn server_changed(&self) {
        self.0.server_changed.notified().await;
    }
}
