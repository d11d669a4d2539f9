//! What a rule says of a violation. The message and the suggested config are two renderings of it.

use crate::policy::model::{Address, NodeName, Reason, domain, label};

pub struct Words {
    /// Follows the entry, if the violation has one.
    pub problem: String,
    pub advice: String,
    pub widening: Option<Widening>,
}

/// An addition to the config that would allow a violation.
pub enum Widening {
    Domain(String),
    Grant(Address),
    SharedGrant(Address),
    Allowed(Address),
    Admit,
    WarnOnly(Reason),
    /// Whatever covers the SANs that nobody vouches for.
    ApproveIn,
    /// Whatever makes a Machine give this identity.
    Naming,
    Window {
        minutes: i64,
    },
}

impl Words {
    pub fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { problem: problem.into(), advice: advice.into(), widening: None }
    }

    pub fn or(self, widening: impl Into<Option<Widening>>) -> Self {
        Self { widening: widening.into(), ..self }
    }
}

/// The domain of a name that is the node's own, or its own label under a domain.
pub fn new_domain<'a>(node: &NodeName, address: &'a Address) -> Option<&'a str> {
    let (name, own) = (address.name()?, node.as_str());
    domain(name).filter(|_| name == own || label(name) == own)
}
