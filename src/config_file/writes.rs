//! Tells how a file came by its content, and so whether that may be only half of it.
//!
//! Half a config is often valid, and allows more than the whole. The debouncers of the `notify` crate only wait, and do
//! not tell that a stalled writer still has the file open.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// How a file was last written.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum WriteKind {
    /// By a rename, or the swap of a link, as in a ConfigMap's volume.
    Atomic,
    /// In place, and the writer may come back for more.
    InPlace,
    /// In place, and the writer still has it open.
    Unfinished,
}

pub struct WriteTracker {
    path: PathBuf,
    /// Where its links lead.
    target: Option<PathBuf>,
    #[cfg(target_os = "linux")]
    folder: Option<folder::FolderWatch>,
    last: WriteKind,
}

impl WriteTracker {
    pub fn new(path: &Path) -> Self {
        let target = fs::canonicalize(path).ok();
        Self {
            path: path.into(),
            #[cfg(target_os = "linux")]
            folder: folder::FolderWatch::around(target.as_deref().unwrap_or(path)),
            target,
            last: WriteKind::InPlace,
        }
    }

    /// Call it often: the kernel keeps only so many events.
    pub fn last(&mut self) -> WriteKind {
        if fs::canonicalize(&self.path).is_ok_and(|now| self.target.as_ref() != Some(&now)) {
            let last = if self.target.is_some() {
                WriteKind::Atomic
            } else {
                self.told().unwrap_or(self.last)
            };
            *self = Self {
                last,
                ..Self::new(&self.path)
            };
        }
        self.last = self.told().unwrap_or(self.last);
        self.last
    }

    fn told(&self) -> Option<WriteKind> {
        #[cfg(target_os = "linux")]
        if let Some(folder) = &self.folder {
            return folder.last();
        }
        Some(WriteKind::InPlace)
    }
}

#[cfg(target_os = "linux")]
mod folder {
    use std::{ffi::OsString, mem::MaybeUninit, os::fd::OwnedFd, path::Path};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::WriteKind;

    pub struct FolderWatch {
        events: OwnedFd,
        name: OsString,
    }

    impl FolderWatch {
        pub fn around(file: &Path) -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let kinds = WatchFlags::CREATE
                | WatchFlags::MODIFY
                | WatchFlags::CLOSE_WRITE
                | WatchFlags::MOVED_TO;
            inotify::add_watch(&events, file.parent()?, kinds).ok()?;
            Some(Self {
                events,
                name: file.file_name()?.into(),
            })
        }

        /// The last write since the last call.
        pub fn last(&self) -> Option<WriteKind> {
            let mut buffer = [MaybeUninit::uninit(); 1024];
            let mut last = None;
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            while let Ok(event) = reader.next() {
                // An overflow has no name, and may hide a close.
                if event
                    .file_name()
                    .is_none_or(|name| name.to_bytes() == self.name.as_encoded_bytes())
                {
                    last = Some(match event.events() {
                        ReadFlags::MOVED_TO => WriteKind::Atomic,
                        ReadFlags::MODIFY => WriteKind::Unfinished,
                        _ => WriteKind::InPlace,
                    });
                }
            }
            last
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write as _;

    use super::*;

    #[test]
    fn tells_a_rename_from_a_write_in_place_and_an_open_file() {
        let folder = tempfile::tempdir().unwrap();
        let [path, other] = ["config.yaml", "other"].map(|name| folder.path().join(name));
        let mut writes = WriteTracker::new(&path);
        let mut file = fs::File::create(&path).unwrap();
        file.write_all(b"a").unwrap();
        assert_eq!([writes.last(), writes.last()], [WriteKind::Unfinished; 2]);
        drop(file);
        assert_eq!(writes.last(), WriteKind::InPlace);
        fs::write(&other, "b").unwrap();
        fs::rename(&other, &path).unwrap();
        assert_eq!(writes.last(), WriteKind::Atomic);
        fs::write(&path, "c").unwrap();
        assert_eq!(writes.last(), WriteKind::InPlace);
    }
}
