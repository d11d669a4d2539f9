//! The questions that a `View` answers.
//!
//! The webhook calls `admission`, which uses `addresses`, `repair` and `label`. The approver calls `request`, which
//! uses `serving` and `client`. `join` guards bootstrap tokens.

mod addresses;
mod admission;
mod client;
mod config_fix;
mod evidence;
mod join;
mod label;
mod repair;
mod request;
mod serving;
mod write;

pub use admission::{Action, Admission};
pub use evidence::{CacheState, DnsAnswers, Evidence, Need, Reread, Served};
pub use repair::{Repair, Side};
pub use request::Request;
pub use write::{Route, Write};
