//! Runs the nodevet binary against a cluster.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{
    actor::Actor,
    cluster::{Cluster, NODEVET},
    credentials::Credential,
    metrics::Metrics,
    pki::{Authority, random_hex},
    port::Port,
    process::Process,
    resolver::Resolver,
    volume::project,
    wait::eventually,
    webhook::Webhook,
};

/// `$NODEVET_BIN` if set, else the binary that cargo built for this test or benchmark.
pub fn binary() -> Result<PathBuf> {
    let path =
        env::var_os("NODEVET_BIN").or(option_env!("CARGO_BIN_EXE_nodevet").map(OsString::from));
    Ok(std::path::absolute(
        path.context("set NODEVET_BIN to the nodevet binary")?,
    )?)
}

/// The binary with an empty environment, so that it cannot find the caller's own cluster.
pub fn command(home: &Path) -> Result<Command> {
    let mut command = Command::new(binary()?);
    command
        .env_clear()
        .env("HOME", home)
        .env("HOSTNAME", "nodevet");
    Ok(command)
}

/// Options for a [`Nodevet`].
pub struct Builder<'a> {
    cluster: &'a Cluster,
    config: String,
    kubeconfig: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
    webhook: bool,
    default_args: bool,
    resolver: Option<&'a Resolver>,
}

/// A running nodevet server.
pub struct Nodevet {
    /// For its log, and for signals.
    pub process: Process,
    /// A client for `/metrics`, `/healthz` and `/readyz`.
    pub probes: Actor,
    /// A client that calls `/validate` and `/mutate` directly.
    pub https: Actor,
    /// Signs the webhook's certificate, which is `tls.crt` and `tls.key` in `folder`.
    pub authority: Authority,
    pub webhook_port: Port,
    pub metrics_port: Port,
    pub folder: PathBuf,
}

impl<'a> Builder<'a> {
    /// Gives it this resolver in place of the system's own.
    pub fn resolver(self, resolver: &'a Resolver) -> Self {
        Self {
            resolver: Some(resolver),
            ..self
        }
    }

    /// The text of the config file.
    pub fn config(self, yaml: &str) -> Self {
        Self {
            config: yaml.into(),
            ..self
        }
    }

    /// Sets `$KUBECONFIG`. By default nodevet is the all-powerful user [`NODEVET`].
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self {
            kubeconfig: Some(path.into()),
            ..self
        }
    }

    /// Adds arguments. One written `--flag=value` replaces the harness's default for that flag.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Passes no certificate files.
    pub fn without_certificate(self) -> Self {
        Self {
            webhook: false,
            ..self
        }
    }

    /// Passes only what [`Builder::args`] gives. The metrics address is then set through the environment.
    pub fn only_given_args(self) -> Self {
        Self {
            default_args: false,
            ..self
        }
    }

    /// Starts it and waits until it is ready.
    pub async fn start(self) -> Result<Nodevet> {
        let mut nodevet = self.spawn()?;
        nodevet.ready().await?;
        Ok(nodevet)
    }

    /// Starts it without waiting.
    pub fn spawn(self) -> Result<Nodevet> {
        let folder = self
            .cluster
            .folder()
            .join(format!("nodevet-{}", random_hex(6)?));
        fs::create_dir(&folder)?;
        mount_config(&folder, &self.config)?;
        let authority = Authority::new("test-webhook")?;
        let (certificate, key) = authority.serving(&["127.0.0.1"])?.write(&folder, "tls")?;
        let webhook_port = Port::reserve()?;
        let metrics_port = Port::reserve()?;

        let mut defaults = vec![
            (
                "--config=",
                folder.join("config.yaml").display().to_string(),
            ),
            ("--metrics-bind-address=", metrics_port.to_string()),
            ("--webhook-bind-address=", webhook_port.to_string()),
            ("--leader-elect=", "false".into()),
            ("--disable-status-controller=", "true".into()),
            ("--shutdown-delay=", "0s".into()),
        ];
        if self.webhook {
            defaults.push(("--tls-cert-file=", certificate.display().to_string()));
            defaults.push(("--tls-private-key-file=", key.display().to_string()));
        }
        defaults.retain(|(flag, _)| {
            !self
                .args
                .iter()
                .any(|arg| arg.to_string_lossy().starts_with(flag))
        });

        let mut command = command(&folder)?;
        if let Some(resolver) = self.resolver {
            command = resolver.around(&command);
        }
        if self.default_args {
            command.args(
                defaults
                    .iter()
                    .map(|(flag, value)| format!("{flag}{value}")),
            );
        } else {
            command
                .env("METRICS_BIND_ADDRESS", "127.0.0.1")
                .env("METRICS_PORT", metrics_port.number().to_string());
        }
        let kubeconfig = match self.kubeconfig {
            Some(path) => path,
            None => self
                .cluster
                .kubeconfig_for(&self.cluster.token_of(NODEVET))?,
        };
        command
            .args(self.args)
            .env("KUBECONFIG", kubeconfig)
            .envs(self.env);
        Ok(Nodevet {
            process: Process::spawn(command, &folder.join("nodevet.log"))?,
            probes: Actor::new(
                &format!("http://{metrics_port}"),
                &authority.pem(),
                &Credential::None,
            )?,
            https: Actor::new(
                &format!("https://{webhook_port}"),
                &authority.pem(),
                &Credential::None,
            )?,
            authority,
            webhook_port,
            metrics_port,
            folder,
        })
    }
}

impl Nodevet {
    /// By default: an empty config, a certificate in files, no leader election and no status controller.
    pub fn builder(cluster: &Cluster) -> Builder<'_> {
        let args = Vec::new();
        let env = Vec::new();
        Builder {
            cluster,
            config: String::new(),
            kubeconfig: None,
            args,
            env,
            webhook: true,
            default_args: true,
            resolver: None,
        }
    }

    /// Its webhook, ready to [`register`](Webhook::register).
    pub fn webhook(&self) -> Webhook {
        Webhook::new(
            &format!("https://{}", self.webhook_port),
            &self.authority.pem(),
        )
    }

    /// Waits for `/readyz`.
    pub async fn ready(&mut self) -> Result<()> {
        self.process
            .wait_ready(async || self.probes.get("/readyz").await.map(drop))
            .await
    }

    /// Kills it if it still runs, starts it on the same ports with an empty log, and waits until it is ready.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.respawn()?;
        self.ready().await
    }

    /// The path given as `--config`.
    pub fn config_file(&self) -> PathBuf {
        self.folder.join("config.yaml")
    }

    /// Changes the config file. It does not wait for the reload.
    pub fn set_config(&self, yaml: &str) -> Result<()> {
        mount_config(&self.folder, yaml)
    }

    /// Its log since it last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Scrapes `/metrics`.
    pub async fn metrics(&self) -> Result<Metrics> {
        Metrics::scrape(&self.probes).await
    }

    /// The sum of the series called `name` that carry all of `labels`.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        Ok(self.metrics().await?.sum(name, labels))
    }

    /// Waits until that sum is `expected`.
    pub async fn metric_becomes(
        &self,
        name: &str,
        labels: &[(&str, &str)],
        expected: f64,
    ) -> Result<()> {
        eventually(&format!("{name}{labels:?} to be {expected}"), async || {
            let value = self.metric(name, labels).await?;
            ensure!(value == expected, "it is {value}");
            Ok(())
        })
        .await
    }
}

fn mount_config(folder: &Path, yaml: &str) -> Result<()> {
    project(folder, [("config.yaml", yaml.as_bytes())])
}
