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
mod signal;
mod source;
mod status;
mod tasks;
mod transport;
mod watch;
mod watch_state;

pub use connection::Connection;

pub(crate) use self::{
    credentials::{Credentials, client_config, files_named_in},
    dial::is_dialable,
    error::{ApiError, ConnectionError, TIMEOUT, get_named, within},
    object::{CreationOrder, Key, Meta, Object},
    options::{ClientOptions, FleetLimits},
    proxy::host_ip,
    signal::Signal,
    source::ApiSource,
    status::{SourceState, States, SyncStatus},
    watch_state::Update,
};
