//! How far the objects of a watched source can be trusted.

use std::collections::BTreeMap;

/// How far a source's objects can be trusted.
#[derive(Clone, Debug, Eq, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SyncStatus {
    /// They are watched, in this API version.
    Current(String),
    /// The server has no such API, so there are none.
    Absent,
    /// They have never been readable, for want of rights.
    Forbidden,
    /// They cannot be read now, and may be out of date.
    Stale,
}

impl SyncStatus {
    pub fn is_current(&self) -> bool {
        matches!(self, Self::Current(_))
    }

    /// Whether all objects that exist are known.
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Current(_) | Self::Absent)
    }
}

/// The state of one watched source.
#[derive(Clone, Debug, Default)]
pub struct SourceState {
    /// `None` until the first list has ended.
    pub status: Option<SyncStatus>,
    pub is_vital: bool,
    pub objects: usize,
    /// Why it is not current.
    pub error: Option<String>,
}

impl SourceState {
    pub fn is_current(&self) -> bool {
        self.status.as_ref().is_some_and(SyncStatus::is_current)
    }
}

/// By the source's name.
pub type States = BTreeMap<String, SourceState>;
