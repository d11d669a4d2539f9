//! Caps the open connections. A newcomer always gets a slot, so idle clients cannot shut the API server out.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 1024;
/// While fewer than this have yet to ask anything, they are taken for honest newcomers.
const NEWCOMERS: usize = 128;

#[derive(Clone)]
pub struct ConnectionLimiter(Arc<Mutex<OpenConnections>>);

/// By their numbers, each with the longest idle first.
struct OpenConnections {
    /// Those that have not asked anything yet.
    silent: LruCache<u64, CancellationToken>,
    known: LruCache<u64, CancellationToken>,
    last_number: u64,
}

/// One connection's place, until it is dropped.
pub struct ConnectionSlot {
    limiter: ConnectionLimiter,
    number: u64,
    pub evicted: CancellationToken,
}

impl ConnectionLimiter {
    pub fn new() -> Self {
        let open = OpenConnections {
            silent: LruCache::unbounded(),
            known: LruCache::unbounded(),
            last_number: 0,
        };
        Self(Arc::new(open.into()))
    }

    pub fn take(&self) -> ConnectionSlot {
        let open = &mut *self.0.lock();
        if open.silent.len() + open.known.len() >= MAX_CONNECTIONS {
            open.evict();
        }
        open.last_number += 1;
        let evicted = CancellationToken::new();
        open.silent.put(open.last_number, evicted.clone());
        ConnectionSlot {
            limiter: self.clone(),
            number: open.last_number,
            evicted,
        }
    }

    pub fn evict(&self) {
        self.0.lock().evict();
    }
}

impl OpenConnections {
    fn evict(&mut self) {
        let oldest = if self.silent.len() >= NEWCOMERS || self.known.is_empty() {
            self.silent.pop_lru()
        } else {
            self.known.pop_lru()
        };
        if let Some((_, evicted)) = oldest {
            evicted.cancel();
        }
    }
}

impl ConnectionSlot {
    pub fn note_request(&self) {
        let mut open = self.limiter.0.lock();
        open.silent.pop(&self.number);
        open.known.put(self.number, self.evicted.clone());
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut open = self.limiter.0.lock();
        open.silent.pop(&self.number);
        open.known.pop(&self.number);
    }
}
