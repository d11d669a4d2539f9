//! A cloud's name for a host.

use std::hash::{Hash, Hasher};

/// `spec.providerID`. Azure's and vSphere's controllers disagree on its case.
#[derive(Clone, Copy, Eq)]
pub struct ProviderId<'a>(pub &'a str);

impl ProviderId<'_> {
    /// Whether both are known, and are one host's.
    pub fn agree(one: Option<Self>, other: Option<Self>) -> bool {
        one.is_some() && one == other
    }

    /// Whether both are known, and are two hosts'.
    pub fn conflict(one: Option<Self>, other: Option<Self>) -> bool {
        one.is_some() && other.is_some() && one != other
    }
}

impl PartialEq for ProviderId<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(other.0)
    }
}

impl Hash for ProviderId<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_ascii_lowercase().hash(state);
    }
}
