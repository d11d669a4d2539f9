//! Checks a bootstrap token's client CSR before anybody can approve it.

use super::{client::node_exists, evidence::CacheState};
use crate::policy::{
    cluster::{IndexKey, View},
    config::Guard,
    matching,
    model::{Gate, NodeName, ProviderId, Reason},
    verdict::Verdict,
};

impl View<'_> {
    /// What the webhook says about a bootstrap token's client CSR. `is_running` is whether the node's Lease is fresh.
    /// `None` if the answer needs records that cannot be read.
    pub fn review_join(
        &self,
        name: &NodeName,
        is_running: bool,
        cache: CacheState,
    ) -> Option<Verdict> {
        match self.config.node_client_cert.guard {
            Guard::Running | Guard::Strict if is_running => {
                Some(Verdict::node_is_running(name.clone()))
            }
            Guard::Running | Guard::Disabled => Some(Verdict::new(Gate::Client, name.clone())),
            Guard::Strict if cache == CacheState::Current => Some(strict(self, name)),
            Guard::Strict => None,
        }
    }
}

fn strict(view: &View<'_>, name: &NodeName) -> Verdict {
    let mut verdict = Verdict::new(Gate::Client, name.clone());
    if view.has_machines() {
        verdict = view.client(name, Some(view.now));
    } else {
        verdict.violations.extend(node_exists(view, name, None));
    }
    if verdict.matched.step.is_none() && awaits_a_nameless_host(view) {
        verdict
            .violations
            .retain(|violation| violation.reason != Reason::NoMachine);
    }
    // `nodevet recover` needs a stored CSR, and this one is never stored.
    for violation in &mut verdict.violations {
        let fix = match violation.reason {
            Reason::NodeExists => "delete that Node if its host was reinstalled",
            Reason::MachineBound | Reason::OutsideWindow => {
                "replace the Machine, or set nodeClientCert.guard to running while this host joins"
            }
            _ => continue,
        };
        violation.fix = fix.into();
    }
    verdict
}

/// Under Metal3 a Machine lists nothing until its Node exists, and a MachinePool's hosts have no Machine at all.
fn awaits_a_nameless_host(view: &View<'_>) -> bool {
    let has_node = |id: &String| {
        view.nodes(IndexKey::Provider(ProviderId::new(id)))
            .may_have(|_| true)
    };
    matching::hosts(view, [IndexKey::AwaitsAddresses])
        .may_have(|host| host.is_joining() && host.names().next().is_none())
        || !view.facts().pools.keys().all(has_node)
}
