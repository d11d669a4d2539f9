//! One policy about who owns which Node address, applied at two gates: an admission webhook and a CSR approver.
//!
//! Data flows one way: watches ([`api`]) fill the inventory, the pure policy turns it into verdicts, and the webhook,
//! the approver, the drift audit and the command line act on them.

pub mod api;
pub mod approver;
pub mod cli;
pub mod config_file;
pub mod drift;
pub mod fleet;
pub mod input;
pub mod inventory;
pub mod leader;
pub mod limits;
pub mod openshift;
pub mod policy;
pub mod reload;
pub mod server;
pub mod telemetry;
pub mod text;
pub mod tls;
pub mod webhook;
