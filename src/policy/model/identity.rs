//! What is kept of an approved client CSR.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::NodeName;

/// A Machine and a CSR may have been stamped by different API servers.
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);

/// A node name that was given to a joining host.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Identity {
    /// The CSR's name.
    pub csr: Arc<str>,
    /// The name that it got.
    pub node: NodeName,
    /// The Machine that it was approved for, as `NAMESPACE/NAME`. Unknown if somebody else approved it.
    pub machine: Option<Box<str>>,
    /// When the CSR was made.
    pub asked: Option<Timestamp>,
}
