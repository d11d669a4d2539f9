//! The CSR gate: reads a request, asks the policy, and writes the approval. It never denies.

mod approval;
mod backlog;
mod csr;
mod dispatch;
mod inquiries;
mod judging;
mod object;
mod pkcs10;
mod renewal;
mod resolver;
mod trail;
mod turns;
mod waiting;

pub use approval::{Approvals, write_approval};
pub use backlog::Backlog;
pub use csr::Csr;
pub use dispatch::Approver;
pub use object::{CsrObject, csr_source};
pub use pkcs10::{BadRequest, Pkcs10};
pub use renewal::Kubelets;
