//! What is kept of one object in a file.

use serde_json::Value;

use super::{
    kind::{self, CSR, HOST_KINDS, ObjectKind, UNKNOWN},
    redaction::{self, is_blank},
};
use crate::{
    commands::snapshot::Content,
    k8s::{client::Key, inventory::table::Row},
    text,
};

pub struct DumpedObject {
    pub kind: ObjectKind,
    pub key: Key,
    /// Its resourceVersion.
    pub version: Option<u64>,
    pub line: u64,
    /// How many of its addresses were blanked.
    pub redacted: usize,
    pub content: Result<Content, Unusable>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{}", text::excerpt(.0))]
    BadField(String),
    #[error("it lacks its apiVersion or kind, or has a garbled one")]
    NoKind,
    #[error("it has no name")]
    NoName,
    #[error("a support tool has blanked what it is about")]
    Redacted,
}

impl DumpedObject {
    /// `None` for a Service, ConfigMap or the like that is not one of the few that count.
    pub fn read(kind: ObjectKind, mut fields: Value, line: u64) -> Option<Self> {
        let is_host = HOST_KINDS.contains(&kind);
        let redacted = if is_host {
            redaction::strip(&mut fields)
        } else {
            0
        };
        let is_summary = kind::is_csr_summary(&fields);
        let metadata = &fields[if is_summary { "ObjectMeta" } else { "metadata" }];
        let field = |name| metadata[name].as_str().unwrap_or_default();
        let key = Key {
            namespace: field("namespace").into(),
            name: field("name").into(),
        };
        let is_blanked = is_summary
            || is_blank(&fields["spec"]["request"])
            || key.name.contains('*') && is_blank(&metadata["name"]);
        let mut content = match kind {
            _ if is_host && is_blanked => Err(Unusable::Redacted),
            UNKNOWN => Err(Unusable::NoKind),
            CSR => Content::csr(&fields).map_err(Unusable::BadField),
            _ => {
                let row = Row::all().find(|row| kind::of_row(*row) == kind && row.covers(&key))?;
                Content::read(row, &fields).map_err(Unusable::BadField)
            }
        };
        if content.is_ok() && key.name.is_empty() {
            content = Err(Unusable::NoName);
        }
        Some(Self {
            kind,
            key,
            version: field("resourceVersion").parse().ok(),
            line,
            redacted,
            content,
        })
    }
}
