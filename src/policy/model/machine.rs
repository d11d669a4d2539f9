//! What is kept of a Machine.

use std::{fmt, net::IpAddr, sync::Arc};

use jiff::Timestamp;

use super::{
    Address, AddressType, MAX_ADDRESSES, Node, NodeName, ProviderId, is_usable, providers_agree,
};
use crate::text;

/// An API that has Machines.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum MachineApi {
    /// OpenShift's Machine API.
    OpenShift,
    /// Cluster API.
    ClusterApi,
}

impl MachineApi {
    /// Both.
    pub const ALL: [Self; 2] = [Self::OpenShift, Self::ClusterApi];

    /// Its API group.
    pub fn group(self) -> &'static str {
        match self {
            Self::OpenShift => "machine.openshift.io",
            Self::ClusterApi => "cluster.x-k8s.io",
        }
    }

    /// The API of this group.
    pub fn of_group(group: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.group() == group)
    }
}

/// Tells a Machine from all others.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct MachineId {
    /// Its name.
    pub name: Arc<str>,
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its API.
    pub api: MachineApi,
}

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", text::excerpt(&self.namespace))?;
        }
        f.write_str(&text::excerpt(&self.name))
    }
}

/// A Cluster API cluster.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ClusterId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

/// What a Machine's labels say that its host is for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    /// It runs the API server.
    ControlPlane,
    /// It has another role.
    Worker,
}

/// The fields of a Machine that the policy reads.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Machine {
    /// Which one it is.
    pub id: MachineId,
    /// Tells it from an earlier Machine of that name.
    pub uid: Box<str>,
    /// The name of its Cluster API cluster. Empty if it has none.
    pub cluster: Arc<str>,
    /// `None` if no label says.
    pub role: Option<Role>,
    /// `spec.providerID`.
    pub provider_id: Option<Box<str>>,
    /// The Node that `status.nodeRef` names.
    pub node: Option<NodeName>,
    /// What is usable in `status.addresses`, from [`Machine::usable`].
    pub addresses: Box<[(AddressType, Address)]>,
    /// `status.authoritativeAPI`.
    pub authority: Option<MachineApi>,
    /// When it was made.
    pub created: Option<Timestamp>,
    /// Whether it is being deleted.
    pub is_deleting: bool,
}

impl Machine {
    /// `None` in OpenShift's Machine API, which only ever describes its own cluster.
    pub(crate) fn cluster_id(&self) -> Option<ClusterId> {
        match self.id.api {
            MachineApi::OpenShift => None,
            MachineApi::ClusterApi => Some(ClusterId {
                namespace: self.id.namespace.clone(),
                name: self.cluster.clone(),
            }),
        }
    }

    /// The IPs at which another host could reach it.
    pub(crate) fn usable_ips(&self) -> impl Iterator<Item = IpAddr> {
        let ips = self
            .addresses
            .iter()
            .filter_map(|(_, address)| address.ip());
        ips.filter(|ip| is_usable(*ip))
    }

    pub(crate) fn provider(&self) -> Option<ProviderId<'_>> {
        self.provider_id.as_deref().map(ProviderId::new)
    }

    /// Whether its nodeRef and its providerID are both this Node's.
    pub(crate) fn agrees_with(&self, node: &Node) -> bool {
        self.node.as_ref() == Some(&node.name) && providers_agree(self.provider(), node.provider())
    }

    /// What can be used of one entry: providers add prefix lengths and zones, and join several values.
    pub fn usable(kind: AddressType, text: &str) -> impl Iterator<Item = (AddressType, Address)> {
        let words = text
            .split(|character: char| character.is_whitespace() || character == ',')
            .take(MAX_ADDRESSES);
        let read = move |word: &str| match kind {
            AddressType::InternalIP | AddressType::ExternalIP => word
                .split(['/', '%'])
                .next()?
                .parse::<IpAddr>()
                .ok()
                .map(Address::from),
            // A host chooses its own name, so an IP there proves nothing.
            AddressType::Hostname | AddressType::InternalDNS | AddressType::ExternalDNS => {
                word.parse().ok().map(Address::Name)
            }
            AddressType::Other | AddressType::San => None,
        };
        words.filter_map(read).map(move |address| (kind, address))
    }
}
