//! The part of an AdmissionReview that is read. Most of a Node is skipped unparsed.
//!
//! kube's `AdmissionRequest` wants whole objects, and refuses a review that lacks a field which nodevet never reads.

use kube::core::admission::{META_API_VERSION_V1, META_KIND, Operation};
use serde::{Deserialize, de::IgnoredAny};

use super::error::WebhookError;
use crate::{
    k8s::{csr::CsrObject, inventory::objects::NodeObject},
    policy::{Gate, NodeName},
};

/// The review of a kubelet's client CSR takes about 3 KiB.
const MAX_CSR_REVIEW: usize = 128 << 10;

/// What the API server asks.
pub struct Review {
    pub uid: String,
    pub user: UserInfo,
    pub is_dry_run: bool,
    pub subject: Subject,
}

pub enum Subject {
    Node(Box<NodeWrite>),
    Join(Join),
    /// A webhook that was registered too widely must not break other requests.
    Other,
}

/// The CREATE of a kubelet client CSR.
pub struct Join {
    pub node: NodeName,
    /// Why no kubelet would have made it.
    pub problem: Option<String>,
}

pub struct NodeWrite {
    /// `None` for a CREATE.
    pub stored: Option<NodeObject>,
    pub incoming: NodeObject,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    groups: Option<Vec<Group>>,
}

/// One byte, so that a long list does not swell.
#[derive(Deserialize, PartialEq)]
enum Group {
    #[serde(rename = "system:bootstrappers")]
    Bootstrappers,
    #[serde(other)]
    Other,
}

impl UserInfo {
    pub fn is_bootstrap_token(&self) -> bool {
        self.groups
            .iter()
            .flatten()
            .any(|group| *group == Group::Bootstrappers)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<T> {
    api_version: String,
    kind: String,
    request: Option<AdmissionRequest<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest<T> {
    uid: String,
    kind: Option<GroupKind>,
    operation: Operation,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    object: Option<T>,
    old_object: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupKind {
    group: String,
    kind: String,
}

impl Review {
    /// Nearly every review is of a Node, so the body is read as one first.
    pub fn parse(body: &[u8]) -> Result<Self, WebhookError> {
        let error = match AdmissionRequest::<NodeObject>::parse(body) {
            Ok(request) if request.is_node_write() => return request.into_node_write(),
            Ok(_) => None,
            Err(error) => Some(error),
        };
        let request = AdmissionRequest::<IgnoredAny>::parse(body)?;
        if let Some(error) = error
            && request.is_node_write()
        {
            return Err(error);
        }
        let is_new_csr = request.operation == Operation::Create
            && request.is_of("certificates.k8s.io", "CertificateSigningRequest");
        Ok(request.about(if is_new_csr {
            read_csr(body)?
        } else {
            Subject::Other
        }))
    }
}

fn read_csr(body: &[u8]) -> Result<Subject, WebhookError> {
    // An error would let it through under `failurePolicy: Ignore`.
    if body.len() > MAX_CSR_REVIEW {
        return Ok(Subject::Join(Join {
            node: NodeName::unknown(),
            problem: Some(format!(
                "the CSR is larger than the limit of {} KiB",
                MAX_CSR_REVIEW >> 10
            )),
        }));
    }
    let object = AdmissionRequest::<CsrObject>::parse(body)?.object;
    Ok(match object.ok_or_else(|| missing("object"))?.parse() {
        Some(csr) if csr.gate == Gate::Client => Subject::Join(Join {
            problem: csr.bad_request().map(ToString::to_string),
            node: csr.node,
        }),
        _ => Subject::Other,
    })
}

impl<'de, T: Deserialize<'de>> AdmissionRequest<T> {
    fn parse(body: &'de [u8]) -> Result<Self, WebhookError> {
        let review: AdmissionReview<T> = serde_json::from_slice(body)
            .map_err(|error| WebhookError::BadRequest(error.to_string()))?;
        if review.api_version != META_API_VERSION_V1 || review.kind != META_KIND {
            let problem = format!(
                "it is a {} of {}, not of {META_API_VERSION_V1}",
                review.kind, review.api_version
            );
            return Err(WebhookError::BadRequest(problem));
        }
        review
            .request
            .ok_or_else(|| WebhookError::BadRequest("it has no request".into()))
    }

    fn is_of(&self, group: &str, kind: &str) -> bool {
        self.kind
            .as_ref()
            .is_some_and(|own| own.group == group && own.kind == kind)
    }

    fn is_node_write(&self) -> bool {
        matches!(self.operation, Operation::Create | Operation::Update)
            && (self.kind.is_none() || self.is_of("", "Node"))
    }

    fn about(self, subject: Subject) -> Review {
        Review {
            uid: self.uid,
            user: self.user_info.unwrap_or_default(),
            is_dry_run: self.dry_run == Some(true),
            subject,
        }
    }
}

impl AdmissionRequest<NodeObject> {
    fn into_node_write(mut self) -> Result<Review, WebhookError> {
        let incoming = self.object.take().ok_or_else(|| missing("object"))?;
        let stored = match self.operation {
            Operation::Update => Some(self.old_object.take().ok_or_else(|| missing("oldObject"))?),
            _ => None,
        };
        Ok(self.about(Subject::Node(Box::new(NodeWrite { stored, incoming }))))
    }
}

fn missing(field: &str) -> WebhookError {
    WebhookError::BadRequest(format!("its request has no {field}"))
}
