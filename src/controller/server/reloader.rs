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
        this.note_file();
        let config = this.take(config.unwrap_or_default());
        Ok((this, config))
    }

    /// Hands each good config to the role. It never returns.
    pub async fn run(mut self, server: RunningServer) {
        while let Some(file) = &mut self.file {
            let config = file.next().await;
            let is_valid = config.is_some();
            if let Some(config) = config {
                server.role.configure(self.take(config));
            }
            self.note_file();
            server.metrics.config_valid.set(is_valid.into());
        }
        std::future::pending().await
    }

    fn note_file(&self) {
        let state = self
            .file
            .as_ref()
            .map_or_else(|| (digest(""), None), ConfigFile::state);
        self.report
            .send_modify(|report| (report.digest, report.error) = state);
    }

    /// Notes a config that is about to be in force, and adds its text.
    fn take(&self, config: Config) -> ParsedConfig {
        self.report.send_modify(|report| {
            report.mode = config.mode.to_string();
            report.approver = config.approver.to_string();
        });
        self.wants_lease
            .send_replace(!self.lease_is_shared || config.approver == ApproverMode::Active);
        let text = self.file.as_ref().map_or("", ConfigFile::text).into();
        ParsedConfig { config, text }
    }
}
