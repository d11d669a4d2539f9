//! The Node writes that the webhook is denying or repairing now, as its Events tell.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::{
    api_server::UntypedObject,
    terminal::{BAD, HEADING, MILD, age, first_few, paint},
};
use crate::{
    k8s::{
        client::{ApiError, ApiSource, Connection, CreationOrder},
        denial::{self, RefusedWrite, WriteAction},
        inventory::objects::NodeObject,
    },
    policy::{Cluster, NodeName, Reason},
    text,
};

/// A cloud controller sends a denied write again after 5 minutes.
const SLOWEST_RETRY_SECONDS: u64 = 360;
const READS_AT_ONCE: usize = 8;

/// Every string in it is printable.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    pub node: String,
    pub action: WriteAction,
    pub reason: Reason,
    /// What the writer sent.
    pub addresses: Vec<String>,
    /// False if the Node could not even be created.
    pub exists: bool,
    /// The fault and its fix, in the webhook's words.
    pub message: String,
    /// Of the Event.
    pub age_seconds: i64,
}

/// The newest of each node.
#[derive(Default)]
pub struct Denials(BTreeMap<String, Denial>);

impl Denials {
    /// There are none in files. A caller who may not list Events gets a warning.
    pub async fn read_or_warn(connection: Option<&Connection>, cluster: &Cluster) -> Self {
        let Some(connection) = connection else {
            return Self::default();
        };
        let denials = Self::read(connection, cluster).await;
        denials.unwrap_or_else(|error| {
            warn!("denied writes are not shown, because Events cannot be listed: {error}");
            Self::default()
        })
    }

    pub async fn read(connection: &Connection, cluster: &Cluster) -> Result<Self, ApiError> {
        let now = connection.now();
        let mut newest: BTreeMap<String, WriteEvent> = BTreeMap::new();
        let keep_newest = |object| {
            if let Some(event) = WriteEvent::read(object, cluster, now)
                && newest
                    .get(&event.denial.node)
                    .is_none_or(|known| known.order <= event.order)
            {
                newest.insert(event.denial.node.clone(), event);
            }
        };
        let events = ApiSource::v1(connection, "", "events");
        let events = events.selecting(Some("default"), Some(denial::KEY));
        events.list("v1", keep_newest).await?;

        // A kubelet that was put right sends what is stored already, so only its heartbeat shows that.
        let nodes = ApiSource::v1(connection, "", "nodes");
        let reads = newest.into_iter().map(async |(name, event)| {
            if let Some(heartbeat) = event.heartbeat
                && let Ok(Some(node)) = nodes.get::<NodeObject>("v1", &name).await
                && node.heartbeat() != heartbeat
            {
                return None;
            }
            Some((name, event.denial))
        });
        let current: Vec<_> = stream::iter(reads)
            .buffer_unordered(READS_AT_ONCE)
            .collect()
            .await;
        Ok(Self(current.into_iter().flatten().collect()))
    }

    pub fn of(&self, node: &str) -> Option<&Denial> {
        self.0.get(node)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Denial> + Clone {
        self.0.values()
    }
}

impl Denial {
    /// Such as `write denied: NotOnMachine`.
    pub fn summary(&self) -> String {
        let style = match self.action {
            WriteAction::Denied => BAD,
            WriteAction::Repaired => MILD,
        };
        let what = if self.exists { "write" } else { "CREATE" };
        paint(style, format!("{what} {}: {}", self.action, self.reason))
    }
}

/// For each cause, its first denial and the names of the nodes that have it.
pub fn grouped<'a>(denials: impl Iterator<Item = &'a Denial> + Clone) -> Vec<(&'a Denial, String)> {
    let cause = |it: &&Denial| (it.action, it.reason, it.exists);
    let with_nodes = |first| {
        let alike = denials.clone().filter(|it| cause(it) == cause(&first));
        (first, first_few(alike.map(|it| &it.node)))
    };
    denials.clone().unique_by(cause).map(with_nodes).collect()
}

/// One paragraph for each cause.
pub fn write_all(out: &mut dyn Write, denials: &[Denial]) -> io::Result<()> {
    if denials.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}", paint(HEADING, "What nodevet is refusing now"))?;
    for (first, nodes) in grouped(denials.iter()) {
        writeln!(out, "  {nodes}: {}", first.summary())?;
        writeln!(out, "    {} ago: {}", age(first.age_seconds), first.message)?;
    }
    writeln!(out)
}

struct WriteEvent {
    denial: Denial,
    /// The Node's at the time, if its kubelet's write was denied.
    heartbeat: Option<String>,
    order: CreationOrder,
}

impl WriteEvent {
    /// Also `None` once a lasting fault would have a newer Event, or the Node's addresses have
    /// changed.
    fn read(event: UntypedObject, cluster: &Cluster, now: Timestamp) -> Option<Self> {
        let UntypedObject { meta, fields } = event;
        let record = fields["metadata"]["annotations"][denial::KEY].as_str()?;
        let write: RefusedWrite = serde_json::from_str(record).ok()?;
        let node: NodeName = fields["involvedObject"]["name"].as_str()?.parse().ok()?;
        let created = meta.creation_timestamp?;
        let age_seconds = now.duration_since(created).as_secs().max(0);
        let longest = write.refresh_seconds.saturating_add(SLOWEST_RETRY_SECONDS);
        let stored = cluster
            .node(&node)
            .map(|it| denial::address_list(&it.addresses));
        if age_seconds.unsigned_abs() > longest || stored != write.kept {
            return None;
        }
        let message = fields["message"]
            .as_str()?
            .strip_prefix(&format!("{}: ", write.action))?;
        Some(Self {
            denial: Denial {
                node: node.to_string(),
                action: write.action,
                reason: Reason::deserialize(&fields["reason"]).ok()?,
                addresses: write.written.iter().map(|it| text::excerpt(it)).collect(),
                exists: write.kept.is_some(),
                message: text::clip(&text::printable(message), 1500),
                age_seconds,
            },
            heartbeat: write.heartbeat,
            order: meta.order(),
        })
    }
}
