//! What runs in the pod.

mod approver;
mod context;
mod drift;
pub mod fleet;
mod handle;
pub mod leader;
mod openshift;
pub mod server;
pub mod telemetry;
pub mod tls;
mod webhook;
