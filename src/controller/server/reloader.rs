//! Puts each good edit of the config file in force.

use tokio::sync::watch;

use super::{ServerOptions, role::RunningServer};
use crate::{
    config_file::{ConfigError, ConfigFile, ParsedConfig, digest},
    k8s::replica_status::ConfigReport,
    policy::config::ApproverMode,
};

pub struct ConfigReloader {
    pub wants_lease: watch::Sender<bool>,
    pub report: watch::Sender<ConfigReport>,
    file: Option<ConfigFile>,
    lease_is_shared: bool,
}

impl ConfigReloader {
    pub fn open(options: &ServerOptions) -> Result<(Self, ParsedConfig), ConfigError> {
        let file = options
            .config
            .as_deref()
            .map(ConfigFile::open)
            .transpose()?;
        let config = file
            .as_ref()
            .map(|file| file.in_force.clone())
            .unwrap_or_default();
        let this = Self {
            wants_lease: watch::Sender::default(),
            report: watch::Sender::default(),
            file,
            lease_is_shared: options.lease_is_shared,
        };
        this.note(&config, None);
        Ok((this, config))
    }

    /// Hands each good config to the role. It never returns.
    pub async fn run(mut self, server: RunningServer) {
        while let Some(file) = &mut self.file {
            file.next().await;
            let config = file.in_force.clone();
            let error = file.error.clone();
            let is_valid = error.is_none();
            self.note(&config, error);
            if is_valid {
                server.role.configure(config);
            }
            server.metrics.config_valid.set(is_valid.into());
        }
        std::future::pending().await
    }

    fn note(&self, ParsedConfig { config, text }: &ParsedConfig, error: Option<String>) {
        self.report.send_replace(ConfigReport {
            digest: digest(text),
            mode: config.mode.to_string(),
            approver: config.approver.to_string(),
            error,
        });
        self.wants_lease
            .send_replace(!self.lease_is_shared || config.approver == ApproverMode::Active);
    }
}
