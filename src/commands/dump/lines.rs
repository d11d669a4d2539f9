//! Hands a parser one line at a time, so that the meter knows which line is being read.
//!
//! It blanks the pod logs that `kubectl cluster-info dump` writes between its lists.

use std::io::{self, BufRead, Cursor, Read};

use super::meter;

const START: &[u8] = b"==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
const FAREWELL: &[u8] = b"Cluster info dumped to ";
/// A longer line is handled in pieces.
const PIECE: u64 = 64 << 10;

pub struct MeteredLines<R> {
    text: R,
    piece: Cursor<Vec<u8>>,
    is_at_line_start: bool,
    /// The mark that ends the log which is being passed over. It names the pod, so
    /// another log's does not end it.
    awaited: Option<Vec<u8>>,
    /// The end of the log so far, because the mark may span two pieces.
    tail: Vec<u8>,
}

impl<R: BufRead> MeteredLines<R> {
    pub fn new(text: R) -> Self {
        Self {
            text,
            piece: Cursor::default(),
            is_at_line_start: true,
            awaited: None,
            tail: Vec::new(),
        }
    }
}

impl<R: BufRead> Read for MeteredLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            self.piece.set_position(0);
            let piece = self.piece.get_mut();
            piece.clear();
            if self.text.by_ref().take(PIECE).read_until(b'\n', piece)? == 0 {
                break;
            }
            let starts_line = self.is_at_line_start;
            self.is_at_line_start = piece.ends_with(b"\n");
            if starts_line
                && self.awaited.is_none()
                && let Some(pod) = piece.strip_prefix(START)
            {
                self.awaited = Some([END, pod.trim_ascii_end()].concat());
            }
            let is_log = self.awaited.is_some() || starts_line && piece.starts_with(FAREWELL);
            if let Some(mark) = &self.awaited {
                // A log that lacks its last line break has the mark at the end of that line.
                self.tail
                    .drain(..self.tail.len().saturating_sub(mark.len()));
                self.tail.extend(&*piece);
                if self.tail.trim_ascii_end().ends_with(mark) {
                    self.awaited = None;
                }
            }
            if is_log {
                // The line break stays, so that lines keep their numbers.
                piece.retain(|byte| *byte == b'\n');
            }
            meter::with(|meter| meter.read(piece.len(), starts_line)).map_err(io::Error::other)?;
        }
        self.piece.read(buffer)
    }
}
