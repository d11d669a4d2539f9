//! The CSR gate: reads a request, asks the policy, and writes the approval. It never denies.

mod approval;
mod backlog;
mod csr;
mod dispatch;
mod pkcs10;
mod renewal;
mod waiting;

pub use approval::Approvals;
pub use backlog::Backlog;
pub use csr::{Csr, CsrObject, csr_source};
pub use dispatch::Approver;
pub use pkcs10::{BadRequest, Pkcs10};
pub use renewal::Kubelets;
