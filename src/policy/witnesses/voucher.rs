//! What a witness answers.

/// Why an address breaks no rule.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::Display)]
pub enum Voucher {
    /// The Machine lists it.
    #[strum(to_string = "listed on the Machine")]
    Machine,
    /// The Machine lists it with a domain.
    #[strum(to_string = "the short form of a name on the Machine")]
    ShortForm,
    /// The Node is called so.
    #[strum(to_string = "the node's own name")]
    OwnName,
    /// `domains` allows it.
    #[strum(to_string = "a short name of the node under one of domains")]
    Domain,
    /// `extraAddresses` allows it.
    #[strum(to_string = "granted by extraAddresses")]
    Grant,
    /// `extraAddresses` allows it, whoever else has it.
    #[strum(to_string = "granted by extraAddresses as shared")]
    SharedGrant,
    /// OpenShift's network plugin assigned it.
    #[strum(to_string = "an egress IP assigned to the node")]
    EgressIp,
    /// OpenShift moves it between hosts.
    #[strum(to_string = "one of the cluster's VIPs")]
    Vip,
    /// `nodesWithoutMachine.approveIn` allows it.
    #[strum(to_string = "stored on the Node, and in nodesWithoutMachine.approveIn")]
    ApproveIn,
    /// The renewal rule allows it.
    #[strum(to_string = "already served by the kubelet")]
    Renewal,
    /// The Machine says nothing about this IP family. That earns a warning.
    #[strum(to_string = "unchecked, because the Machine lists no IP of its family")]
    UnlistedFamily,
    /// There is no Machine to ask.
    #[strum(to_string = "vouched for by nobody, for want of a Machine")]
    Nobody,
    /// One of `trustedWriters` wrote it.
    #[strum(to_string = "written by one of trustedWriters")]
    TrustedWriter,
    /// A name pattern in `extraAddresses` allows it.
    #[strum(to_string = "stored on the Node, and fits a pattern in extraAddresses")]
    Pattern,
}
