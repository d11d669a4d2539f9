//! Reads request bodies within limits of size, time and total memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures::StreamExt;
use tokio::{sync::Semaphore, time::timeout};

use super::{error::WebhookError, request::Review};

/// An object may be 3 MiB, and a review carries two.
const LIMIT: usize = 8 << 20;
/// A review of an ordinary Node is smaller than this, and never waits for memory.
const ORDINARY: usize = 128 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(2);

/// The bytes that all large bodies together may take.
pub struct BodyReader(Semaphore);

impl Default for BodyReader {
    fn default() -> Self {
        Self(Semaphore::new(3 * LIMIT))
    }
}

impl BodyReader {
    /// Holds the bytes only until they are parsed.
    pub async fn read(&self, body: Body) -> Result<Review, WebhookError> {
        timeout(TIMEOUT, self.gather(body))
            .await
            .map_err(|_| WebhookError::SlowBody)?
    }

    async fn gather(&self, body: Body) -> Result<Review, WebhookError> {
        let declared = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared > Some(LIMIT) {
            return Err(WebhookError::TooLarge(LIMIT));
        }
        let mut chunks = body.into_data_stream();
        let mut bytes = Vec::with_capacity(declared.unwrap_or(0).min(ORDINARY));
        let mut share = None;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| WebhookError::BadRequest(error.to_string()))?;
            let length = bytes.len() + chunk.len();
            if length > LIMIT {
                return Err(WebhookError::TooLarge(LIMIT));
            }
            if length > ORDINARY && share.is_none() {
                let needed = declared.unwrap_or(LIMIT);
                let granted = timeout(QUEUE_TIMEOUT, self.0.acquire_many(needed as u32)).await;
                share = Some(granted.map_err(|_| WebhookError::Busy)?);
                bytes.reserve_exact(needed.saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(&chunk);
        }
        Review::parse(&bytes)
    }
}
