//! The label in which the webhook records what a trusted writer said.

use std::fmt;

use data_encoding::BASE32_DNSSEC;

/// A SHA-256 digest. In base 32 it fits a label's 63 characters.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Seal(Box<[u8]>);

impl Seal {
    /// NodeRestriction keeps a kubelet from touching a label with this prefix.
    pub const LABEL: &str = "node-restriction.kubernetes.io/nodevet-addresses";

    pub fn read(label: &str) -> Option<Self> {
        BASE32_DNSSEC.decode(label.as_bytes()).ok().map(|digest| Self(digest.into()))
    }
}

impl fmt::Display for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BASE32_DNSSEC.encode_write(&self.0, f)
    }
}
