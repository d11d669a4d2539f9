//! What can be wrong.

use std::{net::IpAddr, time::Duration};

use ipnet::IpNet;
use jiff::SignedDuration;

use super::{Address, Entry, Flaw, MachineId, Networks, NodeName};

/// The public name of a rule, in messages, Events, metrics, JSON and the config.
#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
    serde::Deserialize,
    serde::Serialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Reason {
    /// Not an address of its type.
    Malformed,
    /// No node may have it.
    Reserved,
    /// Another host has it.
    Taken,
    /// Nobody vouches for it.
    NotOnMachine,
    /// It is on a network where no node address may be.
    ExcludedNetwork,
    /// It comes first, but another should.
    NotPrimary,
    /// The node has no Machine.
    NoMachine,
    /// Several Machines fit the node.
    AmbiguousMachine,
    /// No kubelet would make this CSR.
    BadRequest,
    /// The identity is in use.
    NodeExists,
    /// The Machine has a node already.
    MachineBound,
    /// The Machine is not new.
    OutsideWindow,
    /// The Node would be left with no IP.
    NoAddress,
    /// The node's name does not match `nodesWithoutMachine.nameRegex`.
    NameNotAllowed,
    /// DNS does not agree.
    NotInDNS,
    /// The CSR asks for more than `maxCertificateLifetime`.
    LifetimeTooLong,
}

/// A [`Reason`] with the details that its message needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// See [`Reason::Malformed`].
    Malformed(Flaw),
    /// The list is longer than [`MAX_ADDRESSES`](super::MAX_ADDRESSES).
    TooManyAddresses,
    /// See [`Reason::Reserved`].
    Reserved(Reservation),
    /// See [`Reason::Taken`].
    Taken(Holder),
    /// See [`Reason::NotOnMachine`].
    NotOnMachine,
    /// See [`Reason::ExcludedNetwork`].
    Excluded(Exclusion),
    /// The first InternalIP is off the primary networks.
    NotPrimary {
        /// The IP that should be first.
        better: IpAddr,
        /// Those networks.
        primary: Networks,
    },
    /// The first InternalIP moves between hosts.
    VipFirst {
        /// The IP that should be first.
        better: Option<IpAddr>,
    },
    /// See [`Reason::NoMachine`].
    NoMachine,
    /// See [`Reason::AmbiguousMachine`].
    AmbiguousMachine,
    /// What is wrong with the request, as printable text.
    BadRequest(String),
    /// This Node has the name, or the Machine.
    NodeExists(NodeName),
    /// The Machine's nodeRef names this node.
    MachineBound(NodeName),
    /// See [`Reason::OutsideWindow`].
    OutsideWindow {
        /// From the Machine's creation to the CSR's, if both are known.
        delay: Option<SignedDuration>,
        /// The longest delay allowed.
        window: Duration,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reservation {
    /// Says what the address is.
    Always(&'static str),
    ServiceNetwork(IpNet),
    ConfiguredServiceNetwork(IpNet),
    ApiEndpoint,
    ConfiguredName,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Machine(MachineId),
    NodeName(NodeName),
    Node(NodeName),
    Egress(NodeName),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exclusion {
    LinkLocal,
    Excluded(IpNet),
    NotAllowed(Networks),
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// `None` if it is about the node or the request as a whole.
    pub entry: Option<Entry>,
    /// What is wrong.
    pub cause: Cause,
}

/// A violation's reason and value, whatever the entry's type or place.
type Identity<'v> = (Reason, Option<&'v Result<Address, Box<(Flaw, String)>>>);

impl Violation {
    pub(super) fn of(entry: &Entry, cause: Cause) -> Self {
        Self { entry: Some(entry.clone()), cause }
    }

    /// The rule's name.
    pub fn reason(&self) -> Reason {
        match self.cause {
            Cause::Malformed(_) | Cause::TooManyAddresses => Reason::Malformed,
            Cause::Reserved(_) => Reason::Reserved,
            Cause::Taken(_) => Reason::Taken,
            Cause::NotOnMachine => Reason::NotOnMachine,
            Cause::Excluded(_) => Reason::ExcludedNetwork,
            Cause::NotPrimary { .. } | Cause::VipFirst { .. } => Reason::NotPrimary,
            Cause::NoMachine => Reason::NoMachine,
            Cause::AmbiguousMachine => Reason::AmbiguousMachine,
            Cause::BadRequest(_) => Reason::BadRequest,
            Cause::NodeExists(_) => Reason::NodeExists,
            Cause::MachineBound(_) => Reason::MachineBound,
            Cause::OutsideWindow { .. } => Reason::OutsideWindow,
        }
    }

    /// Whether a change to a Machine or to another Node could make the address acceptable.
    pub fn rests_on_inventory(&self) -> bool {
        let is_absolute = matches!(self.reason(), Reason::Malformed | Reason::Reserved | Reason::ExcludedNetwork);
        !is_absolute || self.cause == Cause::Reserved(Reservation::ApiEndpoint)
    }

    pub(super) fn identity(&self) -> Identity<'_> {
        (self.reason(), self.entry.as_ref().map(|entry| &entry.value))
    }
}

impl From<Cause> for Violation {
    fn from(cause: Cause) -> Self {
        Self { entry: None, cause }
    }
}
