//! A cluster at one moment.

use std::collections::BTreeMap;

use crate::{
    approver::Csr,
    policy::{Cluster, MachineApi},
};

#[derive(Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    /// The pending CSRs of the kubelet signers, by name.
    pub csrs: BTreeMap<String, Csr>,
    /// How many Nodes and CSRs are missing because they could not be read.
    pub unreadable: usize,
}

impl Snapshot {
    pub fn machine_count(&self) -> usize {
        MachineApi::ALL.into_iter().map(|api| self.cluster.machines(api).count()).sum()
    }
}
