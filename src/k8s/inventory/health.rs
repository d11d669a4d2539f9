//! Whether the inventory is fit to decide by.

use std::collections::BTreeMap;

use super::table::Row;
use crate::{
    k8s::client::SyncStatus,
    policy::{CacheState, MachineApi},
};

/// The status of every source.
#[derive(Clone, Debug, Default)]
pub struct Health {
    pub(super) knows_nodes: bool,
    pub(super) machines: BTreeMap<MachineApi, SyncStatus>,
    /// The last version that each Machine API was read in.
    pub(super) versions: BTreeMap<MachineApi, String>,
    /// Whether the operator named the Machine APIs, which makes each of them required.
    pub(super) are_apis_named: bool,
    /// How many optional sources have yet to give a first answer.
    pub(super) awaited: usize,
    has_synced: bool,
}

impl Health {
    /// Whether the records have ever been complete.
    pub fn has_synced(&self) -> bool {
        self.has_synced
    }

    /// Whether they are complete and watched now.
    pub fn is_current(&self) -> bool {
        self.has_synced && self.knows_hosts()
    }

    /// The same, as the policy wants to know it.
    pub fn cache_state(&self) -> CacheState {
        if !self.has_synced {
            CacheState::Empty
        } else if !self.knows_machines() {
            CacheState::MachinesStale
        } else if !self.knows_nodes {
            CacheState::NodesStale
        } else {
            CacheState::Current
        }
    }

    /// Whether "no Machine" can be concluded.
    pub fn knows_machines(&self) -> bool {
        MachineApi::ALL.into_iter().all(|api| self.knows(api))
    }

    /// Whether Nodes are known, and each Machine API has at least been tried.
    pub fn has_tried_machines(&self) -> bool {
        self.knows_nodes && self.machines.len() == MachineApi::ALL.len()
    }

    pub(super) fn knows_hosts(&self) -> bool {
        self.knows_nodes && self.knows_machines()
    }

    pub(super) fn knows(&self, api: MachineApi) -> bool {
        match self.machines.get(&api) {
            Some(SyncStatus::Current(_) | SyncStatus::Absent) => true,
            // Rights to only one of two APIs say which one is meant.
            Some(SyncStatus::Forbidden) => !self.are_apis_named && !self.versions.is_empty(),
            Some(SyncStatus::Stale) | None => false,
        }
    }

    pub(super) fn set(&mut self, row: Row, status: SyncStatus) {
        match row {
            Row::Nodes => self.knows_nodes = status.is_current(),
            Row::Machines(api) => {
                if let SyncStatus::Current(version) = &status {
                    self.versions.insert(api, version.clone());
                }
                self.machines.insert(api, status);
            }
            Row::Facts(_) => {}
        }
        self.update();
    }

    pub(super) fn stop_awaiting(&mut self, sources: usize) {
        self.awaited = self.awaited.saturating_sub(sources);
        self.update();
    }

    fn update(&mut self) {
        self.has_synced |= self.awaited == 0 && self.knows_hosts();
    }
}
