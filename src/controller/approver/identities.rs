//! Remembers which name each joining Machine has given out, for longer than Kubernetes keeps the approved CSR.
//!
//! The records are in memory, and in an annotation of a Lease so that they survive a restart.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use itertools::Itertools;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    sync::{Notify, mpsc, watch},
    time::sleep,
};
use tracing::{debug, info};

use crate::{
    controller::{context::ClusterContext, handle::ObjectHandle},
    k8s::{
        client::ApiError,
        inventory::{Health, Inventory},
    },
    limits::Backoff,
    policy::{Identity, config::ApproverMode},
};

const NAMESPACE: &str = "kube-system";
const LEASE: &str = "nodevet-identities";
const ANNOTATION: &str = "nodevet.internal/identities-v1";
/// An object's annotations may take 256 KiB. Records past this many are in memory only.
const MAX_SAVED: usize = 250;
/// Between two writes, so that a large scale-up costs few.
const WRITE_PAUSE: Duration = Duration::from_secs(1);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Identities {
    inventory: Arc<Inventory>,
    events: mpsc::UnboundedSender<CsrEvent>,
    /// Those that no longer need their CSR.
    pinned: Mutex<BTreeMap<Arc<str>, Identity>>,
    changed: Notify,
    is_loaded: AtomicBool,
}

enum CsrEvent {
    Approved(Identity),
    Deleted(Identity),
}

#[derive(Deserialize, PartialEq, Serialize)]
struct SavedIdentity {
    node: String,
    machine: Option<Box<str>>,
    uid: Option<Box<str>>,
}

impl Identities {
    pub fn start(context: &ClusterContext, is_leader: watch::Receiver<bool>) -> Arc<Self> {
        let connection = &context.connection;
        let (events, receiver) = mpsc::unbounded_channel();
        let identities = Arc::new(Self {
            inventory: context.inventory.clone(),
            events,
            pinned: Mutex::default(),
            changed: Notify::new(),
            is_loaded: AtomicBool::new(false),
        });
        connection.spawn(
            "the record of identities",
            identities.clone().pin_all(receiver),
        );
        connection.spawn(
            "the saving of identities",
            identities
                .clone()
                .keep_saved(ObjectHandle::new(connection, NAMESPACE, LEASE), is_leader),
        );
        identities
    }

    /// Whether the saved records have been read since this replica began to lead.
    pub fn is_loaded(&self) -> bool {
        self.is_loaded.load(Ordering::Acquire)
    }

    pub fn csr_approved(&self, identity: Identity) {
        self.inventory
            .set_identity(&identity.key, Some(identity.clone()));
        _ = self.events.send(CsrEvent::Approved(identity));
    }

    /// The identity counts until it has been pinned.
    pub fn csr_deleted(&self, identity: Identity) {
        _ = self.events.send(CsrEvent::Deleted(identity));
    }

    async fn pin_all(self: Arc<Self>, mut events: mpsc::UnboundedReceiver<CsrEvent>) {
        let mut health = self.inventory.health();
        while let Some(event) = events.recv().await {
            _ = health.wait_for(Health::has_synced).await;
            let (CsrEvent::Approved(identity) | CsrEvent::Deleted(identity)) = &event;
            if self.pin(identity) {
                self.changed.notify_one();
            }
            match event {
                CsrEvent::Approved(identity) => self
                    .inventory
                    .set_identity(&identity.key.clone(), Some(identity)),
                CsrEvent::Deleted(identity) => self.inventory.set_identity(&identity.key, None),
            }
        }
    }

    /// Returns whether that is a new record.
    fn pin(&self, identity: &Identity) -> bool {
        let Some(pinned) = self.inventory.read(|view| view.pin_identity(identity)) else {
            return false;
        };
        self.inventory
            .set_identity(&pinned.key, Some(pinned.clone()));
        self.pinned
            .lock()
            .insert(pinned.key.clone(), pinned.clone())
            != Some(pinned)
    }

    /// Forgets the Machines that are bound, gone or past the window.
    fn prune(&self) {
        self.pinned.lock().retain(|key, identity| {
            let is_needed = self
                .inventory
                .read(|view| view.pin_identity(identity))
                .is_some();
            if !is_needed {
                self.inventory.set_identity(key, None);
            }
            is_needed
        });
    }

    async fn keep_saved(
        self: Arc<Self>,
        handle: ObjectHandle<Lease>,
        mut is_leader: watch::Receiver<bool>,
    ) {
        let mut health = self.inventory.health();
        let mut backoff = Backoff::default();
        let mut is_forbidden = false;
        loop {
            _ = health.wait_for(Health::is_current).await;
            self.prune();
            if *is_leader.borrow_and_update() {
                match self.synchronize(&handle).await {
                    Ok(()) => backoff.reset(),
                    Err(error) if error.code() == Some(403) => {
                        if !std::mem::replace(&mut is_forbidden, true) {
                            info!(
                                "doing without the Lease {NAMESPACE}/{LEASE}, which keeps identities through a restart: {error}"
                            );
                        }
                        self.is_loaded.store(true, Ordering::Release);
                    }
                    Err(error) => {
                        debug!("cannot keep the Lease {NAMESPACE}/{LEASE}: {error}");
                        backoff.wait().await;
                        continue;
                    }
                }
            } else {
                self.is_loaded.store(false, Ordering::Release);
            }

            let has_records = !self.pinned.lock().is_empty();
            let changed = async {
                sleep(WRITE_PAUSE).await;
                self.changed.notified().await;
            };
            tokio::select! {
                () = changed => {}
                () = sleep(PRUNE_INTERVAL), if has_records => {}
                Ok(()) = is_leader.changed() => {}
            }
        }
    }

    /// Takes in the saved records, and saves those that it has besides.
    async fn synchronize(&self, handle: &ObjectHandle<Lease>) -> Result<(), ApiError> {
        let mut lease = handle.get().await?;
        let annotations = lease.annotations_mut();
        let json = annotations.get(ANNOTATION).map_or("[]", String::as_str);
        let saved: Vec<SavedIdentity> = serde_json::from_str(json).unwrap_or_default();
        for record in &saved {
            if let Ok(node) = record.node.parse() {
                self.pin(&Identity {
                    key: Arc::default(),
                    node,
                    machine: record.machine.clone(),
                    machine_uid: record.uid.clone(),
                    created: None,
                });
            }
        }
        self.is_loaded.store(true, Ordering::Release);

        let to_saved = |identity: &Identity| SavedIdentity {
            node: identity.node.to_string(),
            machine: identity.machine.clone(),
            uid: identity.machine_uid.clone(),
        };
        let wanted = self
            .pinned
            .lock()
            .values()
            .take(MAX_SAVED)
            .map(to_saved)
            .collect_vec();
        if wanted == saved || self.inventory.config().approver != ApproverMode::Active {
            return Ok(());
        }
        annotations.insert(ANNOTATION.into(), json!(wanted).to_string());
        handle.put(&lease).await.map(drop)
    }
}
