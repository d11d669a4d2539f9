//! The webhook's TLS: what it negotiates, and where its certificate comes from.
//!
//! One source, [`files`] or [`managed`], keeps a `Certificate` current while the listener serves it.

mod certificate;
pub mod files;
mod go_names;
pub mod managed;
mod profile;

pub(crate) use certificate::Certificate;
pub use profile::{Profile, ProfileError};

/// The cryptography of every TLS connection: ring, which kube uses too.
#[allow(
    deprecated,
    reason = "for its lack of post-quantum key exchange, which no API server insists on"
)]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
