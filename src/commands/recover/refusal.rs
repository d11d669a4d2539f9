//! Why a person's word is not enough.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    k8s::csr::Csr,
    policy::{NodeName, Reason, View},
    text,
};

/// What a person's word stands in for. Any other violation stays one.
const OVERRULED: [Reason; 5] = [
    Reason::NodeExists,
    Reason::MachineBound,
    Reason::OutsideWindow,
    Reason::NoMachine,
    Reason::AmbiguousMachine,
];

#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
pub enum RecoverRefusal {
    #[error("it has no pending client CSR: restart its kubelet, with its bootstrap kubeconfig")]
    NoRequest,
    #[error("a later CSR was approved, so its pending ones are leftovers: nothing needs doing")]
    Superseded,
    #[error("its CSR is malformed: {0}; delete it, and find out what made it")]
    BadRequest(String),
    #[error("its CSR is from {0}, who is not in nodeClientCert.requesters")]
    UnknownRequester(String),
    #[error(
        "no Node or Machine has this name; if you have just started a host of that name: \
         nodevet recover {0} --new"
    )]
    UnknownName(NodeName),
    #[error("{0}")]
    Violation(String),
    #[error(
        "the Lease of {0} was renewed {1} ago, so a kubelet is running as that node: find out who \
         else asks"
    )]
    LeaseIsFresh(NodeName, String),
    #[error("another name asks as the host of Machine {0} too: recover the right one by its name")]
    SharedMachine(String),
    #[error("its CSR has changed or gone meanwhile: look again")]
    Changed,
    #[error("the answer was not yes")]
    Declined,
}

/// Why this CSR cannot be the one. `nodeClientCert.disabled` binds the server, and not a person.
pub fn objection(csr: &Csr, view: &View<'_>) -> Option<RecoverRefusal> {
    if let Some(problem) = csr.bad_request() {
        return Some(RecoverRefusal::BadRequest(problem.to_string()));
    }
    let mut requesters = view.config.node_client_cert.requesters.iter();
    if !requesters.any(|name| name == csr.username() || csr.groups().contains(name)) {
        return Some(RecoverRefusal::UnknownRequester(text::excerpt(
            csr.username(),
        )));
    }
    let mut violations = csr.verdict(view).violations.into_iter();
    let remaining = violations.find(|violation| !OVERRULED.contains(&violation.reason))?;
    Some(RecoverRefusal::Violation(remaining.to_string()))
}

impl Serialize for RecoverRefusal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"reason": <&str>::from(self), "message": self.to_string()}).serialize(serializer)
    }
}
