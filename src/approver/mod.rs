//! The CSR gate: reads a request, asks the policy, and writes the approval. It never denies.

mod csr;
mod pkcs10;

pub use csr::{Csr, CsrObject, csr_source};
pub use pkcs10::{BadRequest, Pkcs10};
