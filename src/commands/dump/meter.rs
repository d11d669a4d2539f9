//! Bounds what a file can make the reader hold or do, whatever its shape.
//!
//! Neither parser can do that: serde_json has no limits, and serde-saphyr's count a whole stream,
//! while a dump of 1 GiB needs a limit on each value and each object.
//!
//! The YAML parser tells lines only to types that take no seed, so the counts belong to the thread.

use std::cell::RefCell;

pub const LARGEST_FILE: u64 = 1 << 30;
/// About what a value takes in a list that has room to grow, and what even the smallest map takes.
pub const SLOT: usize = 96;
pub const MAP: usize = 640;

/// The longest string, key or run of blanks. The API server stores no object of this size.
const LONGEST_TOKEN: usize = 4 << 20;
/// The memory for one object, while it is read.
const LARGEST_OBJECT: usize = 96 << 20;
/// What YAML aliases may add to a file.
const MOST_REPEATED: usize = 16 << 20;
/// Of the kinds that the policy reads, in all files together.
const MOST_OBJECTS: usize = 600_000;
/// Each Node and CSR costs a row of the report as well.
const MOST_ROWS: usize = 200_000;
/// A malformed address takes three bytes of a file, and thirty times that in memory.
const MOST_MALFORMED: usize = 500_000;

thread_local! {
    static METER: RefCell<Meter> = RefCell::default();
}

#[derive(Debug, thiserror::Error)]
pub enum LimitExceeded {
    #[error("a value is longer than the limit of {} MiB", LONGEST_TOKEN >> 20)]
    Token,
    #[error("an object takes more memory than the limit of {} MiB", LARGEST_OBJECT >> 20)]
    Object,
    #[error("aliases repeat more text than the limit of {} MiB", MOST_REPEATED >> 20)]
    Repeated,
    #[error("there are more objects than the limit of {MOST_OBJECTS}")]
    Objects,
    #[error("there are more Nodes and CSRs than the limit of {MOST_ROWS}")]
    Rows,
    #[error("there are more malformed addresses than the limit of {MOST_MALFORMED}")]
    Malformed,
}

#[derive(Default)]
pub struct Meter {
    pub file: FileMeter,
    pub objects: usize,
    pub rows: usize,
    pub malformed: usize,
}

#[derive(Default)]
pub struct FileMeter {
    pub is_yaml: bool,
    /// The line that is being read.
    pub line: u64,
    /// Whether a Node, a Machine or a CSR has been seen, even if the file breaks after it.
    pub has_hosts: bool,
    /// The memory that the objects being read take.
    pub held: usize,
    read: usize,
    read_at_last_value: usize,
    /// The least text that the values so far could have been written in.
    yielded: usize,
}

pub fn with<T>(action: impl FnOnce(&mut Meter) -> T) -> T {
    METER.with_borrow_mut(action)
}

/// Counts one value, which is `text` bytes long and takes `overhead` more in memory.
pub fn charge<E: serde::de::Error>(text: usize, overhead: usize) -> Result<(), E> {
    with(|Meter { file, .. }| {
        file.read_at_last_value = file.read;
        file.held += text + overhead;
        file.yielded += text + 1;
        within(file.held, LARGEST_OBJECT, LimitExceeded::Object)?;
        let allowed = 2 * file.read + MOST_REPEATED;
        within(file.yielded, allowed, LimitExceeded::Repeated)
    })
    .map_err(E::custom)
}

impl Meter {
    /// After an error, no further file could be read.
    pub fn check_totals(&self) -> Result<(), LimitExceeded> {
        within(self.objects, MOST_OBJECTS, LimitExceeded::Objects)?;
        within(self.rows, MOST_ROWS, LimitExceeded::Rows)?;
        within(self.malformed, MOST_MALFORMED, LimitExceeded::Malformed)
    }

    /// Counts a piece of text that the parser is about to get.
    pub fn read(&mut self, length: usize, starts_line: bool) -> Result<(), LimitExceeded> {
        // This piece does not count yet: it may hold the token's end.
        let token = self.file.read - self.file.read_at_last_value;
        self.file.read += length;
        self.file.line += u64::from(starts_line);
        within(token, LONGEST_TOKEN, LimitExceeded::Token)
    }
}

fn within(count: usize, limit: usize, excess: LimitExceeded) -> Result<(), LimitExceeded> {
    if count > limit { Err(excess) } else { Ok(()) }
}
