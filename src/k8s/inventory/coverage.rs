//! Finds where an inventory holds less than the flags and the config expect of it.

use super::{Inventory, Sources};
use crate::{k8s::client::SyncStatus, text};

/// A way in which a nodevet that works checks less than it was told to. The message says what to do.
#[derive(
    Clone, Debug, Eq, PartialEq, strum::IntoStaticStr, strum::VariantNames, thiserror::Error,
)]
pub enum BlindSpot {
    #[error(
        "the server has no Machines of {0}, so no node is checked against one: install that API, or correct \
         --api-group-version"
    )]
    MachineApiAbsent(&'static str),
    #[error("no Machine {0}, so every node is judged as one that has none")]
    NoMachineSelected(String),
    #[error(
        "several clusters' Machines are in view and nothing tells which are this one's, so none is used: set \
         --machine-selector"
    )]
    OwnClusterUnknown,
    #[error("networks.primary holds no address of any node, so it decides nothing: correct it")]
    PrimaryNetworkUnused,
    #[error(
        "{0} cannot be read, so what is known of reserved addresses may be out of date: see the log for the cause"
    )]
    SourceUnreadable(String),
    #[error(
        "no Cluster is selected, so nothing is approved: check --fleet-selector and --fleet-namespace"
    )]
    NoClusterSelected,
}

impl Sources {
    pub fn blind_spots(&self, inventory: &Inventory) -> Vec<BlindSpot> {
        let mut found = Vec::new();
        for api in self.scope.apis.keys() {
            if inventory.health.borrow().machines.get(api) == Some(&SyncStatus::Absent) {
                found.push(BlindSpot::MachineApiAbsent(api.group()));
            }
        }
        if inventory.read(|view| view.is_cluster_undecided()) {
            found.push(BlindSpot::OwnClusterUnknown);
        }

        let config = inventory.config();
        let cluster = inventory.cluster.read();
        if cluster.machine_count() == 0
            && let Some(condition) = self.selection(cluster.nodes().len())
        {
            found.push(BlindSpot::NoMachineSelected(condition));
        }
        if cluster.has_no_node_on(&config.networks.primary) {
            found.push(BlindSpot::PrimaryNetworkUnused);
        }

        for (name, state) in self.workload.states().borrow().iter() {
            if !state.is_vital && state.status == Some(SyncStatus::Stale) {
                found.push(BlindSpot::SourceUnreadable(name.clone()));
            }
        }
        found
    }

    /// What a Machine must do to count, if the operator has narrowed that.
    fn selection(&self, nodes: usize) -> Option<String> {
        if self.member.is_some() {
            return (nodes > 0).then(|| "belongs to this Cluster".into());
        }
        let flags = [
            ("--machine-namespace", &self.scope.namespace),
            ("--machine-selector", &self.scope.selector),
        ];
        let given: Vec<_> = flags
            .iter()
            .filter_map(|(flag, value)| Some(format!("{flag}={}", text::excerpt(value.as_ref()?))))
            .collect();
        if given.is_empty() {
            return None;
        }
        Some(format!("matches {}", given.join(" and ")))
    }
}
