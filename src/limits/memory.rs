//! Bounds the memory that the clusters of a fleet take, each by itself and all together.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// For one cluster's objects: those that are kept, and those that are arriving.
const CLUSTER_LIMIT: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum MemoryError {
    #[error("the cluster's objects exceed its share of {} MiB", CLUSTER_LIMIT >> 20)]
    Cluster,
    #[error(
        "all clusters together exceed the fleet's memory budget of {} MiB, and this cluster uses the most: raise the \
         pod's memory limit, and --fleet-memory-limit with it",
        .0 >> 20
    )]
    Fleet(usize),
}

/// One budget for all clusters. When it is used up, the cluster that uses the most is evicted.
pub struct MemoryBudget {
    limit: usize,
    usage: Mutex<Usage>,
}

/// An evicted account is no longer counted: its owner is about to free all that it holds.
#[derive(Default)]
struct Usage {
    last_id: u64,
    total: usize,
    accounts: HashMap<u64, (usize, CancellationToken)>,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,

            usage: Mutex::default(),
        })
    }

    pub fn open_account(self: &Arc<Self>) -> Arc<MemoryAccount> {
        let mut usage = self.usage.lock();
        usage.last_id += 1;
        let id = usage.last_id;
        let evicted = CancellationToken::new();
        usage.accounts.insert(id, (0, evicted.clone()));
        Arc::new(MemoryAccount {
            budget: self.clone(),
            id,
            evicted,
        })
    }
}

/// What one cluster uses of the budget.
pub struct MemoryAccount {
    budget: Arc<MemoryBudget>,
    id: u64,
    evicted: CancellationToken,
}

impl MemoryAccount {
    /// Waits until the cluster must free all that it holds.
    pub async fn evicted(&self) -> MemoryError {
        self.evicted.cancelled().await;
        MemoryError::Fleet(self.budget.limit)
    }

    fn change(&self, before: usize, after: usize) -> Result<(), MemoryError> {
        let limit = self.budget.limit;
        let usage = &mut *self.budget.usage.lock();
        if let Some((bytes, _)) = usage.accounts.get_mut(&self.id) {
            *bytes = *bytes - before + after;
            usage.total = usage.total - before + after;
            if after > before && *bytes > CLUSTER_LIMIT {
                return Err(MemoryError::Cluster);
            }
        }
        while usage.total > limit
            && let Some((&largest, _)) = usage.accounts.iter().max_by_key(|(_, (bytes, _))| bytes)
            && let Some((bytes, evicted)) = usage.accounts.remove(&largest)
        {
            usage.total -= bytes;
            evicted.cancel();
        }
        if after > before && self.evicted.is_cancelled() {
            return Err(MemoryError::Fleet(limit));
        }
        Ok(())
    }
}

impl Drop for MemoryAccount {
    fn drop(&mut self) {
        self.budget.usage.lock().accounts.remove(&self.id);
    }
}

/// Memory that counts against an account, if there is one, until this is dropped.
pub struct Reservation {
    account: Option<Arc<MemoryAccount>>,
    bytes: usize,
}

impl Reservation {
    pub fn new(account: Option<Arc<MemoryAccount>>) -> Self {
        Self { account, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Fails if it grows past a limit. The new size counts either way.
    pub fn resize(&mut self, bytes: usize) -> Result<(), MemoryError> {
        let before = std::mem::replace(&mut self.bytes, bytes);
        match &self.account {
            Some(account) if before != bytes => account.change(before, bytes),
            _ => Ok(()),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        _ = self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn reservations_share_a_clusters_limit_and_give_back_what_they_drop() {
        let account = MemoryBudget::new(usize::MAX).open_account();
        let mut first = Reservation::new(Some(account.clone()));
        let mut second = Reservation::new(Some(account));
        first.resize(CLUSTER_LIMIT).unwrap();
        assert_eq!(second.resize(1), Err(MemoryError::Cluster));
        drop(first);
        second.resize(CLUSTER_LIMIT).unwrap();
    }

    #[test]
    fn the_largest_cluster_makes_room_for_a_small_one() {
        let budget = MemoryBudget::new(100);
        let accounts = [(); 3].map(|()| budget.open_account());
        let [mut large, mut medium, mut small] =
            accounts.clone().map(|it| Reservation::new(Some(it)));
        large.resize(60).unwrap();
        medium.resize(35).unwrap();
        small.resize(10).unwrap();
        assert_eq!(
            accounts.map(|it| it.evicted().now_or_never().is_some()),
            [true, false, false]
        );
        assert_eq!(large.resize(61), Err(MemoryError::Fleet(100)));
        assert_eq!(medium.resize(95), Err(MemoryError::Fleet(100)));
    }
}
