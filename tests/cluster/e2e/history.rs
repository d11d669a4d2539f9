//! Every version of the Node that was stored, so that "never" is checked and not sampled.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{
    Actor, eventually,
    node::{NODES, addresses_of},
    process::{Task, background},
};

/// What matters here of one version of the Node.
#[derive(Clone, Debug)]
pub struct State {
    pub addresses: String,
    /// The Ready condition's status: `True`, `False` or `Unknown`.
    pub ready: String,
    /// Whether it has the taint that gets pods evicted from a silent node.
    pub unreachable: bool,
    version: Value,
}

pub struct History {
    states: Arc<Mutex<Vec<State>>>,
    admin: Actor,
    path: String,
    _watch: Task,
}

impl State {
    fn of(node: &Value) -> Self {
        let find = |list: &Value, key: &str, value: &str| {
            list.as_array()?.iter().find(|it| it[key] == value).cloned()
        };
        let ready = find(&node["status"]["conditions"], "type", "Ready").unwrap_or_default();
        Self {
            addresses: addresses_of(node),
            ready: ready["status"].as_str().unwrap_or_default().to_owned(),
            unreachable: find(
                &node["spec"]["taints"],
                "key",
                "node.kubernetes.io/unreachable",
            )
            .is_some(),
            version: node["metadata"]["resourceVersion"].clone(),
        }
    }
}

impl History {
    pub fn record(admin: &Actor, node: &str) -> Self {
        let states = Arc::<Mutex<Vec<State>>>::default();
        let recorded = states.clone();
        let nodes = Api::<Node>::all(admin.client());
        let watch = background(async move {
            let Err(error) = follow(&nodes, &recorded).await;
            eprintln!("the Node watch has ended: {error:#}");
        });
        Self {
            states,
            admin: admin.clone(),
            path: format!("{NODES}/{node}"),
            _watch: watch,
        }
    }

    /// The Node as it is stored now.
    pub async fn now(&self) -> Result<State> {
        Ok(State::of(&self.admin.get(&self.path).await?))
    }

    /// The versions from the end of the last call up to the present one, both included.
    pub async fn take(&self) -> Result<Vec<State>> {
        let now = self.now().await?;
        eventually("the Node watch to catch up", async || {
            let mut states = self.states.lock();
            let last = states
                .iter()
                .position(|state| state.version == now.version)
                .context("it is behind")?;
            let taken = states[..=last].to_vec();
            states.drain(..last);
            Ok(taken)
        })
        .await
    }
}

/// The server ends each watch after a few minutes, so this resumes it.
async fn follow(nodes: &Api<Node>, states: &Mutex<Vec<State>>) -> Result<Infallible> {
    let mut position = nodes
        .list(&ListParams::default())
        .await?
        .metadata
        .resource_version
        .unwrap_or_default();
    loop {
        let mut events = nodes
            .watch(&WatchParams::default(), &position)
            .await?
            .boxed();
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(node) | WatchEvent::Modified(node) => {
                    position = node.resource_version().unwrap_or_default();
                    states.lock().push(State::of(&json!(node)));
                }
                WatchEvent::Bookmark(mark) => position = mark.metadata.resource_version,
                WatchEvent::Deleted(_) => {}
                WatchEvent::Error(status) => bail!("{status:?}"),
            }
        }
    }
}
