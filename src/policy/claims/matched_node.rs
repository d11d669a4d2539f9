//! A node with everything that can give it an address: its Machine, its label and its grants.

use std::{cell::RefCell, collections::HashMap, net::IpAddr, rc::Rc};

use jiff::SignedDuration;

use crate::policy::{
    cluster::{IndexKey, View},
    config::{Config, NodeGrants},
    matching::{self, Candidates, Host, Step},
    model::{AddressDigest, AddressSet, Entry, MachineId, Node, NodeName, PrimaryIps, Role},
};

/// How long a Node must not be Ready before its host counts as gone, if nothing else says so.
const GONE_AFTER: SignedDuration = SignedDuration::from_mins(10);

pub struct MatchedNode<'a> {
    pub view: &'a View<'a>,
    pub config: &'a Config,
    pub name: &'a NodeName,
    /// The stored Node, or the incoming one on a CREATE. A status write can forge its `spec`.
    pub node: &'a Node,
    pub candidates: Candidates<'a>,
    /// The Machine that its IPs are checked against. One that lists no IP counts as none.
    pub host: Option<Host<'a>>,
    /// What its one Machine lists.
    pub listed: AddressSet<'a>,
    /// What its Node stores.
    pub stored: AddressSet<'a>,
    /// What a trusted writer has written, or is writing.
    pub trusted: AddressSet<'a>,
    pub grants: NodeGrants<'a>,
    /// Where the stored Node is reached.
    pub primary_ips: PrimaryIps<'a>,
    /// The older Node that has the same providerID. What the cloud says of this Node is then that one's.
    pub original: Option<&'a Node>,
    /// Each rival is matched once, however many addresses it shares with this node.
    rivals: RefCell<HashMap<&'a NodeName, Rc<Self>>>,
    nodes_of_rivals: RefCell<HashMap<&'a MachineId, Vec<&'a Node>>>,
}

impl<'a> MatchedNode<'a> {
    /// For a certificate.
    pub fn strict(view: &'a View<'a>, node: &'a Node) -> Self {
        Self::with(view, node, matching::find(view, node))
    }

    /// For a stored Node's own addresses. The Node is not held to a Machine that is likely another cluster's.
    pub fn lenient(view: &'a View<'a>, node: &'a Node) -> Self {
        Self::with(view, node, matching::find_unless_namesake(view, node))
    }

    pub fn with(view: &'a View<'a>, node: &'a Node, candidates: Candidates<'a>) -> Self {
        let config = view.config;
        let machine = candidates.single();
        let mut trusted = AddressSet::new();
        if label_fits(config, node, &node.addresses) {
            trusted = AddressDigest::covered(&node.addresses);
        }
        Self {
            view,
            config,
            name: &node.name,
            node,
            host: machine.filter(|host| host.has_ips() || candidates.has_provider_conflict),
            listed: machine.map(Host::addresses).unwrap_or_default(),
            stored: node.addresses.iter().filter_map(Entry::address).collect(),
            trusted,
            grants: config.extra_addresses.to(&node.name),
            primary_ips: PrimaryIps::of(&node.addresses),
            original: original(view, node, machine),
            rivals: RefCell::default(),
            nodes_of_rivals: RefCell::default(),
            candidates,
        }
    }

    pub(super) fn match_rival(&self, rival: &'a Node) -> Rc<Self> {
        let mut known = self.rivals.borrow_mut();
        let find = || Rc::new(Self::lenient(self.view, rival));
        known.entry(&rival.name).or_insert_with(find).clone()
    }

    pub(super) fn nodes_of_rival(&self, rival: Host<'a>) -> Vec<&'a Node> {
        let mut known = self.nodes_of_rivals.borrow_mut();
        let find = || matching::nodes_of(rival, self.name);
        known.entry(rival.id()).or_insert_with(find).clone()
    }

    pub fn is_vip(&self, ip: IpAddr) -> bool {
        self.view.facts().vips.contains(&ip)
    }

    /// On OpenShift a kubelet can label its own Node, so a role on the Machine comes first. But any kubelet can copy
    /// an unbound Machine's providerID or IPs.
    pub fn is_control_plane(&self) -> bool {
        if let Some(host) = self.candidates.single()
            && (self.candidates.step == Some(Step::NodeRef) || host.has_name(self.name))
            && let Some(role) = host.copies().find_map(|machine| machine.role)
        {
            return role == Role::ControlPlane;
        }
        self.node.is_control_plane
    }

    /// Whether `approveIn` applies to it.
    pub fn is_in_approve_in(&self, ip: IpAddr) -> bool {
        let settings = &self.config.nodes_without_machine;
        self.host.is_none()
            && !self.candidates.is_ambiguous()
            && settings.approve_in.contains(ip)
            && (!settings.pools_only || self.pool().is_some())
    }

    /// The MachinePool that lists the node's providerID.
    pub fn pool(&self) -> Option<&'a str> {
        if self.original.is_some() {
            return None;
        }
        let id = self.node.provider_id.as_ref()?.to_ascii_lowercase();
        Some(self.view.facts().pools.get(&id)?)
    }
}

fn original<'a>(view: &View<'a>, node: &Node, machine: Option<Host<'_>>) -> Option<&'a Node> {
    if machine.is_some_and(|host| host.machine.agrees_with(node)) {
        return None;
    }
    let twins = view.nodes(IndexKey::Provider(node.provider()?));
    twins.items.into_iter().find(|twin| {
        let is_older =
            twin.created.is_some() && (node.created.is_none() || twin.created < node.created);
        is_older && twin.name != node.name && !is_gone(view, twin, node)
    })
}

/// Whether `old` stopped being Ready before `new` was made, or long ago.
pub(super) fn is_gone(view: &View<'_>, old: &Node, new: &Node) -> bool {
    let is_replaced = !old.is_starting && new.created > old.not_ready_since;
    !old.is_ready && (is_replaced || view.has_passed(GONE_AFTER, old.not_ready_since))
}

/// Whether the Node has a label that says that a trusted writer wrote `entries`.
pub fn label_fits(config: &Config, node: &Node, entries: &[Entry]) -> bool {
    let Some(digest) = &node.digest else {
        return false;
    };
    let wrote_them =
        |writer: &String| AddressDigest::of(&node.name, &node.uid, writer, entries) == *digest;
    let awaits_refresh = entries.iter().any(|entry| entry.is_refresh_of(&node.name));
    !awaits_refresh && config.trusted_writers.iter().any(wrote_them)
}
