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
    Excluded(exclusion: Exclusion) => ExcludedNetwork, excluded_network::words;
    /// The first InternalIP is off the `primary` networks, and `better` should be first.
    NotPrimary { better: IpAddr, primary: Networks } => NotPrimary, not_primary::words;
    /// The first InternalIP moves between hosts.
    VipFirst { better: Option<IpAddr> } => NotPrimary, not_primary::vip_words;
    NoMachine => NoMachine, no_machine::words;
    AmbiguousMachine => AmbiguousMachine, no_machine::ambiguous_words;
    /// What is wrong with the request, as printable text.
    BadRequest(problem: String) => BadRequest, bad_request::words;
    /// This Node has the name, or the Machine.
    NodeExists(node: NodeName) => NodeExists, node_exists::words;
    /// The Machine's nodeRef names this node.
    MachineBound(node: NodeName) => MachineBound, machine_bound::words;
    /// `delay` is from the Machine's creation to the CSR's, if both are known.
    OutsideWindow { delay: Option<SignedDuration>, window: Duration } => OutsideWindow, outside_window::words;
}
