//! kubectl's connection flags.

use std::{error::Error, fs, path::PathBuf, time::Duration};

use kube::{
    Config,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};
use serde_json::json;

use crate::{
    commands::error::CommandError,
    k8s::{
        client::{self, Connection, Credentials},
        flags::namespace,
        server_flags::GoSwitch,
    },
    policy::config::parse_duration,
    text,
};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Connection, as in kubectl")]
pub struct KubectlFlags {
    /// Kubeconfig to use [default: $KUBECONFIG, the pod's own account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Context of the kubeconfig to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Where nodevet is installed [default: it is looked for in every namespace]
    #[arg(short, long, value_name = "NAMESPACE", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Which installation, if there are several: its Helm release or its Deployment
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub release: Option<String>,
    #[command(flatten)]
    overrides: KubeconfigOverrides,
    #[arg(long, hide = true)]
    cache_dir: Option<PathBuf>,
}

/// The flags by which kubectl overrides a kubeconfig.
#[derive(Clone, Default, PartialEq, clap::Args)]
struct KubeconfigOverrides {
    /// Cluster of the kubeconfig to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// User of the kubeconfig to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// Bearer token
    #[arg(long, hide_short_help = true)]
    token: Option<String>,
    /// User to impersonate
    #[arg(long = "as", value_name = "USER", hide_short_help = true)]
    impersonate: Option<String>,
    /// Group to impersonate; repeatable
    #[arg(
        long,
        value_name = "GROUP",
        hide_short_help = true,
        requires = "impersonate"
    )]
    as_group: Vec<String>,
    /// UID to impersonate
    #[arg(
        long,
        value_name = "UID",
        hide_short_help = true,
        requires = "impersonate"
    )]
    as_uid: Option<String>,
    /// The API server's certificate authority
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// Client certificate
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, go_switch(), hide_short_help = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the API server's certificate
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// How long the API server may be silent, if less than 15s
    #[arg(long, value_name = "DURATION", value_parser = timeout, hide_short_help = true)]
    request_timeout: Option<Duration>,
}

impl KubectlFlags {
    /// The cluster that the flags name. It makes no call yet.
    pub async fn connect(&self) -> Result<Connection, CommandError> {
        let credentials = Credentials {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        };
        if self.overrides == KubeconfigOverrides::default() {
            return Ok(Connection::open(credentials).await?);
        }
        let mut config = match credentials.kubeconfig() {
            Ok(Some(kubeconfig)) => self.choose_context(kubeconfig).await?,
            // As for kubectl, a server and a token are enough.
            _ if self.overrides.server.is_some() && self.kubeconfig.is_none() => {
                self.choose_context(Kubeconfig::default()).await?
            }
            Ok(None) => Config::incluster().map_err(failed)?,
            Err(error) => return Err(failed(error)),
        };
        self.overrides.clone().apply(&mut config)?;
        Ok(Connection::fixed(config)?)
    }

    async fn choose_context(&self, mut kubeconfig: Kubeconfig) -> Result<Config, CommandError> {
        let flags = &self.overrides;
        let current = kubeconfig.current_context.as_deref();
        if current.is_none_or(str::is_empty) {
            let bare = json!({
                "clusters": [{"name": "(flags)", "cluster": {"server": flags.server}}],
                "contexts": [{"name": "(flags)", "context": {"cluster": "(flags)"}}],
            });
            let bare = serde_json::from_value(bare).map_err(failed)?;
            kubeconfig = kubeconfig.merge(bare).map_err(failed)?;
            kubeconfig.current_context = Some("(flags)".into());
        }
        // kube would go on as nobody.
        if let Some(user) = &flags.user
            && !kubeconfig.auth_infos.iter().any(|it| it.name == *user)
        {
            let problem = format!("the kubeconfig has no user \"{}\"", text::excerpt(user));
            return Err(CommandError::ConnectionFlags(problem));
        }
        if let Some(server) = &flags.server {
            let scheme = if server.contains("://") {
                ""
            } else {
                "https://"
            };
            let clusters = kubeconfig.clusters.iter_mut();
            for cluster in clusters.filter_map(|named| named.cluster.as_mut()) {
                cluster.server = Some(format!("{scheme}{server}"));
            }
        }
        let options = KubeConfigOptions {
            context: self.context.clone(),
            cluster: flags.cluster.clone(),
            user: flags.user.clone(),
        };
        client::client_config(kubeconfig, &options)
            .await
            .map_err(failed)
    }
}

impl KubeconfigOverrides {
    fn apply(self, config: &mut Config) -> Result<(), CommandError> {
        if let Some(path) = self.certificate_authority {
            let unusable = |error: &dyn Error| {
                CommandError::ConnectionFlags(text::printable(&format!("{path}: {error}")))
            };
            let bytes = fs::read(&path).map_err(|error| unusable(&error))?;
            let blocks = pem::parse_many(bytes).map_err(|error| unusable(&error))?;
            config.root_cert = Some(blocks.into_iter().map(pem::Pem::into_contents).collect());
            config.root_cert_file = None;
            config.accept_invalid_certs = false;
        }
        if let Some(skip) = self.insecure_skip_tls_verify {
            config.accept_invalid_certs = skip;
        }
        if self.tls_server_name.is_some() {
            config.tls_server_name = self.tls_server_name;
        }
        if self.request_timeout.is_some_and(|limit| !limit.is_zero()) {
            config.read_timeout = self.request_timeout;
        }
        // Whoever names credentials does not mean the kubeconfig's.
        if self.token.is_some() || self.client_certificate.is_some() {
            config.auth_info = AuthInfo {
                token: self.token.map(Into::into),
                client_certificate: self.client_certificate,
                client_key: self.client_key,
                ..AuthInfo::default()
            };
        }
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate;
            config.auth_info.impersonate_groups = Some(self.as_group);
            config.auth_info.impersonate_uid = self.as_uid;
        }
        Ok(())
    }
}

/// kubectl takes a bare number for seconds.
fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().map(Duration::from_secs);
    seconds.or_else(|_| parse_duration(text))
}

fn failed(error: impl Error) -> CommandError {
    CommandError::ConnectionFlags(text::causes(&error))
}
