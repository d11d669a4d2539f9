//! What nodevet tells its operator: logs, metrics and Events.

mod events;
mod logs;
pub mod metrics;
mod notices;

pub use logs::{LogFormat, init_logs};
pub use metrics::Metrics;
pub use notices::{Channel, Notice, Notices, Subject};
