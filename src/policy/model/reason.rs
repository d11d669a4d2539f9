//! The public names of the gates and the rules.

/// Where a question comes from.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Gate {
    /// A Node's addresses.
    Webhook,
    /// A serving CSR.
    Serving,
    /// A client CSR.
    Client,
}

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
    /// No source gives it to the node.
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
