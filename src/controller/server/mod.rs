//! Wires the parts together, runs them, and stops them in order.

mod controllers;
mod deadline;
mod error;
mod limiter;
mod listener;
mod options;
mod probes;
pub(super) mod process;
mod reloader;
mod reporter;
mod role;
mod scrapers;
mod single;
mod skew;

pub(super) use controllers::{ControllerOptions, Controllers};
pub use error::ServerError;
pub use options::{CertificateSource, ServerOptions};
pub(super) use role::ServerRole;
pub use scrapers::MetricsTls;
pub use single::serve;
