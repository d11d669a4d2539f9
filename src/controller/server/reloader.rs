//! Puts each good edit of the config file in force.

use tokio::sync::watch;

use super::{ServerOptions, role::RunningServer};
use crate::{
    config_file::{ConfigError, ConfigFile, ParsedConfig, digest},
    k8s::replica_status::ConfigReport,
    policy::{Config, config::ApproverMode},
};

pub struct ConfigReloader {
    pub wants_lease: watch::Sender<bool>,
    pub report: watch::Sender<ConfigReport>,
    file: Option<ConfigFile>,
    lease_is_shared: bool,
}

impl ConfigReloader {
    pub fn open(options: &ServerOptions) -> Result<(Self, ParsedConfig), ConfigError> {
        let (file, config) = options
            .config
            .as_deref()
            .map(ConfigFile::open)
            .transpose()?
            .unzip();

        let this = Self {
            wants_lease: watch::Sender::default(),
            report: watch::Sender::default(),
            file,
            lease_is_shared: options.lease_is_shared,
        };
        let config = config.unwrap_or_default();
        this.note(Some(&config));
        let config = this.with_text(config);
        Ok((this, config))
    }

    fn with_text(&self, config: Config) -> ParsedConfig {
        ParsedConfig {
            config,
            text: self.file.as_ref().map_or("", ConfigFile::text).into(),
        }
    }

    /// Hands each good config to the role. It never returns.
    pub async fn run(mut self, server: RunningServer) {
        while let Some(file) = &mut self.file {
            let config = file.next().await;
            self.note(config.as_ref());
            let is_valid = config.is_some();
            if let Some(config) = config {
                server.role.configure(self.with_text(config));
            }
            server.metrics.config_valid.set(is_valid.into());
        }
        std::future::pending().await
    }

    fn note(&self, config: Option<&Config>) {
        self.report.send_modify(|report| {
            (report.digest, report.error) = self
                .file
                .as_ref()
                .map_or_else(|| (digest(""), None), ConfigFile::state);
            if let Some(config) = config {
                report.mode = config.mode.to_string();
                report.approver = config.approver.to_string();
            }
        });
        if let Some(config) = config {
            let wants = !self.lease_is_shared || config.approver == ApproverMode::Active;
            self.wants_lease
                .send_if_modified(|wanted| std::mem::replace(wanted, wants) != wants);
        }
    }
}
