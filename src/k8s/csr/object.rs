//! A CertificateSigningRequest as the API server sends it, and whether a kubelet could have made it.

use std::{collections::BTreeSet, time::Duration};

use data_encoding::BASE64_MIME;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::{
    approved::{ApprovedCsr, ForeignApproval},
    pending::Csr,
    pkcs10::{BadRequest, NODE_GROUP, Pkcs10, node_of},
    record,
};
use crate::{
    k8s::client::{Meta, Object},
    policy::{Entry, Gate, Identity, NodeName},
    text,
};

/// A kubelet's request and metadata take about 1 KiB. Past these, a waiting CSR is not kept but read again on its turn.
const MAX_KEPT_BYTES: usize = 8 << 10;
const MAX_KEPT_SANS: usize = 64;
/// About what an [`ApprovedCsr`] takes.
const APPROVED_WEIGHT: usize = 512;

/// A CSR as the API server sends it.
#[derive(Clone, Deserialize)]
pub struct CsrObject {
    metadata: Meta,
    spec: CsrSpec,
    status: Option<CsrStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CsrSpec {
    #[serde(deserialize_with = "base64")]
    request: Vec<u8>,
    signer_name: String,
    username: String,
    groups: Option<Vec<String>>,
    usages: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
}

#[derive(Clone, Deserialize)]
struct CsrStatus {
    conditions: Option<Vec<Value>>,
}

fn base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text = String::deserialize(deserializer)?;
    BASE64_MIME.decode(text.as_bytes()).map_err(|_| {
        D::Error::custom(
            "spec.request is not base64: it must be the PEM request, encoded in base64",
        )
    })
}

impl Object for CsrObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn weight(&self, length: usize) -> usize {
        if self.gate().is_none() {
            return 0;
        }
        if self.is_decided() {
            return APPROVED_WEIGHT + self.approval_text("message").len().min(MAX_KEPT_BYTES);
        }
        let texts = [
            &self.metadata.uid,
            &self.metadata.resource_version,
            &self.spec.username,
        ];
        let texts = texts
            .into_iter()
            .chain(self.spec.groups.iter().flatten())
            .map(String::len);
        let conditions = self
            .conditions()
            .map(|condition| 16 * condition.to_string().len());
        let request = if self.spec.request.len() > MAX_KEPT_BYTES {
            1 << 10
        } else {
            length.min(MAX_KEPT_BYTES)
        };
        request
            + texts
                .chain(conditions)
                .map(|length| 32 + length)
                .sum::<usize>()
    }
}

impl CsrObject {
    /// `None` if it is another signer's, or already decided.
    pub fn pending(self) -> Option<Csr> {
        if self.is_decided() {
            None
        } else {
            self.parse()
        }
    }

    /// Like [`CsrObject::pending`], but takes little time and memory whatever the CSR holds.
    pub fn pending_within_limits(self) -> Option<Csr> {
        if self.is_decided() {
            return None;
        }
        let unparsed = self.unparsed()?;
        let metadata_size = serde_json::to_vec(&self.metadata).map_or(0, |json| json.len());
        if self.spec.request.len() + metadata_size > MAX_KEPT_BYTES {
            return Some(unparsed);
        }
        let whole = self.parse()?;
        let has_many_sans = whole
            .sans
            .as_ref()
            .is_ok_and(|sans| sans.len() > MAX_KEPT_SANS);
        Some(if has_many_sans { unparsed } else { whole })
    }

    /// `None` unless it is an approved kubelet CSR.
    pub fn approved(&self) -> Option<ApprovedCsr> {
        self.approval()?;
        let identity = self.identity();
        let node =
            node_of(&self.spec.username).or_else(|| Some(identity.as_ref()?.node.clone()))?;
        Some(ApprovedCsr {
            node,
            gate: self.gate()?,
            order: self.metadata.order(),
            identity: identity.map(Box::new),
        })
    }

    /// The identity that it gave a joining host, if it is an approved client CSR.
    pub fn identity(&self) -> Option<Identity> {
        if self.approval().is_none()
            || self.gate() != Some(Gate::Client)
            || self.is_client_renewal()
        {
            return None;
        }
        let machine = record::machine_in(self.approval_text("message"));
        Some(Identity {
            key: self.metadata.name.as_str().into(),
            node: node_of(&Pkcs10::parse(&self.spec.request).ok()?.common_name)?,
            machine: machine.map(|(name, _)| name.into()),
            machine_uid: machine.and_then(|(_, uid)| Some(uid?.into())),
            created: self.metadata.creation_timestamp,
        })
    }

