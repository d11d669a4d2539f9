//! The CSR approver. It approves a CSR or leaves it pending, and never denies one.
//!
//! A CSR passes through in one direction: `backlog` watches it, `queue` gives it a turn, `reconciler` asks the policy
//! and has `evidence` fetch what that needs, and `approval` writes the approval. `identities` remembers which names
//! client CSRs have given out, and `foreign` looks at what other approvers let through.

mod approval;
mod backlog;
mod evidence;
mod fair_queue;
mod foreign;
mod identities;
mod kubelet;
mod queue;
mod reconciler;
mod resolver;

pub use backlog::Backlog;
pub use reconciler::start;
