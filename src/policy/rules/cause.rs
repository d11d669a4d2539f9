//! The list of all that can be wrong. Each line has the details to keep, the public reason, and what words it.

use std::{net::IpAddr, time::Duration};

use jiff::SignedDuration;

use super::{excluded_network::Exclusion, reserved::Reservation, taken::Holder, *};
use crate::policy::model::{Flaw, Networks, NodeName, Reason};

macro_rules! causes {
    ($(
        $(#[$doc:meta])*
        $cause:ident $(($value:ident: $type:ty))? $({$($field:ident: $field_type:ty),*})? => $reason:ident, $words:path;
    )*) => {
        /// A [`Reason`] with the details that its message needs.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Cause {$(
            $(#[$doc])*
            #[doc = concat!("See [`Reason::", stringify!($reason), "`].")]
            $cause $(($type))? $({$($field: $field_type),*})?,
        )*}

        impl Cause {
            pub(super) fn reason(&self) -> Reason {
                match self {
                    $(Self::$cause { .. } => Reason::$reason,)*
                }
            }

            pub(super) fn words(&self, finding: Finding<'_>) -> Words {
                match self {
                    $(Self::$cause $(($value))? $({$($field),*})? => $words(finding $(, $value)? $($(, $field)*)?),)*
                }
            }
        }
    };
}

causes! {
    Malformed(flaw: Flaw) => Malformed, malformed::words;
    /// The list is longer than [`MAX_ADDRESSES`](crate::policy::MAX_ADDRESSES).
    TooManyAddresses => Malformed, malformed::too_many_words;
    Reserved(reservation: Reservation) => Reserved, reserved::words;
    Taken(holder: Holder) => Taken, taken::words;
    NotOnMachine => NotOnMachine, not_on_machine::words;
    /// The Machine with the node's nodeRef has another providerID than its Node.
    OtherProviderId => NotOnMachine, not_on_machine::contradiction_words;
    /// The address is added to a list that no longer fits a trusted writer's label.
    BrokenSeal => NotOnMachine, not_on_machine::broken_seal_words;
    Excluded(exclusion: Exclusion) => ExcludedNetwork, excluded_network::words;
    /// The first InternalIP is off the `primary` networks, and `better` should be first.
    NotPrimary { better: IpAddr, primary: Networks } => NotPrimary, not_primary::words;
    /// The first InternalIP moves between hosts.
    VipFirst { better: Option<IpAddr> } => NotPrimary, not_primary::vip_words;
    /// Only a `secondary` grant covers the first IP of a family.
    SecondaryFirst { better: Option<IpAddr> } => NotPrimary, not_primary::secondary_words;
    /// `networks.keepFirst` holds the first place for `better`.
    Displaced { better: IpAddr } => NotPrimary, not_primary::displaced_words;
    NoAddress => NoAddress, no_address::words;
    NoMachine => NoMachine, no_machine::words;
    /// Several Cluster API clusters are in view, and none stands out as this one.
    UnknownCluster => NoMachine, no_machine::unknown_cluster_words;
    AmbiguousMachine => AmbiguousMachine, no_machine::ambiguous_words;
    /// What is wrong with the request, as printable text.
    BadRequest(problem: String) => BadRequest, bad_request::words;
    /// This Node has the name, or the Machine.
    NodeExists(node: NodeName) => NodeExists, node_exists::words;
    /// The Machine's nodeRef names this node.
    MachineBound(node: NodeName) => MachineBound, machine_bound::words;
    /// The approved CSR `csr` gave the Machine's host the name `node`.
    IdentityGiven { node: NodeName, csr: String } => MachineBound, machine_bound::given_words;
    /// `delay` is from the Machine's creation to the CSR's, if both are known.
    OutsideWindow { delay: Option<SignedDuration>, window: Duration } => OutsideWindow, outside_window::words;
    NameNotAllowed => NameNotAllowed, name_not_allowed::words;
    NotInDns => NotInDNS, not_in_dns::words;
    LifetimeTooLong { asked: Duration, limit: Duration } => LifetimeTooLong, lifetime_too_long::words;
}
