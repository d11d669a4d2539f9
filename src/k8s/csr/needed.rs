//! Which pending CSRs a kubelet is still waiting for. A kubelet never deletes the ones that it has given up.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::{approved::ApprovedCsr, pending::Csr};
use crate::policy::{Entry, Gate, Node, NodeName, View};

/// A kubelet makes a new CSR long before this. The CSR that superseded an older one is kept for as long.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// Each node's newest CSR of a kind, unless the node has got what it asked for or is gone.
pub fn still_needed<'c>(
    pending: impl IntoIterator<Item = &'c Csr>,
    approved: impl IntoIterator<Item = &'c ApprovedCsr>,
    view: &View<'_>,
    now: Timestamp,
) -> Vec<&'c Csr> {
    let mut newest: HashMap<(&NodeName, Gate), &Csr> = HashMap::new();
    for csr in pending
        .into_iter()
        .filter(|csr| csr.is_covered(view.config))
    {
        let known = newest.entry((&csr.node, csr.gate)).or_insert(csr);
        if csr.meta.order() > known.meta.order() {
            *known = csr;
        }
    }
    for approved in approved {
        let key = (&approved.node, approved.gate);
        let is_superseded = |csr: &&Csr| {
            let created = csr.meta.creation_timestamp;
            created < approved.order.0
                || created == approved.order.0 && !asks_for_stored_ips(csr, view)
        };
        if newest.get(&key).is_some_and(is_superseded) {
            newest.remove(&key);
        }
    }

    let is_needed = |csr: &&Csr| {
        let is_recent = csr
            .meta
            .creation_timestamp
            .is_none_or(|created| now.duration_since(created) < ABANDONED_AFTER);
        let node = view.node(&csr.node);
        match csr.gate {
            Gate::Client => is_recent && !node.is_some_and(|node| node.is_ready),
            _ => is_recent && node.is_some(),
        }
    };
    let mut needed: Vec<_> = newest.into_values().filter(is_needed).collect();
    needed.sort_by_key(|csr| &csr.meta.name);
    needed
}

/// A kubelet asks for the addresses on its Node, and asks again when they change.
fn asks_for_stored_ips(csr: &Csr, view: &View<'_>) -> bool {
    let stored: Vec<_> = view
        .node(&csr.node)
        .into_iter()
        .flat_map(Node::ips)
        .collect();
    let mut asked = csr.sans.iter().flatten().filter_map(Entry::ip);
    csr.gate == Gate::Serving && asked.all(|ip| stored.contains(&ip))
}
