//! What can go wrong with a call, and which answers mean that an object does not exist.

use std::{error::Error, fmt::Debug, time::Duration};

use kube::{
    Api, Resource,
    core::{Status, request},
};
use serde::de::DeserializeOwned;
use tokio::time::{error::Elapsed, timeout};

use crate::{limits::MemoryError, text};

/// How long a single call may take.
pub const TIMEOUT: Duration = Duration::from_secs(15);

/// Credentials that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {origin}: {cause}")]
pub struct ConnectionError {
    pub(super) origin: String,
    pub(super) cause: String,
}

impl ConnectionError {
    pub(super) fn new(error: &dyn Error) -> Self {
        Self {
            origin: "the credentials".into(),
            cause: text::causes(error),
        }
    }
}

/// A call that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The server, or something in front of it, answered with an error.
    #[error("{} (HTTP {code})", text::clip(&text::printable(message), 1000))]
    Refused {
        /// The HTTP status.
        code: u16,
        /// The server's explanation.
        message: String,
    },
    /// The API server itself says that an object does not exist.
    #[error("{} (HTTP 404)", text::clip(&text::printable(message), 1000))]
    NotFound {
        /// The object's name.
        name: String,
        /// The server's explanation.
        message: String,
    },
    /// The server did not answer in time.
    #[error("the API server did not answer in time")]
    Timeout,
    /// The request or its answer was lost or garbled.
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    /// The answer claims success, but is not the thing that was asked for.
    #[error("the answer is not {0}: check what stands in front of the API server")]
    Malformed(&'static str),
    /// Discovery does not have a resource that is needed.
    #[error("the server does not serve {0}")]
    NotServed(String),
    /// The server sent more than one of nodevet's own limits allows.
    #[error("{0}")]
    OverLimit(String),
    /// There is nothing current to read from.
    #[error("{0} are not current")]
    NotCurrent(&'static str),
    /// etcd has been restored, or another server answers.
    #[error("the resource version went back from {0} to {1}")]
    Rewound(u64, u64),
}

impl ApiError {
    /// The HTTP status, if the server gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::NotFound { .. } => Some(404),
            _ => None,
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::Transport(text::causes(&error));
        };
        let Status {
            code,
            message,
            reason,
            details,
            ..
        } = *status;
        match details {
            Some(details) if code == 404 && reason == "NotFound" && !details.name.is_empty() => {
                Self::NotFound {
                    name: details.name,
                    message,
                }
            }
            _ => Self::Refused { code, message },
        }
    }
}

impl From<request::Error> for ApiError {
    fn from(error: request::Error) -> Self {
        kube::Error::BuildRequest(error).into()
    }
}

impl From<Elapsed> for ApiError {
    fn from(_: Elapsed) -> Self {
        Self::Timeout
    }
}

impl From<MemoryError> for ApiError {
    fn from(error: MemoryError) -> Self {
        Self::OverLimit(error.to_string())
    }
}

/// Gives a call [`TIMEOUT`].
pub async fn within<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(timeout(TIMEOUT, call).await??)
}

/// `None` if the API server says that the object `name` does not exist. A proxy's 404 stays an error.
pub fn found<T>(name: &str, result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::NotFound { name: missing, .. }) if missing == name => Ok(None),
        other => other.map(Some),
    }
}

/// One object, if it exists. kube's `get_opt` would take any 404 for "deleted", and any JSON for the object.
pub async fn get_named<K: Resource + Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    name: &str,
) -> Result<Option<K>, ApiError> {
    match found(name, within(api.get(name)).await)? {
        Some(object) if object.meta().name.as_deref() != Some(name) => {
            Err(ApiError::Malformed("that object"))
        }
        object => Ok(object),
    }
}
