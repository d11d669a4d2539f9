//! Bounds on retries and on work that other people's requests cause.

mod cpu;
mod memory;

use std::{
    hash::Hash,
    num::{NonZeroU32, NonZeroUsize},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{
    FutureExt,
    future::{BoxFuture, WeakShared},
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::sleep;

pub use self::{
    cpu::CpuAccount,
    memory::{MemoryAccount, MemoryBudget, MemoryError, Reservation},
};

/// Delays that double, with jitter.
pub struct Backoff {
    plan: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    /// From `first` up to about `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        let plan = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(longest)
            .without_max_times()
            .with_jitter();
        Self {
            plan,
            delays: plan.build(),
        }
    }

    /// The next delay.
    pub fn delay(&mut self) -> Duration {
        self.delays.next().unwrap_or_default()
    }

    /// Sleeps for the next delay.
    pub async fn wait(&mut self) {
        sleep(self.delay()).await;
    }

    /// Starts over, after a success.
    pub fn reset(&mut self) {
        self.delays = self.plan.build();
    }
}

impl Default for Backoff {
    /// Suits a call to an API server.
    fn default() -> Self {
        Self::new(Duration::from_millis(200), Duration::from_secs(5))
    }
}

/// How long to wait after this many 403s. The first may only mean that the server or the rights are a moment late.
pub fn after_refusals(count: usize) -> Duration {
    Duration::from_secs(match count {
        ..=1 => 3,
        2 => 20,
        3 => 60,
        _ => 300,
    })
}

/// A token bucket.
#[derive(Clone, Copy)]
pub struct Rate {
    /// How many may come at once.
    pub burst: u32,
    /// How long one takes to come back.
    pub refill: Duration,
}

impl Rate {
    /// A full bucket.
    pub fn limiter(self) -> DefaultDirectRateLimiter {
        let burst = NonZeroU32::new(self.burst).unwrap_or(NonZeroU32::MIN);
        RateLimiter::direct(
            Quota::with_period(self.refill)
                .unwrap_or(Quota::per_second(burst))
                .allow_burst(burst),
        )
    }
}

/// Hands out turns at a steady rate, first come first served. governor's own waiters race, so one of a thousand can
/// starve. Here they queue for tokio's fair lock.
pub struct FifoLimiter(tokio::sync::Mutex<DefaultDirectRateLimiter>);

impl FifoLimiter {
    pub fn per_second(turns: u32) -> Self {
        let rate = Rate {
            // The turns of the last 100 ms are made up for, so that a busy runtime does not lower the rate.
            burst: 1 + turns / 10,
            refill: Duration::from_secs(1) / turns,
        };
        Self(rate.limiter().into())
    }

    /// Waits for `delay`, and then for a turn.
    pub async fn wait_after(&self, delay: Duration) {
        sleep(delay).await;
        self.wait().await;
    }

    pub async fn wait(&self) {
        let limiter = self.0.lock().await;
        while let Err(next) = limiter.check() {
            sleep(next.wait_time_from(limiter.clock().now())).await;
        }
    }
}

/// A map that forgets what was used longest ago, and allocates only as it fills.
pub fn recent<Key: Hash + Eq, Value>() -> LruCache<Key, Value> {
    let mut cache = LruCache::unbounded();
    cache.resize(NonZeroUsize::MIN.saturating_add(16_383));
    cache
}

/// A rate for each node and one for all, so that one noisy node cannot use up everyone's share.
pub struct Budget {
    each: Rate,
    nodes: Mutex<LruCache<String, DefaultDirectRateLimiter>>,
    all: DefaultDirectRateLimiter,
}

impl Budget {
    /// A budget with nothing spent.
    pub fn new(each: Rate, all: Rate) -> Self {
        Self {
            each,
            nodes: Mutex::new(recent()),
            all: all.limiter(),
        }
    }

    /// Takes one from both buckets, if they have one.
    pub fn spend(&self, node: &str) -> bool {
        self.try_spend(node).is_ok()
    }

    /// Like [`Budget::spend`], and tells which bucket is empty.
    pub fn try_spend(&self, node: &str) -> Result<(), Spent> {
        self.nodes
            .lock()
            .get_or_insert_ref(node, || self.each.limiter())
            .check()
            .map_err(|_| Spent::ForThisNode)?;
        self.all.check().map_err(|_| Spent::ForAll)
    }
}

/// Whose share of a [`Budget`] is used up.
#[derive(Debug, PartialEq)]
pub enum Spent {
    ForThisNode,
    ForAll,
}

/// Lets callers who want the same thing at the same time share one call.
pub struct Coalescer<Key, Value>(Mutex<LruCache<Key, WeakShared<BoxFuture<'static, Value>>>>);

impl<Key: Hash + Eq, Value: Clone + Send + Sync> Coalescer<Key, Value> {
    pub fn new() -> Self {
        Self(Mutex::new(recent()))
    }

    /// Joins the call that is under way for `key`, or else makes this one.
    pub fn run(&self, key: Key, call: BoxFuture<'static, Value>) -> impl Future<Output = Value> {
        let mut calls = self.0.lock();
        let shared = calls
            .get(&key)
            .and_then(WeakShared::upgrade)
            .filter(|under_way| under_way.peek().is_none())
            .unwrap_or_else(|| call.shared());
        if let Some(weak) = shared.downgrade() {
            calls.put(key, weak);
        }
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(10));
        for _ in 0..2 {
            for least in [2, 4, 8, 10, 10] {
                assert!((least..=2 * least).contains(&backoff.delay().as_secs()));
            }
            backoff.reset();
        }
    }

    #[test]
    fn a_noisy_node_leaves_the_others_their_share() {
        let refill = Duration::from_secs(3600);
        let budget = Budget::new(Rate { burst: 2, refill }, Rate { burst: 3, refill });
        assert_eq!((0..100).filter(|_| budget.spend("noisy")).count(), 2);
        assert!(budget.spend("quiet"));
        assert_eq!(budget.try_spend("late"), Err(Spent::ForAll));
        assert_eq!(budget.try_spend("noisy"), Err(Spent::ForThisNode));
    }
}
