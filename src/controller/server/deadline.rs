//! The time limit that a connection is under, which depends on what it is waiting for.
//!
//! hyper has one timeout for an idle connection and for a slow request head, and none for a client that does not read.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, sleep_until},
};

/// For the handshake, and again for each request's head.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the 90 s after which the API server closes an idle connection, so that the two never race.
const IDLE: Duration = Duration::from_secs(120);
/// For a client to take its answer.
const DELIVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionPhase {
    /// Nothing has been asked yet.
    Silent,
    /// A further request has begun to arrive.
    Head,
    /// A handler has the request, and has its own limits.
    Working,
    /// The client does not take what is written.
    Unread,
    Idle,
}

pub struct Deadline(Mutex<(ConnectionPhase, Instant)>);

impl Deadline {
    pub fn start() -> Self {
        Self(Mutex::new((
            ConnectionPhase::Silent,
            Instant::now() + HANDSHAKE_TIMEOUT,
        )))
    }

    pub fn enter(&self, phase: ConnectionPhase) {
        let limit = match phase {
            ConnectionPhase::Silent | ConnectionPhase::Head => HANDSHAKE_TIMEOUT,
            ConnectionPhase::Unread => DELIVERY,
            ConnectionPhase::Working | ConnectionPhase::Idle => IDLE,
        };
        *self.0.lock() = (phase, Instant::now() + limit);
    }

    /// Returns the phase that lasted too long. Poll it after the connection, in the same task.
    pub async fn run_out(&self) -> ConnectionPhase {
        let mut timer = pin!(sleep_until(self.0.lock().1));
        poll_fn(|context| {
            let (phase, deadline) = *self.0.lock();
            if timer.deadline() != deadline {
                timer.as_mut().reset(deadline);
            }
            timer.as_mut().poll(context).map(|()| phase)
        })
        .await
    }

    pub fn phase(&self) -> ConnectionPhase {
        self.0.lock().0
    }

    fn turn(&self, from: ConnectionPhase, to: ConnectionPhase) {
        if self.phase() == from {
            self.enter(to);
        }
    }
}

/// A stream that keeps a [`Deadline`] informed.
pub struct TimedStream<'a, S>(pub S, pub &'a Deadline);

impl<S> TimedStream<'_, S> {
    fn written<T>(&self, progress: Poll<T>) -> Poll<T> {
        if progress.is_pending() {
            self.1.turn(ConnectionPhase::Idle, ConnectionPhase::Unread);
        }
        progress
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let progress = Pin::new(&mut self.0).poll_read(context, buffer);
        if buffer.filled().len() > before {
            self.1.turn(ConnectionPhase::Idle, ConnectionPhase::Head);
        }
        progress
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedStream<'_, S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let progress = Pin::new(&mut self.0).poll_write_vectored(context, slices);
        self.written(progress)
    }

    /// Or else hyper would copy each answer into a buffer of the connection's own.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let progress = Pin::new(&mut self.0).poll_flush(context);
        if progress.is_ready() {
            self.1.turn(ConnectionPhase::Unread, ConnectionPhase::Idle);
        }
        self.written(progress)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