    /// When somebody else approved it. `None` if nobody did, or if a node only renews its client certificate.
    pub fn foreign_approval_time(&self) -> Option<Timestamp> {
        self.gate()?;
        self.approval()?;
        if self.is_client_renewal() || record::is_by_nodevet(self.approval_text("message")) {
            return None;
        }
        self.approval_text("lastUpdateTime")
            .parse()
            .ok()
            .or(self.metadata.creation_timestamp)
    }

    /// The request and the approval, if somebody else approved it.
    pub fn foreign_approval(self) -> Option<ForeignApproval> {
        self.foreign_approval_time()?;
        let reason = text::excerpt(self.approval_text("reason"));
        let message = text::excerpt(self.approval_text("message"));
        Some(ForeignApproval {
            csr: self.parse()?,
            reason,
            message,
        })
    }

    /// The request, whatever has become of it. `None` if it is another signer's.
    pub fn parse(self) -> Option<Csr> {
        let mut csr = self.unparsed()?;
        csr.is_whole = true;
        csr.sans = Pkcs10::parse(&self.spec.request).and_then(|request| {
            csr.key = Some(request.key.clone());
            // For a serving CSR the API server has checked the requester, while the subject is only a claim.
            if csr.gate == Gate::Client {
                csr.node = node_of(&request.common_name).unwrap_or_else(NodeName::unknown);
            }
            self.spec.check(csr.gate, request)
        });
        csr.conditions = self.conditions().cloned().collect();
        csr.meta = self.metadata;
        Some(csr)
    }

    /// What is known of it without reading its request.
    fn unparsed(&self) -> Option<Csr> {
        let seconds = self
            .spec
            .expiration_seconds
            .and_then(|seconds| seconds.try_into().ok());
        Some(Csr {
            meta: self.metadata.bare(),
            gate: self.gate()?,
            node: node_of(&self.spec.username).unwrap_or_else(NodeName::unknown),
            conditions: Vec::new(),
            sans: Ok(Vec::new()),
            lifetime: seconds.map(Duration::from_secs),
            key: None,
            username: self.spec.username.as_str().into(),
            groups: self.spec.groups.clone().unwrap_or_default(),
            is_whole: false,
        })
    }

    fn gate(&self) -> Option<Gate> {
        match self.spec.signer_name.as_str() {
            "kubernetes.io/kubelet-serving" => Some(Gate::Serving),
            "kubernetes.io/kube-apiserver-client-kubelet" => Some(Gate::Client),
            _ => None,
        }
    }

    fn is_client_renewal(&self) -> bool {
        self.gate() == Some(Gate::Client) && node_of(&self.spec.username).is_some()
    }

    fn is_decided(&self) -> bool {
        ["Approved", "Denied", "Failed"]
            .into_iter()
            .any(|kind| self.condition(kind).is_some())
    }

    fn approval(&self) -> Option<&Value> {
        if self.condition("Failed").is_some() {
            None
        } else {
            self.condition("Approved")
        }
    }

    fn approval_text(&self, field: &str) -> &str {
        self.approval()
            .and_then(|approval| approval[field].as_str())
            .unwrap_or_default()
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        self.conditions()
            .find(|condition| condition["type"] == kind)
    }

    fn conditions(&self) -> impl Iterator<Item = &Value> {
        self.status
            .iter()
            .flat_map(|status| &status.conditions)
            .flatten()
    }
}

impl CsrSpec {
    fn check(&self, gate: Gate, request: Pkcs10) -> Result<Vec<Entry>, BadRequest> {
        let Pkcs10 {
            common_name, sans, ..
        } = request;
        if node_of(&common_name).is_none() {
            return Err(BadRequest::NotANode(text::excerpt(&common_name)));
        }

        let purpose = if gate == Gate::Serving {
            "server auth"
        } else {
            "client auth"
        };
        let usages = self.usages.iter().flatten().map(String::as_str);
        let usages: BTreeSet<_> = usages
            .filter(|usage| *usage != "key encipherment")
            .collect();
        if usages != ["digital signature", purpose].into() {
            return Err(BadRequest::Usages(purpose));
        }

        if gate == Gate::Client {
            return if sans.is_none() {
                Ok(Vec::new())
            } else {
                Err(BadRequest::ClientWithSan)
            };
        }
        if self.username != common_name
            || !self
                .groups
                .iter()
                .flatten()
                .any(|group| group == NODE_GROUP)
        {
            return Err(BadRequest::Requester {
                user: text::excerpt(&self.username),
                common_name: text::excerpt(&common_name),
            });
        }
        sans.filter(|sans| !sans.is_empty())
            .ok_or(BadRequest::NoSan)
    }
}
