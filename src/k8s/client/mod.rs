//! Talking to an API server: credentials, time limits, discovery, and lists and watches that survive faults.

mod connection;
mod credentials;
mod dial;
mod discovery;
mod error;
mod items;
mod list_frames;
mod object;
mod options;
mod peer;
mod proxy;
mod source;
mod status;
mod tasks;
mod transport;
mod watch;

pub use connection::Connection;
pub use credentials::{Credentials, client_config};
pub(crate) use dial::is_dialable;
pub use error::{ApiError, ConnectionError, TIMEOUT, get_named, within};
pub(crate) use object::{Decode, Decoded, whole};
pub use object::{Key, Meta, Object};
pub(crate) use options::{ClientOptions, FleetLimits};
pub use source::{ApiSource, Kind};
pub use status::SyncStatus;
pub(crate) use status::{SourceState, States};
pub use watch::{Signal, Update};
