//! Kubelet CSRs: how to read one, and how to approve one.

mod approved;
mod needed;
mod object;
mod pending;
pub(crate) mod pkcs10;
mod record;

pub use pkcs10::Pkcs10;

pub(crate) use self::{
    approved::{APPROVAL_REASON, ApprovedCsr, ForeignApproval},
    needed::still_needed,
    object::CsrObject,
    pending::{Csr, csr_source},
    record::{approve_with_record, write_approval},
};
