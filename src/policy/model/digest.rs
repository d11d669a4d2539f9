//! The Node label that records which addresses a trusted writer wrote.

use std::collections::BTreeSet;

use data_encoding::BASE32_DNSSEC;
use ring::digest::{Context, SHA256};

use super::{AddressSet, AddressType, Entry, NodeName};

/// A SHA-256 digest of a Node's addresses. In base 32 it fits a label's 63 characters.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, derive_more::Display)]
#[display("{}", BASE32_DNSSEC.encode(_0))]
pub struct AddressDigest(Box<[u8]>);

impl AddressDigest {
    /// NodeRestriction keeps a kubelet from writing a label with this prefix.
    pub const LABEL: &str = "node-restriction.kubernetes.io/nodevet-addresses";

    /// Order does not count. The uid ties the digest to one Node, and the writer to an item of `trustedWriters`.
    pub(crate) fn of(node: &NodeName, uid: &str, writer: &str, entries: &[Entry]) -> Self {
        let covered: BTreeSet<_> = Self::covers(entries).map(Entry::to_string).collect();

        let mut digest = Context::new(&SHA256);
        let head = ["1", node.as_str(), uid, writer];
        for part in head.into_iter().chain(covered.iter().map(String::as_str)) {
            digest.update(&(part.len() as u64).to_be_bytes());
            digest.update(part.as_bytes());
        }
        Self(digest.finish().as_ref().into())
    }

    /// The addresses in `entries` that a digest covers.
    pub(crate) fn covered(entries: &[Entry]) -> AddressSet<'_> {
        Self::covers(entries).filter_map(Entry::address).collect()
    }

    /// Never a Hostname: a cloud controller that knows none copies the kubelet's.
    fn covers(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
        use AddressType::{ExternalDNS, ExternalIP, InternalDNS, InternalIP};
        entries.iter().filter(|entry| {
            matches!(
                entry.kind,
                InternalIP | ExternalIP | InternalDNS | ExternalDNS
            ) && entry.value.is_ok()
        })
    }

    /// Reads the label's value.
    pub fn read(label: &str) -> Option<Self> {
        let digest = BASE32_DNSSEC.decode(label.as_bytes()).ok()?;
        Some(Self(digest.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Labels outlive releases. The value is SHA-256 over the length-prefixed parts, worked out apart from this code.
    #[test]
    fn the_digest_is_stable() {
        let node = "w0".parse().unwrap();
        let entries = [
            Entry::read(AddressType::InternalIP, "10.0.0.1"),
            Entry::read(AddressType::Hostname, "anything"),
            Entry::read(AddressType::ExternalDNS, "W0.Cloud.Example."),
        ];
        assert_eq!(
            AddressDigest::of(&node, "u-1", "cloud", &entries).to_string(),
            "aen3moomdcnbd570a9fbkdkdqs4d1gcqvgga6fg01j7dt9h4lpg0"
        );
    }
}
