//! Writes notices as Events. It only ever creates, which is all that cluster-machine-approver's rights could allow.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::{Api, api::PostParams};
use tokio::{sync::mpsc, time::Instant};
use tracing::{debug, info};

use super::{Metrics, Notice, Subject};
use crate::{
    api::{Connection, within},
    limits::Backoff,
};

/// Where Events about cluster-wide objects live.
const NAMESPACE: &str = "default";
const ATTEMPTS: usize = 6;
/// How long to leave it after being refused the right.
const RESPITE: Duration = Duration::from_secs(300);

pub(super) async fn write(mut queue: mpsc::Receiver<Notice>, connection: Connection, metrics: Arc<Metrics>) {
    let mut refused_at: Option<Instant> = None;
    'notices: while let Some(notice) = queue.recv().await {
        if refused_at.is_some_and(|at| at.elapsed() < RESPITE) {
            continue;
        }
        let event = event(&notice);
        let mut backoff = Backoff::default();
        for _ in 0..ATTEMPTS {
            let api = Api::<Event>::namespaced(connection.client(), NAMESPACE);
            let Err(error) = within(api.create(&PostParams::default(), &event)).await else { continue 'notices };
            debug!("cannot write an Event: {error}");
            match error.code() {
                // Another replica has told it.
                Some(409) => continue 'notices,
                Some(403) => {
                    if refused_at.replace(Instant::now()).is_none() {
                        info!("doing without Events: {error}");
                    }
                    continue 'notices;
                }
                Some(400 | 404 | 422) => break,
                _ => backoff.wait().await,
            }
        }
        metrics.events_dropped.inc();
    }
}

fn event(notice: &Notice) -> Event {
    let node = notice.node.as_str();
    let (api_version, kind, name, uid) = match &notice.subject {
        // The kubelet uses the name as the uid, so `kubectl describe node` looks for that too.
        Subject::Node { uid } => ("v1", "Node", node, if uid.is_empty() { node } else { uid }),
        Subject::Csr { name, uid } => {
            ("certificates.k8s.io/v1", "CertificateSigningRequest", name.as_str(), uid.as_str())
        }
    };
    let now = Some(Time(Timestamp::now()));
    Event {
        // A CSR's name can be any text, so it is no part of the Event's.
        metadata: ObjectMeta { name: Some(format!("nodevet.{:016x}", notice.fingerprint())), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(api_version.into()),
            kind: Some(kind.into()),
            name: Some(name.into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(notice.reason.to_string()),
        message: Some(notice.message.clone()),
        source: Some(EventSource { component: Some("nodevet".into()), host: None }),
        reporting_component: Some("nodevet".into()),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    }
}
