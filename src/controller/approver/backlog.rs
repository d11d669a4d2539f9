//! The kubelet CSRs of a cluster, as the watch reports them.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use jiff::SignedDuration;
use parking_lot::Mutex;

use super::{foreign::ForeignApprovals, identities::Identities};
use crate::{
    controller::context::ClusterContext,
    k8s::{
        client::{Object, SyncStatus, Update},
        csr::{ApprovedCsr, Csr, CsrObject, still_needed},
    },
    policy::Gate,
};

/// The `source` label of its metrics.
const SOURCE: &str = "csrs";

/// Every pending or approved CSR for a kubelet signer.
pub struct Backlog {
    context: Arc<ClusterContext>,
    csrs: Mutex<KnownCsrs>,
    pub(super) identities: Arc<Identities>,
    foreign: ForeignApprovals,
}

#[derive(Default)]
struct KnownCsrs {
    pending: HashMap<Arc<str>, Arc<Csr>>,
    approved: HashMap<Arc<str>, ApprovedCsr>,
    is_current: bool,
}

impl Backlog {
    pub(super) fn new(context: &Arc<ClusterContext>, identities: Arc<Identities>) -> Self {
        context.metrics.set_synced(SOURCE, false);
        Self {
            context: context.clone(),
            csrs: Mutex::default(),
            identities,
            foreign: ForeignApprovals::start(context),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Csr>> {
        self.csrs.lock().pending.get(name).cloned()
    }

    /// Whether every approved identity has been seen.
    pub(super) fn is_current(&self) -> bool {
        self.csrs.lock().is_current
    }

    /// Brings the gauges up to date for a scrape.
    pub fn measure(&self) {
        let ClusterContext {
            inventory, metrics, ..
        } = &*self.context;
        let pending = self.csrs.lock().pending.values().cloned().collect_vec();
        let pending = || pending.iter().map(Arc::as_ref);
        let approved = self.csrs.lock().approved.values().cloned().collect_vec();
        let now = inventory.now();

        let needed = inventory.read(|view| still_needed(pending(), &approved, view, now));
        for gate in [Gate::Serving, Gate::Client] {
            let count = needed.iter().filter(|csr| csr.gate == gate).count();
            metrics
                .pending_csrs
                .get_or_create(&[("gate", gate.into())])
                .set(count as i64);
        }
        let config = inventory.config();
        let an_hour_ago = Some(now - SignedDuration::from_hours(1));
        let recent = pending()
            .filter(|csr| csr.is_covered(&config) && csr.meta.creation_timestamp > an_hour_ago);
        metrics.mapi_current_pending.set(recent.count() as i64);
        metrics.set_objects(SOURCE, pending().count());
    }

    /// Returns the CSR's name if it is pending, or was until now.
    pub(super) fn apply(&self, update: Update<CsrObject>) -> Option<Arc<str>> {
        let (name, object): (Arc<str>, _) = match update {
            Update::Put(object) => (object.meta().name.as_str().into(), Some(object)),
            Update::Delete(key) => (key.name.into(), None),
            Update::SyncStatus(status) => {
                let is_current = matches!(status, SyncStatus::Current(_));
                self.csrs.lock().is_current = is_current;
                self.context.metrics.set_synced(SOURCE, is_current);
                return None;
            }
        };
        let known = self.get(&name);
        // A new list repeats what is known, and a signature is costly to check.
        if let (Some(known), Some(object)) = (&known, &object)
            && known.meta.resource_version == object.meta().resource_version
        {
            return None;
        }
        self.set_approved(&name, object.as_ref(), known.is_some());

        let csr = object.and_then(CsrObject::pending_within_limits);
        let pending = &mut self.csrs.lock().pending;
        match csr {
            Some(csr) => _ = pending.insert(name.clone(), Arc::new(csr)),
            None => _ = pending.remove(&name)?,
        }
        Some(name)
    }

    fn set_approved(&self, name: &Arc<str>, object: Option<&CsrObject>, was_pending: bool) {
        let old = self.csrs.lock().approved.remove(name);
        let new = object.and_then(CsrObject::approved);
        if let (None, Some(object)) = (&old, object) {
            self.foreign.offer(object, was_pending);
        }
        let old_identity = old.and_then(|old| old.identity);
        let new_identity = new.as_ref().and_then(|new| new.identity.clone());
        if old_identity != new_identity {
            if let Some(identity) = old_identity {
                self.identities.csr_deleted(*identity);
            }
            if let Some(identity) = new_identity {
                self.identities.csr_approved(*identity);
            }
        }
        if let Some(new) = new {
            self.csrs.lock().approved.insert(name.clone(), new);
        }
    }
}
