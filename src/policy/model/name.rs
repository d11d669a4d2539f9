//! Names that are known to be well formed.

use std::{borrow::Borrow, str::FromStr, sync::Arc};

use derive_more::{Deref, Display};

const LONGEST: usize = 253;

/// Why text is no address.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, thiserror::Error)]
pub enum AddressError {
    /// There is no text.
    #[error("is empty")]
    Empty,
    /// A program printed a missing value.
    #[error("is a placeholder for a missing value")]
    Placeholder,
    /// An IP was due.
    #[error("is not an IP address")]
    NotAnIp,
    /// A name was due.
    #[error("is not a host name")]
    NotAName,
}

impl AddressError {
    pub(super) fn check_present(text: &str) -> Result<(), Self> {
        if text.is_empty() {
            return Err(Self::Empty);
        }
        if ["none", "null", "<nil>"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
        {
            return Err(Self::Placeholder);
        }
        Ok(())
    }
}

/// A host name in lower case, with no trailing dot.
#[derive(Clone, Debug, Deref, Display, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[deref(forward)]
pub struct DnsName(Arc<str>);

/// The name of a Node object. It may look like an IP, and is then no [`DnsName`].
#[derive(Clone, Debug, Deref, Display, Eq, Hash, Ord, PartialEq, PartialOrd, serde::Serialize)]
#[deref(forward)]
pub struct NodeName(Arc<str>);

impl FromStr for DnsName {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let name = text.strip_suffix('.').unwrap_or(text);
        AddressError::check_present(name)?;
        // A wildcard is read, so that it is refused as what it is.
        let is_label = |label: &str| {
            label == "*" || is_label(label, |byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        // Go reads `010.0.0.1` as an IP, so digits and dots are never a name.
        let is_numeric = name.contains('.')
            && name
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.');
        if name.len() > LONGEST || is_numeric || !name.split('.').all(is_label) {
            return Err(AddressError::NotAName);
        }
        Ok(Self(name.to_ascii_lowercase().into()))
    }
}

impl FromStr for NodeName {
    type Err = AddressError;

    /// Accepts what the API server accepts.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        let is_label = |label: &str| {
            is_label(label, |byte| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit()
            })
        };
        if text.len() > LONGEST || !text.split('.').all(is_label) {
            return Err(AddressError::NotAName);
        }
        Ok(Self(text.into()))
    }
}

impl NodeName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        self
    }

    /// Stands in where a request is too broken to name a node.
    pub fn unknown() -> Self {
        Self("(unknown)".into())
    }
}

fn is_label(label: &str, is_letter: impl Fn(u8) -> bool) -> bool {
    !label.is_empty()
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.bytes().all(|byte| byte == b'-' || is_letter(byte))
}

/// What comes before the first dot.
pub fn short_name(name: &str) -> &str {
    name.split_once('.').map_or(name, |(label, _)| label)
}

/// What comes after the first dot.
pub fn domain(name: &str) -> Option<&str> {
    name.split_once('.').map(|(_, domain)| domain)
}

impl DnsName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        self
    }
}

impl Borrow<str> for DnsName {
    fn borrow(&self) -> &str {
        self
    }
}

impl Borrow<str> for NodeName {
    fn borrow(&self) -> &str {
        self
    }
}
