//! Under which mentions each kind of record is filed.

use std::sync::Arc;

use super::{Mention, Phase, Topic, index::Record, mention::Shelf};
use crate::policy::model::{
    Address, Entry, Identity, MAX_ADDRESSES, MachineId, NodeName, StoredMachine, StoredNode, dialled, label,
};

impl Record for StoredMachine {
    type Key = MachineId;

    fn key(&self) -> &MachineId {
        &self.machine.id
    }

    fn topics(&self) -> Vec<Topic> {
        let (machine, home) = (&self.machine, self.home());
        let node = machine.node.as_ref().map(NodeName::as_str);
        let phase = if node.is_some() { Phase::Settled } else { Phase::Unsettled };
        let addresses = machine.addresses.iter().map(|(_, address)| address);
        let names = addresses.clone().filter_map(Address::name).chain([&*machine.id.name]);
        let pairing = node.zip(machine.provider()).map(|(node, id)| Mention::Pairing(node, id).on(Shelf::Pairings));
        let mentions = [Mention::Called(&machine.id.name)]
            .into_iter()
            .chain(node.map(Mention::NodeRef).or(machine.provider().map(Mention::Provider)))
            .chain(addresses.map(|address| Mention::of(address, phase)))
            .chain(names.map(|name| Mention::Label(label(name), phase)));
        mentions.map(|mention| mention.on(Shelf::Machines(home.as_ref()))).chain(pairing).collect()
    }
}

impl Record for StoredNode {
    type Key = NodeName;

    fn key(&self) -> &NodeName {
        &self.node.name
    }

    fn topics(&self) -> Vec<Topic> {
        let (node, name) = (&self.node, self.node.name.as_str());
        let phase = if node.is_ready { Phase::Settled } else { Phase::Unsettled };
        let addresses = node.addresses.iter().take(MAX_ADDRESSES).filter_map(Entry::address);
        let mentions = [Mention::Called(name), Mention::Label(label(name), phase)]
            .into_iter()
            .chain(node.provider().map(Mention::Provider))
            .chain(dialled(&node.addresses).filter(|_| node.is_ready).filter_map(Entry::ip).map(Mention::Dialled))
            .chain(addresses.map(|address| Mention::of(address, phase)));
        mentions.map(|mention| mention.on(Shelf::Nodes)).collect()
    }
}

impl Record for Identity {
    type Key = Arc<str>;

    fn key(&self) -> &Arc<str> {
        &self.csr
    }

    fn topics(&self) -> Vec<Topic> {
        let by_name = Mention::Label(label(self.node.as_str()), Phase::Settled);
        vec![self.machine.as_deref().map_or(by_name, Mention::Called).on(Shelf::Identities)]
    }
}
