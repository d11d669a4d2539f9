//! kubectl's connection flags.

use std::{path::PathBuf, time::Duration};

use clap::{ArgAction, builder::BoolishValueParser};
use kube::{
    Config,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};
use serde_json::json;

use crate::{
    api::{Connection, Credentials},
    cli::{error::Error, scope::namespace},
    policy::config::parse_duration,
    text,
};

/// The flags that make sense only for a cluster.
pub const CLUSTER_ONLY: [&str; 6] = ["kubeconfig", "context", "cluster", "user", "server", "token"];

#[derive(Debug, thiserror::Error)]
#[error("cannot connect as the flags say: {0}")]
pub struct KubectlError(String);

#[derive(Clone, clap::Args)]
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
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[arg(long, hide = true)]
    cache_dir: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq, clap::Args)]
struct Overrides {
    /// Cluster of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// User of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, value_name = "URL")]
    server: Option<String>,
    /// Bearer token
    #[arg(long)]
    token: Option<String>,
    /// User to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,
    /// Group to impersonate; repeatable
    #[arg(long, value_name = "GROUP", requires = "impersonate")]
    as_group: Vec<String>,
    /// UID to impersonate
    #[arg(long, value_name = "UID", requires = "impersonate")]
    as_uid: Option<String>,
    /// The API server's certificate authority
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// Client certificate
    #[arg(long, value_name = "FILE")]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE")]
    client_key: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, value_name = "BOOL", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the API server's certificate
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// How long the API server may be silent, if less than 15s
    #[arg(long, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<Duration>,
}

/// It would show the token.
impl std::fmt::Debug for KubectlFlags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KubectlFlags").finish_non_exhaustive()
    }
}

impl KubectlFlags {
    /// The cluster that the flags name. It makes no call yet.
    pub async fn connect(&self) -> Result<Connection, Error> {
        let credentials = Credentials { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        if self.overrides == Overrides::default() {
            return Ok(Connection::open(credentials).await?);
        }
        let config = match credentials.kubeconfig() {
            Ok(Some(kubeconfig)) => self.choose(kubeconfig).await,
            // As for kubectl, a server and a token are enough.
            _ if self.overrides.server.is_some() && self.kubeconfig.is_none() => {
                self.choose(Kubeconfig::default()).await
            }
            Ok(None) => Config::incluster().map_err(|error| failed(&error)),
            Err(error) => Err(failed(&error)),
        };
        Ok(Connection::fixed(self.overrides.apply(config?)?)?)
    }

    async fn choose(&self, mut kubeconfig: Kubeconfig) -> Result<Config, KubectlError> {
        let Overrides { cluster, user, server, .. } = self.overrides.clone();
        if kubeconfig.current_context.as_deref().is_none_or(str::is_empty) {
            let bare = json!({
                "clusters": [{"name": "(flags)", "cluster": {"server": server}}],
                "contexts": [{"name": "(flags)", "context": {"cluster": "(flags)"}}],
            });
            let bare = serde_json::from_value(bare).map_err(|error| failed(&error))?;
            kubeconfig = kubeconfig.merge(bare).map_err(|error| failed(&error))?;
            kubeconfig.current_context = Some("(flags)".into());
        }
        // kube would go on as nobody.
        if let Some(user) = user.as_ref().filter(|user| kubeconfig.auth_infos.iter().all(|named| named.name != **user))
        {
            return Err(KubectlError(format!("the kubeconfig has no user \"{}\"", text::excerpt(user))));
        }
        for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            cluster.server = server.as_deref().map(with_scheme).or(cluster.server.take());
        }
        let options = KubeConfigOptions { context: self.context.clone(), cluster, user };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| failed(&error))
    }
}

impl Overrides {
    fn apply(&self, mut config: Config) -> Result<Config, KubectlError> {
        let this = self.clone();
        if let Some(path) = this.certificate_authority {
            let named = |error: &dyn std::error::Error| KubectlError(format!("{}: {error}", text::printable(&path)));
            let blocks = pem::parse_many(std::fs::read(&path).map_err(|it| named(&it))?).map_err(|it| named(&it))?;
            config.root_cert = Some(blocks.into_iter().map(pem::Pem::into_contents).collect());
            (config.root_cert_file, config.accept_invalid_certs) = (None, false);
        }
        config.accept_invalid_certs = this.insecure_skip_tls_verify.unwrap_or(config.accept_invalid_certs);
        config.tls_server_name = this.tls_server_name.or(config.tls_server_name);
        config.read_timeout = this.request_timeout.filter(|limit| !limit.is_zero()).or(config.read_timeout);
        // Whoever names credentials does not mean the kubeconfig's.
        if this.token.is_some() || this.client_certificate.is_some() {
            let (token, client_certificate, client_key) =
                (this.token.map(Into::into), this.client_certificate, this.client_key);
            config.auth_info = AuthInfo { token, client_certificate, client_key, ..AuthInfo::default() };
        }
        if this.impersonate.is_some() {
            let user = &mut config.auth_info;
            (user.impersonate, user.impersonate_groups, user.impersonate_uid) =
                (this.impersonate, Some(this.as_group), this.as_uid);
        }
        Ok(config)
    }
}

fn with_scheme(server: &str) -> String {
    if server.contains("://") { server.into() } else { format!("https://{server}") }
}

/// kubectl takes a bare number for seconds.
fn timeout(text: &str) -> Result<Duration, &'static str> {
    text.parse().map(Duration::from_secs).or_else(|_| parse_duration(text))
}

fn failed(error: &dyn std::error::Error) -> KubectlError {
    KubectlError(text::causes(error))
}
