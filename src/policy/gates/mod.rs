//! The questions that the policy answers. Each runs a short list of rules.

mod admission;
mod client;
mod evidence;
mod fix;
mod repair;
mod review;
mod serving;

pub use admission::{Admission, Write, admit, audit};
pub use client::client;
pub use evidence::{Answer, Evidence, Need};
pub use fix::fix;
pub use repair::{Repair, Side, repair};
pub use review::{Action, Review, Route, Ruling, review};
pub use serving::{Served, serving};
