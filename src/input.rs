//! Reads the text of a file as people save it, up to a limit.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;
use serde_saphyr::UserMessageFormatter;

use crate::text;

/// How far before a YAML error its cause is looked for.
const LINES_BACK: u64 = 10;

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

/// A file's whole text.
pub fn read_file(path: &Path, limit: u64) -> Result<String, InputError> {
    Ok(io::read_to_string(open(path, limit)?)?)
}

/// A file as a stream of UTF-8. Refuses one that is too large without reading it.
pub fn open(path: &Path, limit: u64) -> Result<impl Read + use<>, InputError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(InputError::TooLarge(limit));
    }
    Ok(decode(file, limit))
}

/// Takes UTF-8, or UTF-16 with a byte order mark, as PowerShell's `>` writes it.
pub fn decode<R: Read>(source: R, limit: u64) -> impl Read + use<R> {
    let source = Limited {
        source: source.take(limit + 1),
        limit,
    };
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(source)
}

/// A YAML error's cause and line, in words for whoever wrote `yaml`, which may be only its start.
pub fn yaml_problem(error: &serde_saphyr::Error, yaml: &str) -> String {
    // The parser's own words would hide a limit that the reader has met.
    if let serde_saphyr::Error::IOError { cause } = error {
        return cause.to_string();
    }
    let problem = error.render_with_formatter(&UserMessageFormatter);
    let line = error.location().map_or(0, |location| location.line());
    match invisible_near(yaml, line) {
        Some(cause) => format!("{cause}; the parser says: {problem}"),
        None => problem,
    }
}

/// The parser takes a no-break space for part of a word, and may stumble only some lines later.
fn invisible_near(yaml: &str, error_line: u64) -> Option<String> {
    let is_invisible =
        |character: char| !character.is_ascii() && character.escape_debug().len() > 1;
    for (number, line) in (1..=error_line).zip(yaml.lines()) {
        let code = line.split('#').next()?;
        if number + LINES_BACK >= error_line && code.contains(is_invisible) {
            let line = text::excerpt(line.trim_ascii());
            return Some(format!(
                "line {number} has an invisible character: \"{line}\""
            ));
        }
    }
    None
}

/// What is wrong with a flag. clap follows that with tips and the usage.
pub fn flag_problem(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let paragraph = rendered.split("\n\n").next().unwrap_or_default();
    text::printable(&paragraph.split_whitespace().skip(1).join(" "))
}

/// Fails at the limit, where `Take` would pretend that the text ends.
struct Limited<R> {
    source: io::Take<R>,
    limit: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        match self.source.limit() {
            0 => Err(io::Error::other(InputError::TooLarge(self.limit))),
            _ => Ok(length),
        }
    }
}
