//! What the webhook, the approver and the drift audit of one cluster share.

use std::sync::Arc;

use super::telemetry::{BlindSpots, Metrics, Notices};
use crate::{
    k8s::{
        client::Connection,
        inventory::{Inventory, LiveReader},
    },
    policy::NodeName,
};

pub struct ClusterContext {
    pub connection: Connection,
    pub inventory: Arc<Inventory>,
    pub live: LiveReader,
    pub notices: Notices,
    pub blind_spots: BlindSpots,
    pub metrics: Arc<Metrics>,
}

impl ClusterContext {
    /// Whether the cached Node is Ready.
    pub fn is_ready(&self, node: &NodeName) -> bool {
        self.inventory
            .read(|view| view.node(node).is_some_and(|node| node.is_ready))
    }
}
