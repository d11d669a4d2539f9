//! Notices that files have changed.

use std::{fs, path::PathBuf, time::Duration};

use tokio::time::sleep;

pub const INTERVAL: Duration = Duration::from_millis(500);
/// Lets a writer that truncates first, or writes two files, finish.
const SETTLE: Duration = Duration::from_millis(100);

/// Polls and compares content, which also sees a ConfigMap's symlink swap and works on every file system.
pub struct Files {
    paths: Vec<PathBuf>,
    seen: Vec<Option<Vec<u8>>>,
}

impl Files {
    /// Remembers the files as they are now. Call it before reading them, so that no change falls in between.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let paths = Vec::from_iter(paths.into_iter().map(Into::into));
        Self {
            seen: read(&paths),
            paths,
        }
    }

    /// Waits until a file has changed, come or gone, and all have come to rest.
    pub async fn changed(&mut self) {
        loop {
            sleep(INTERVAL).await;
            let now = read(&self.paths);
            if now != self.seen {
                sleep(SETTLE).await;
                if now == read(&self.paths) {
                    self.seen = now;
                    return;
                }
            }
        }
    }

    /// Whether a file has changed, come or gone since the last look.
    pub fn poll(&mut self) -> bool {
        let now = read(&self.paths);
        std::mem::replace(&mut self.seen, now) != self.seen
    }
}

/// Only regular files: a pipe can be read once, and a device may never end.
fn read(paths: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    let content = |path| match fs::metadata(path) {
        Ok(file) if file.is_file() && file.len() <= 16 << 20 => fs::read(path).ok(),
        _ => None,
    };
    paths.iter().map(content).collect()
}
