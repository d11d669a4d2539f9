//! Watches the config file, and takes a change only once it is whole.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{
    ConfigProblem, ParsedConfig,
    writes::{WriteKind, WriteTracker},
};
use crate::{
    input::{self, InputError},
    reload::{Files, INTERVAL},
    text,
};

/// What a ConfigMap can hold.
const LIMIT: u64 = 1 << 20;
/// How long a file that was written in place must stay as it is.
const REST: Duration = Duration::from_secs(2);
/// The same, if it is the beginning of the text in force, as a rewrite that has stalled would be.
const REST_IF_CUT: Duration = Duration::from_secs(10);

/// A config file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("config {}: {}", text::printable(&.0.to_string_lossy()), .1)]
pub struct ConfigError(PathBuf, ConfigProblem);

/// The file that a server was started with.
pub struct ConfigFile {
    path: PathBuf,
    changes: Files,
    writes: WriteTracker,
    /// When a change was seen that has not been taken yet.
    changed: Option<Instant>,
    /// The last good config.
    pub in_force: ParsedConfig,
    /// Why the file as it is now is not in force.
    pub error: Option<String>,
}

impl ConfigFile {
    /// A missing file means the defaults, because OpenShift mounts an optional ConfigMap.
    pub fn open(path: &Path) -> Result<Self, ConfigError> {
        let changes = Files::new([path]);
        let writes = WriteTracker::new(path);
        let failed = |cause| ConfigError(path.into(), cause);
        let read = input::read_file(path, LIMIT);
        let is_missing =
            matches!(&read, Err(InputError::Io(error)) if error.kind() == ErrorKind::NotFound);
        let in_force = match read
            .map_err(ConfigProblem::from)
            .and_then(ParsedConfig::new)
        {
            Err(cause) if is_missing => {
                warn!("using the default settings: {}", failed(cause));
                ParsedConfig::default()
            }
            parsed => parsed.map_err(failed)?,
        };
        Ok(Self {
            path: path.into(),
            changes,
            writes,
            changed: None,
            in_force,
            error: None,
        })
    }

    /// Waits for the next change, which sets either the config in force or the error.
    pub async fn next(&mut self) {
        match self.next_text().await.and_then(ParsedConfig::changed_to) {
            Ok(new) => {
                info!(mode = %new.config.mode, approver = %new.config.approver, "reloaded the config");
                self.in_force = new;
                self.error = None;
            }
            Err(cause) => {
                let error = ConfigError(self.path.clone(), cause);
                warn!("keeping the last good settings: {error}");
                self.error = Some(text::clip(&error.to_string(), 1000));
            }
        }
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
                let rest = self.in_force.text.strip_prefix(yaml).unwrap_or_default();
                !yaml.is_empty() && !rest.trim().is_empty()
            };
            let rest = if write != WriteKind::Unfinished && yaml.as_ref().is_ok_and(is_cut) {
                REST_IF_CUT
            } else {
                REST
            };
            if changed.elapsed() < rest {
                continue;
            }
            if write != WriteKind::Unfinished {
                self.changed = None;
                return Ok(yaml?);
            }
            if self.error.is_none() {
                return Err(ConfigProblem::Invalid("a writer still has it open".into()));
            }
        }
    }
}
