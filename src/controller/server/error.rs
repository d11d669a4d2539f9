//! What stops the server from starting, or from going on.

use std::io;

use crate::{config_file::ConfigError, controller::tls, k8s::client::ConnectionError};

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Certificate(#[from] tls::files::TlsFileError),
    #[error(transparent)]
    Profile(#[from] tls::ProfileError),
    #[error("{flag}: cannot listen on {address}: {cause}")]
    Listen {
        flag: &'static str,
        address: String,
        cause: io::Error,
    },
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    #[error("cannot set up signals and threads: {0}")]
    System(#[from] io::Error),
    #[error("a part of the server has stopped, which is a bug")]
    Broken,
    #[error("--metrics-client-ca-file {path}: {cause}")]
    ClientCa { path: String, cause: String },
}
