//! Reads the config file, and follows it as it changes.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use tracing::{info, warn};

use crate::{
    input::{self, InputError},
    policy::Config,
    reload::Files,
    text,
};

/// What a ConfigMap can hold.
const LIMIT: u64 = 1 << 20;

/// A config file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("config {}: {cause}", text::printable(&path.to_string_lossy()))]
pub struct ConfigError {
    path: PathBuf,
    cause: Problem,
}

/// What is wrong with it.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// It cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The key, the cause and the line.
    #[error("{0}")]
    Invalid(String),
}

/// Reads a config's text. An empty one means the defaults.
pub fn parse(yaml: &str) -> Result<Config, Problem> {
    let mut key = String::new();
    let options = serde_saphyr::options! { with_snippet: false };
    let parsed = serde_saphyr::with_deserializer_from_str_with_options(yaml, options, |document| {
        serde_path_to_error::deserialize::<_, Option<Config>>(document).map_err(|error| {
            if error.path().iter().next().is_some() {
                key = format!("{}: ", error.path());
            }
            error.into_inner()
        })
    });
    let invalid =
        |error: serde_saphyr::Error| Problem::Invalid(text::clip(&text::printable(&format!("{key}{error}")), 1000));
    parsed.map(Option::unwrap_or_default).map_err(invalid)
}

/// Reads a file that must exist.
pub fn read(path: &Path) -> Result<Config, ConfigError> {
    let config = input::read_file(path, LIMIT).map_err(Problem::from).and_then(|yaml| parse(&yaml));
    config.map_err(|cause| ConfigError { path: path.into(), cause })
}

/// The file that a server was started with.
pub struct ConfigFile {
    path: PathBuf,
    changes: Files,
}

impl ConfigFile {
    /// A missing file means the defaults, because OpenShift mounts an optional ConfigMap.
    pub fn open(path: &Path) -> Result<(Self, Config), ConfigError> {
        let file = Self { path: path.into(), changes: Files::new([path]) };
        match read(path) {
            Err(error) if matches!(&error.cause, Problem::Input(InputError::Io(io)) if io.kind() == ErrorKind::NotFound) =>
            {
                warn!("using the default settings: {error}");
                Ok((file, Config::default()))
            }
            other => Ok((file, other?)),
        }
    }

    /// Waits for the next change. `None` means that the last good config stays.
    pub async fn next(&mut self) -> Option<Config> {
        self.changes.changed().await;
        let config = read(&self.path).inspect_err(|error| warn!("keeping the last good settings: {error}")).ok()?;
        info!(mode = %config.mode, approver = %config.approver, "reloaded the config");
        Some(config)
    }
}
