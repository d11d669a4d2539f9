//! Reads the text of a file as people save it, up to a limit.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Text that could not be read.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It is longer than this many bytes.
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    /// It is missing, unreadable or not text.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Refuses a file that is too large without reading it.
pub fn read_file(path: &Path, limit: u64) -> Result<String, InputError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(InputError::TooLarge(limit));
    }
    read(file, limit)
}

/// UTF-8, or UTF-16 with a byte order mark, as PowerShell's `>` writes it.
pub fn read(source: impl Read, limit: u64) -> Result<String, InputError> {
    let (mut source, mut text) = (source.take(limit + 1), String::new());
    let read = DecodeReaderBytesBuilder::new().strip_bom(true).build(&mut source).read_to_string(&mut text);
    if source.limit() == 0 {
        return Err(InputError::TooLarge(limit));
    }
    Ok(read.map(|_| text)?)
}
