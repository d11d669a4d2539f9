//! The questions that the policy answers. Each runs a short list of rules.

mod admission;
mod client;
mod evidence;
mod fix;
mod renewal;
mod repair;
mod request;
mod review;
mod ruling;
mod serving;
mod write;

pub use admission::{Admission, admit, audit};
pub use client::client;
pub use evidence::{Answer, Evidence, Need};
pub use fix::fix;
pub use renewal::Served;
pub use repair::{Repair, Side, repair};
pub use request::{Request, request};
pub use review::{Review, Route, review};
pub use ruling::{Action, Ruling};
pub use serving::serving;
pub use write::{Seals, Write};
