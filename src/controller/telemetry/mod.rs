//! What nodevet tells its operator: logs, metrics and Events.

mod blind_spots;
mod events;
mod exposition;
mod logs;
mod metrics;
mod notices;

pub(crate) use blind_spots::BlindSpots;
pub(crate) use events::{EventQueue, EventWriter, fingerprint};
pub(crate) use exposition::Exposition;
pub use logs::{LogFormat, init_logs};
pub(crate) use metrics::{Gauges, Metrics, Outcome};
pub(crate) use notices::{Channel, EventTarget, Notice, Notices};
