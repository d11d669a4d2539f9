//! A CertificateSigningRequest object, and whether a kubelet could have made it.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;

use super::{BadRequest, Pkcs10};
use crate::{
    api::{Connection, Kind, Meta, Object, Source},
    policy::{Cause, Config, Entry, Gate, NodeName, Verdict, View},
    text,
};

const NODE_PREFIX: &str = "system:node:";
pub(super) const NODE_GROUP: &str = "system:nodes";

/// All CSRs of a cluster.
pub fn csr_source(connection: &Connection) -> Source {
    Source::new(connection, Kind::v1("certificates.k8s.io", "certificatesigningrequests")).vital()
}

/// A CSR as the API server sends it.
#[derive(Clone, Deserialize)]
pub struct CsrObject {
    metadata: Meta,
    spec: Spec,
    status: Option<Status>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    request: ByteString,
    signer_name: String,
    username: String,
    groups: Option<Vec<String>>,
    usages: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
struct Status {
    conditions: Option<Vec<Value>>,
}

/// A pending CSR for one of the two kubelet signers.
pub struct Csr {
    /// Its metadata, which an approval must send back.
    pub meta: Meta,
    /// [`Gate::Serving`] or [`Gate::Client`].
    pub gate: Gate,
    /// The node that it is for, as far as that can be told.
    pub node: NodeName,
    pub(super) conditions: Vec<Value>,
    pub(super) sans: Result<Vec<Entry>, BadRequest>,
    username: String,
    groups: Vec<String>,
}

impl Object for CsrObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl CsrObject {
    /// `None` if it is another signer's, or already decided.
    pub fn pending(self) -> Option<Csr> {
        let gate = match self.spec.signer_name.as_str() {
            "kubernetes.io/kubelet-serving" => Gate::Serving,
            "kubernetes.io/kube-apiserver-client-kubelet" => Gate::Client,
            _ => return None,
        };
        let conditions = self.status.and_then(|status| status.conditions).unwrap_or_default();
        if conditions.iter().any(|it| matches!(it["type"].as_str(), Some("Approved" | "Denied" | "Failed"))) {
            return None;
        }
        let request = Pkcs10::parse(&self.spec.request.0);
        // For a serving CSR the API server vouches for the requester, while the subject is only a claim.
        let claimed = request.as_ref().ok().filter(|_| gate == Gate::Client).map(|request| &request.common_name);
        let node = node_of(claimed.unwrap_or(&self.spec.username)).unwrap_or_else(NodeName::unknown);
        let sans = request.and_then(|request| self.spec.check(gate, request));
        let Spec { username, groups, .. } = self.spec;
        Some(Csr { meta: self.metadata, gate, node, conditions, sans, username, groups: groups.unwrap_or_default() })
    }
}

impl Spec {
    fn check(&self, gate: Gate, request: Pkcs10) -> Result<Vec<Entry>, BadRequest> {
        let Pkcs10 { common_name, sans } = request;
        node_of(&common_name).ok_or_else(|| BadRequest::NotANode(text::excerpt(&common_name)))?;

        let purpose = if gate == Gate::Serving { "server auth" } else { "client auth" };
        let usages = self.usages.as_deref().unwrap_or_default();
        let is_allowed = |usage: &String| ["digital signature", "key encipherment", purpose].contains(&usage.as_str());
        let has = |wanted: &str| usages.iter().any(|usage| usage == wanted);
        if !(has("digital signature") && has(purpose) && usages.iter().all(is_allowed)) {
            return Err(BadRequest::Usages(purpose));
        }

        let is_from_that_node =
            self.username == common_name && self.groups.iter().flatten().any(|group| group == NODE_GROUP);
        match (gate, sans) {
            (Gate::Client, None) => Ok(Vec::new()),
            (Gate::Client, Some(_)) => Err(BadRequest::ClientWithSan),
            _ if !is_from_that_node => Err(BadRequest::Requester {
                user: text::excerpt(&self.username),
                common_name: text::excerpt(&common_name),
            }),
            (_, sans) => sans.filter(|sans| !sans.is_empty()).ok_or(BadRequest::NoSan),
        }
    }
}

impl Csr {
    /// False for a client CSR that is somebody else's to approve, such as a renewal.
    pub fn is_covered(&self, config: &Config) -> bool {
        self.gate == Gate::Serving || config.node_client_cert.covers(&self.username, &self.groups)
    }

    /// The policy's answer, short of the renewal rule.
    pub fn judge(&self, view: &View<'_>) -> Verdict {
        match (&self.sans, self.gate) {
            (Err(bad), gate) => Verdict {
                violations: vec![Cause::BadRequest(bad.to_string()).into()],
                ..Verdict::new(gate, self.node.clone())
            },
            (Ok(_), Gate::Client) => view.client(&self.node, self.meta.creation_timestamp),
            (Ok(sans), _) => view.serving(&self.node, sans),
        }
    }
}

pub(super) fn node_of(user: &str) -> Option<NodeName> {
    user.strip_prefix(NODE_PREFIX)?.parse().ok()
}
