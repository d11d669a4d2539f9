//! What nodevet tells its operator: logs, metrics and Events.

mod logs;
pub mod metrics;

pub use logs::{LogFormat, init_logs};
pub use metrics::Metrics;
