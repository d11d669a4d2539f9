//! Requesters take turns, so that one with a thousand CSRs delays another by one.

use std::{collections::BTreeMap, sync::Arc};

use lru::LruCache;

/// A place in a requester's line. Later places have higher numbers.
pub type Ticket = u64;

pub struct FairQueue {
    /// Each requester's CSRs, with the requester that has waited longest first. No line is empty.
    lines: LruCache<String, BTreeMap<Ticket, Arc<str>>>,
    issued: Ticket,
}

impl Default for FairQueue {
    fn default() -> Self {
        Self {
            lines: LruCache::unbounded(),
            issued: 0,
        }
    }
}

impl FairQueue {
    pub fn push(&mut self, requester: &str, csr: Arc<str>) -> Ticket {
        self.issued += 1;
        // A peek leaves the requester's turn where it is.
        if let Some(line) = self.lines.peek_mut(requester) {
            line.insert(self.issued, csr);
        } else {
            self.lines
                .put(requester.into(), [(self.issued, csr)].into());
        }
        self.issued
    }

    pub fn pop(&mut self) -> Option<Arc<str>> {
        let (requester, mut line) = self.lines.pop_lru()?;
        let (_, csr) = line.pop_first()?;
        if !line.is_empty() {
            self.lines.put(requester, line);
        }
        Some(csr)
    }

    /// A standby takes no turns, so a CSR that goes must leave nothing behind.
    pub fn remove(&mut self, requester: &str, ticket: Ticket) {
        if let Some(line) = self.lines.peek_mut(requester) {
            line.remove(&ticket);
            if line.is_empty() {
                self.lines.pop(requester);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_requester_waits_for_one_csr_of_a_flood() {
        let mut queue = FairQueue::default();
        for csr in ["a1", "a2", "a3"] {
            queue.push("a", csr.into());
        }
        queue.push("b", "b1".into());

        let order: Vec<_> = std::iter::from_fn(|| queue.pop())
            .map(|csr| csr.to_string())
            .collect();
        assert_eq!(order, ["a1", "b1", "a2", "a3"]);
        assert!(queue.is_empty());
    }

    #[test]
    fn a_removed_csr_leaves_nothing_behind() {
        let mut queue = FairQueue::default();
        let first = queue.push("a", "a1".into());
        let second = queue.push("a", "a2".into());
        queue.remove("a", first);
        queue.remove("a", second);
        assert!(queue.is_empty());
    }
}
