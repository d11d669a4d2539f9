//! What the answers of an API server show of it: that it is there, that it takes our credentials, and its time.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};

use http::{Response, StatusCode, header::DATE};
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A `Date` header has whole seconds, and takes a while to arrive. Within this, the local clock is the better one.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub struct Peer {
    /// Whether the last connection has yet to bring an answer.
    is_unanswered: AtomicBool,
    pub unauthorized: Notify,
    /// The server's time, and when it was told.
    date: Mutex<Option<(Timestamp, Instant)>>,
}

impl Peer {
    /// Returns whether the connection before this one brought no answer.
    pub fn note_dial(&self) -> bool {
        self.is_unanswered.swap(true, Relaxed)
    }

    pub fn note_answer<B>(&self, response: &Response<B>) {
        self.is_unanswered.store(false, Relaxed);
        if response.status() == StatusCode::UNAUTHORIZED {
            self.unauthorized.notify_one();
        }
        // A proxy's error page has the proxy's time.
        let is_api_server =
            response.status().is_success() || response.headers().contains_key("audit-id");
        if is_api_server
            && let Some(header) = response.headers().get(DATE)
            && let Ok(date) = DateTimeParser::new().parse_timestamp(header.as_bytes())
        {
            *self.date.lock() = Some((date, Instant::now()));
        }
    }

    /// The server's time, which may be up to a second later. `None` if the server has not answered yet.
    pub fn time(&self) -> Option<Timestamp> {
        let (date, told) = (*self.date.lock())?;
        date.checked_add(told.elapsed()).ok()
    }

    /// How far the local clock is ahead of the server's. Zero if they agree, or if the server has not answered yet.
    pub fn clock_skew(&self) -> SignedDuration {
        let local = Timestamp::now();
        let skew =
            local.duration_since(self.time().unwrap_or(local)) - SignedDuration::from_millis(500);
        if skew.abs() > TOLERANCE {
            skew
        } else {
            SignedDuration::ZERO
        }
    }
}
