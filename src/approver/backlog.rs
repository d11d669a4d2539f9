//! The pending CSRs, as the watch reports them.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{Csr, CsrObject, csr_source};
use crate::{
    api::{Connection, Object, Standing, Update},
    policy::{Config, Gate},
    telemetry::Metrics,
};

const SOURCE: [(&str, &str); 1] = [("source", "csrs")];

/// Every pending CSR for a kubelet signer, by name.
pub struct Backlog {
    pending: Mutex<HashMap<Arc<str>, Arc<Csr>>>,
    metrics: Arc<Metrics>,
}

impl Backlog {
    /// Starts the watch. The channel names each CSR that comes, changes or goes.
    pub fn follow(connection: &Connection, metrics: Arc<Metrics>) -> (Arc<Self>, mpsc::UnboundedReceiver<Arc<str>>) {
        metrics.inventory_synced.get_or_create(&SOURCE).set(0);
        let (changed, changes) = mpsc::unbounded_channel();
        let backlog = Arc::new(Self { pending: Mutex::default(), metrics });
        let shared = backlog.clone();
        connection.spawn(
            "the watch of CSRs",
            csr_source(connection).follow(move |update| {
                shared.apply(update).into_iter().for_each(|name| drop(changed.send(name)));
            }),
        );
        (backlog, changes)
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Csr>> {
        self.pending.lock().get(name).cloned()
    }

    /// Brings the gauges up to date for a scrape.
    pub fn measure(&self, config: &Config) {
        let (pending, metrics) = (self.pending.lock(), &self.metrics);
        let covered = || pending.values().filter(|csr| csr.is_covered(config));
        for gate in [Gate::Serving, Gate::Client] {
            let count = covered().filter(|csr| csr.gate == gate).count();
            metrics.pending_csrs.get_or_create(&[("gate", gate.into())]).set(count as i64);
        }
        let an_hour_ago = Timestamp::now() - SignedDuration::from_hours(1);
        let recent = covered().filter(|csr| csr.meta.creation_timestamp > Some(an_hour_ago)).count();
        metrics.mapi_current_pending.set(recent as i64);
        metrics.inventory_objects.get_or_create(&SOURCE).set(pending.len() as i64);
    }

    /// Returns the name of the CSR, if this is news.
    fn apply(&self, update: Update<CsrObject>) -> Option<Arc<str>> {
        let (name, csr): (Arc<str>, _) = match update {
            Update::Put(object) => {
                let meta = object.meta();
                // A new list repeats what is known, and a signature is costly to check.
                if self.get(&meta.name).is_some_and(|known| known.meta.resource_version == meta.resource_version) {
                    return None;
                }
                (meta.name.as_str().into(), object.pending())
            }
            Update::Delete(key) => (key.name.into(), None),
            Update::Standing(standing) => {
                self.metrics
                    .inventory_synced
                    .get_or_create(&SOURCE)
                    .set(matches!(standing, Standing::Current(_)).into());
                return None;
            }
        };
        let mut pending = self.pending.lock();
        match csr {
            Some(csr) => drop(pending.insert(name.clone(), Arc::new(csr))),
            None => drop(pending.remove(&name)?),
        }
        Some(name)
    }
}
