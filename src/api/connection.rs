//! A client whose credentials follow the files that they came from.

use std::{env, path::PathBuf, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{reload::Files, text};

/// Where to find a cluster. With no file: `$KUBECONFIG`, then the pod's own account, then `~/.kube/config`.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The file that a flag names.
    pub kubeconfig: Option<PathBuf>,
    /// A context other than the current one.
    pub context: Option<String>,
}

/// Credentials that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {origin}: {cause}")]
pub struct ConnectionError {
    origin: String,
    cause: String,
}

/// A way to one API server.
#[derive(Clone)]
pub struct Connection {
    client: watch::Receiver<Client>,
    host: Option<String>,
}

impl Connection {
    /// Reads the credentials, and from then on reads them again whenever they change. It makes no call yet.
    pub async fn open(credentials: Credentials) -> Result<Self, ConnectionError> {
        let (client, config, mut files) = credentials.load().await?;
        let (sender, client) = watch::channel(client);
        tokio::spawn(async move {
            loop {
                files.changed().await;
                match credentials.load().await {
                    Ok((client, config, now)) => {
                        info!("using changed credentials for {}", config.cluster_url);
                        sender.send_replace(client);
                        files = now;
                    }
                    Err(error) => warn!("keeping the last good credentials: {error}"),
                }
            }
        });
        Ok(Self { client, host: config.cluster_url.host().map(String::from) })
    }

    /// The client with the newest credentials. Take it afresh for each call.
    pub fn client(&self) -> Client {
        self.client.borrow().clone()
    }

    /// The name or IP under which the server is dialled.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// Waits for credentials newer than those of the last call.
    pub(super) async fn replaced(&mut self) {
        if self.client.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Credentials {
    async fn load(&self) -> Result<(Client, Config, Files), ConnectionError> {
        let paths = self.paths();
        let origin = match paths.as_slice() {
            [] => "the pod's service account".to_owned(),
            paths => {
                format!("the kubeconfig {}", text::printable(&text::list(paths.iter().map(|path| path.display()))))
            }
        };
        let failed =
            |error: &dyn std::error::Error| ConnectionError { origin: origin.clone(), cause: text::causes(error) };
        let (mut config, files) = if paths.is_empty() {
            // kube itself follows this token and CA.
            (Config::incluster().map_err(|error| failed(&error))?, Files::new(paths))
        } else {
            self.read_kubeconfig(paths).await.map_err(|error| failed(&error))?
        };
        // Callers back off themselves, and must learn at once that the server is in trouble.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let client = Client::try_from(config.clone()).map_err(|error| failed(&error))?;
        Ok((client, config, files))
    }

    /// No path means the pod's own account.
    fn paths(&self) -> Vec<PathBuf> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        match (&self.kubeconfig, variable("KUBECONFIG")) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
            (None, None) if variable("KUBERNETES_SERVICE_HOST").is_some() && self.context.is_none() => Vec::new(),
            (None, None) => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }

    async fn read_kubeconfig(&self, mut paths: Vec<PathBuf>) -> Result<(Config, Files), kube::config::KubeconfigError> {
        // Like kubectl, pass over missing files in a list.
        let any_exists = paths.iter().any(|path| path.exists());
        let mut merged = Kubeconfig::default();
        for path in paths.iter().filter(|path| path.exists() || !any_exists) {
            merged = merged.merge(Kubeconfig::read_from(path)?)?;
        }
        let authorities =
            merged.clusters.iter().filter_map(|named| named.cluster.as_ref()?.certificate_authority.clone());
        let users = merged.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
        let secrets = users.flat_map(|user| [&user.token_file, &user.client_certificate, &user.client_key]);
        paths.extend(authorities.chain(secrets.flatten().cloned()).map(PathBuf::from));
        let files = Files::new(paths);
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok((Config::from_custom_kubeconfig(merged, &options).await?, files))
    }
}
