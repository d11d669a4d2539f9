//! Watches the config file, and takes a change only once it is whole.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::parse::{ConfigError, ConfigProblem, LIMIT, digest, parse, parse_change};
use crate::{
    input::{self, InputError},
    policy::Config,
    reload::{Files, INTERVAL, WriteKind, WriteTracker},
    text,
};

/// How long a file that was written in place must stay as it is.
const REST: Duration = Duration::from_secs(2);
/// The same, if it is the beginning of the text in force, as a rewrite that has stalled would be.
const REST_IF_CUT: Duration = Duration::from_secs(10);

/// The file that a server was started with.
pub struct ConfigFile {
    path: PathBuf,
    changes: Files,
    writes: WriteTracker,
    /// When a change was seen that has not been taken yet.
    changed: Option<Instant>,
    in_force: String,
    error: Option<String>,
}

impl ConfigFile {
    /// A missing file means the defaults, because OpenShift mounts an optional ConfigMap.
    pub fn open(path: &Path) -> Result<(Self, Config), ConfigError> {
        let changes = Files::new([path]);
        let writes = WriteTracker::new(path);
        let failed = |cause: ConfigProblem| ConfigError {
            path: path.into(),
            cause,
        };
        let in_force = match input::read_file(path, LIMIT) {
            Err(InputError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                warn!(
                    "using the default settings: {}",
                    failed(InputError::Io(error).into())
                );
                String::new()
            }
            other => other.map_err(|error| failed(error.into()))?,
        };
        let config = parse(&in_force).map_err(failed)?;
        Ok((
            Self {
                path: path.into(),
                changes,
                writes,
                changed: None,
                in_force,
                error: None,
            },
            config,
        ))
    }

    /// Waits for the next change. `None` means that the last good config stays.
    pub async fn next(&mut self) -> Option<Config> {
        let taken = self
            .next_text()
            .await
            .and_then(|yaml| Ok((parse_change(&yaml)?, yaml)));
        match taken {
            Ok((config, yaml)) => {
                info!(mode = %config.mode, approver = %config.approver, "reloaded the config");
                self.in_force = yaml;
                self.error = None;
                Some(config)
            }
            Err(cause) => {
                let error = ConfigError {
                    path: self.path.clone(),
                    cause,
                };
                warn!("keeping the last good settings: {error}");
                self.error = Some(text::clip(&error.to_string(), 1000));
                None
            }
        }
    }

    /// The text in force.
    pub fn text(&self) -> &str {
        &self.in_force
    }

    /// The digest of the text in force, and why the file's is not, if it is not.
    pub fn state(&self) -> (String, Option<String>) {
        (digest(&self.in_force), self.error.clone())
    }

    async fn next_text(&mut self) -> Result<String, ConfigProblem> {
        loop {
            sleep(INTERVAL).await;
            // Read first: the two looks that follow then tell whether this very text has come to rest.
            let yaml = self.changed.map(|_| input::read_file(&self.path, LIMIT));
            if self.changes.poll() {
                self.changed = Some(Instant::now());
                if self.writes.last() != WriteKind::Atomic {
                    continue;
                }
                self.changed = None;
                return Ok(input::read_file(&self.path, LIMIT)?);
            }
            let write = self.writes.last();
            let Some((yaml, changed)) = yaml.zip(self.changed) else {
                continue;
            };
            let is_cut = |yaml: &String| {
                let rest = self.in_force.strip_prefix(yaml).unwrap_or_default();
                !yaml.is_empty() && !rest.trim().is_empty()
            };
            match write {
                _ if changed.elapsed() < REST => {}
                WriteKind::Unfinished if self.error.is_some() => {}
                WriteKind::Unfinished => {
                    return Err(ConfigProblem::Invalid("a writer still has it open".into()));
                }
                _ if yaml.as_ref().is_ok_and(is_cut) && changed.elapsed() < REST_IF_CUT => {}
                _ => {
                    self.changed = None;
                    return Ok(yaml?);
                }
            }
        }
    }
}
