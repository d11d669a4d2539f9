//! Finds and reads a kubeconfig as kubectl does.

use std::{env, error::Error, path::PathBuf};

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::{ConnectionError, proxy};
use crate::{reload::Files, text};

/// Where to find a cluster. With no file: `$KUBECONFIG`, then the pod's own account, then `~/.kube/config`.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The file that a flag names.
    pub kubeconfig: Option<PathBuf>,
    /// A context other than the current one.
    pub context: Option<String>,
}

impl Credentials {
    /// The files, merged. `None` means the pod's own account.
    pub fn kubeconfig(&self) -> Result<Option<Kubeconfig>, ConnectionError> {
        let mut paths = self.paths();
        if paths.is_empty() {
            return Ok(None);
        }
        // Like kubectl, pass over missing files in a list.
        if paths.iter().any(|path| path.exists()) {
            paths.retain(|path| path.exists());
        }
        let merged = paths
            .iter()
            .try_fold(Kubeconfig::default(), |merged, path| {
                merged.merge(Kubeconfig::read_from(path)?)
            });
        merged.map(Some).map_err(|error| self.failed(&error))
    }

    /// Also returns the files that it rests on.
    pub(super) async fn load(&self) -> Result<(Config, Files), ConnectionError> {
        let mut paths = self.paths();
        let Some(kubeconfig) = self.kubeconfig()? else {
            // kube itself follows this token and CA.
            let config = Config::incluster().map_err(|error| self.failed(&error))?;
            return Ok((config, Files::new(paths)));
        };
        paths.extend(files_named_in(&kubeconfig).map(PathBuf::from));
        let files = Files::new(paths);
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..Default::default()
        };
        let config = client_config(kubeconfig, &options).await;
        Ok((config.map_err(|error| self.failed(&error))?, files))
    }

    /// No path means the pod's own account.
    fn paths(&self) -> Vec<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(path) = &self.kubeconfig {
            vec![path.clone()]
        } else if let Some(list) = variable("KUBECONFIG") {
            env::split_paths(&list).filter(|path| path != "").collect()
        } else if variable("KUBERNETES_SERVICE_HOST").is_some() && self.context.is_none() {
            Vec::new()
        } else {
            vec![env::home_dir().unwrap_or_default().join(".kube/config")]
        }
    }

    /// Names these credentials as the origin of `error`.
    pub(super) fn blame(&self, error: ConnectionError) -> ConnectionError {
        let files = text::list(self.paths().iter().map(|path| path.display()));
        let origin = if self.paths().is_empty() {
            "the pod's service account".into()
        } else {
            format!("the kubeconfig {}", text::printable(&files))
        };
        ConnectionError { origin, ..error }
    }

    fn failed(&self, error: &dyn Error) -> ConnectionError {
        self.blame(ConnectionError::new(error))
    }
}

/// One context of a kubeconfig, with the proxy and the token that kubectl would use for it.
pub async fn client_config(
    kubeconfig: Kubeconfig,
    options: &KubeConfigOptions,
) -> Result<Config, KubeconfigError> {
    let own_proxies: Vec<http::Uri> = kubeconfig
        .clusters
        .iter()
        .filter_map(|named| named.cluster.as_ref()?.proxy_url.as_ref()?.parse().ok())
        .collect();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, options).await?;
    config
        .proxy_url
        .take_if(|proxy| !own_proxies.contains(proxy) && proxy::is_bypassed(&config.cluster_url));
    // kube would send the file's last newline too. The file is followed all the same, with the kubeconfig.
    let user = &mut config.auth_info;
    if let Some(Ok(token)) = user.token_file.as_ref().map(std::fs::read_to_string) {
        user.token = Some(token.trim().into());
        user.token_file = None;
    }
    Ok(config)
}

/// The local files that any of its entries names.
pub fn files_named_in(kubeconfig: &Kubeconfig) -> impl Iterator<Item = &String> {
    let clusters = kubeconfig.clusters.iter().flat_map(|named| &named.cluster);
    let users = kubeconfig
        .auth_infos
        .iter()
        .flat_map(|named| &named.auth_info);
    users
        .flat_map(|user| [&user.token_file, &user.client_certificate, &user.client_key])
        .chain(clusters.map(|cluster| &cluster.certificate_authority))
        .flatten()
}
