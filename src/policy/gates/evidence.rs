//! What a gate cannot look up by itself. It names what it needs; the caller fetches that, and asks again.

use super::Served;
use crate::policy::{model::DnsName, witnesses::dns::Answers};

/// A gate's answer so far.
pub struct Answer<T> {
    pub so_far: T,
    /// `None` if the answer is final.
    pub needs: Option<Need>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// Whether the Node exists.
    Existence,
    /// The verdict's Machines and Nodes as they are stored now, to be laid over the cached ones.
    Records,
    /// The certificate that the kubelet serves now.
    Certificate,
    /// What these names resolve to.
    Dns(Vec<DnsName>),
}

/// What the caller has fetched.
#[derive(Clone, Default)]
pub struct Evidence {
    pub exists: Option<bool>,
    /// The records were read again, or that was given up.
    pub has_records: bool,
    pub served: Option<Served>,
    pub dns: Option<Answers>,
}
