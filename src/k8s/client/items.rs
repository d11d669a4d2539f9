//! The answer to a list or a watch, of which only one item is held at a time.

use std::mem;

use axum::body::Bytes;
use futures::TryFutureExt;
use http::{Request, Version};
use http_body_util::{BodyExt, Limited};
use kube::{client::Body, core::Status};

use super::{ApiError, Connection, list_frames::ListFrames, transport::Streamed, within};
use crate::limits::Reservation;

/// Other tasks get a turn after this many bytes, so that no flood keeps a thread to itself.
const TURN: usize = 64 << 10;
/// What even a small item costs, as bytes of that turn.
const LEAST_COST: usize = 8 << 10;
/// A long item is kept in pieces of this size until it ends. The allocator holds on to large buffers that are freed.
const PIECE: usize = 32 << 10;
/// Memory that comes and goes counts this many times, because each thread's allocator keeps its own peak.
const PASSING_WEIGHT: usize = 4;
const LARGEST_REFUSAL: usize = 1 << 20;

pub struct ItemStream {
    /// Whether pings show that the connection lives.
    pub is_pinged: bool,
    body: Body,
    /// `None` for a watch, which has one event a line.
    frames: Option<ListFrames>,
    unread: Bytes,
    /// The beginning of a long item, in pieces.
    pieces: Vec<Box<[u8]>>,
    item: Vec<u8>,
    memory: Reservation,
    spent: usize,
}

impl ItemStream {
    /// `frames` is for a list.
    pub async fn open(
        connection: &Connection,
        mut request: Request<Vec<u8>>,
        frames: Option<ListFrames>,
    ) -> Result<Self, ApiError> {
        request.extensions_mut().insert(Streamed);
        let (head, body) = within(connection.client().send(request.map(Body::from)))
            .await?
            .into_parts();
        if !head.status.is_success() {
            let text = Limited::new(body, LARGEST_REFUSAL).collect();
            let text = within(text.map_err(kube::Error::Service)).await?.to_bytes();
            let message = match serde_json::from_slice::<Status>(&text) {
                Ok(status) => status.message,
                Err(_) if connection.options().quotes_foreign_answers => {
                    String::from_utf8_lossy(&text).trim().into()
                }
                Err(_) => "the answer is not an API server's".into(),
            };
            return Err(ApiError::Refused {
                code: head.status.as_u16(),
                message,
            });
        }
        Ok(Self {
            is_pinged: head.version == Version::HTTP_2,
            body,
            frames,
            unread: Bytes::new(),
            pieces: Vec::new(),

            item: Vec::new(),
            memory: connection.options().reserve_memory(),
            spent: 0,
        })
    }

    /// The next item's JSON. Nothing is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Result<Option<String>, ApiError> {
        loop {
            if self.spent > TURN {
                self.spent = 0;
                tokio::task::yield_now().await;
            }
            let end = self.split();
            let passing = PIECE * self.pieces.len() + self.envelope().len();
            self.memory
                .resize(PASSING_WEIGHT * passing + self.item.capacity())?;
            if let Some(end) = end {
                self.unread = self.unread.slice(end..);
                self.spent += LEAST_COST;
                let item = String::from_utf8(self.take_item()).map_err(kube::Error::FromUtf8)?;
                return Ok(Some(item));
            }
            self.unread = Bytes::new();
            let whole_pieces = self.item.chunks_exact(PIECE);
            let rest = whole_pieces.remainder().len();
            self.pieces.extend(whole_pieces.map(Box::from));
            self.item.drain(..self.item.len() - rest);
            let Some(frame) = self.body.frame().await else {
                return Ok(None);
            };
            self.unread = frame?.into_data().unwrap_or_default();
            self.spent += self.unread.len();
        }
    }

    /// A list without its items.
    pub fn envelope(&self) -> &[u8] {
        self.frames.as_ref().map_or(&[], |frames| &frames.envelope)
    }

    fn take_item(&mut self) -> Vec<u8> {
        let end = mem::take(&mut self.item);
        if self.pieces.is_empty() {
            return end;
        }

        self.pieces.push(end.into());
        mem::take(&mut self.pieces).concat()
    }

    fn split(&mut self) -> Option<usize> {
        if let Some(frames) = &mut self.frames {
            return frames.split(&self.unread, &mut self.item);
        }
        let end = memchr::memchr(b'\n', &self.unread).map(|newline| newline + 1);
        self.item
            .extend_from_slice(&self.unread[..end.unwrap_or(self.unread.len())]);
        end
    }
}
