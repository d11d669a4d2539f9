//! The AdmissionReview that goes back.
//!
//! kube's `AdmissionResponse` would send the patch as a list of numbers, where the API's schema says base64.

use k8s_openapi::ByteString;
use kube::core::{
    Status,
    admission::{META_API_VERSION_V1, META_KIND, PatchType},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::text;

/// The API server cuts a warning at 256 characters, and all of them at 4,096.
const MAX_WARNING_LENGTH: usize = 256;
const MAX_WARNINGS: usize = 15;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplyEnvelope {
    api_version: &'static str,
    kind: &'static str,
    response: Reply,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<PatchType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl Reply {
    pub fn allow(warnings: &[String]) -> Self {
        let shown = warnings.iter().take(MAX_WARNINGS);
        let mut shown: Vec<_> = shown
            .map(|warning| text::clip(warning, MAX_WARNING_LENGTH))
            .collect();
        if warnings.len() > MAX_WARNINGS {
            shown.push(format!("and {} more", warnings.len() - MAX_WARNINGS));
        }
        Self {
            allowed: true,
            warnings: shown,
            ..Self::default()
        }
    }

    pub fn deny(message: &str) -> Self {
        Self::failure(403, "Forbidden", message)
    }

    pub fn failure(code: u16, reason: &str, message: &str) -> Self {
        Self {
            status: Some(Status::failure(message, reason).with_code(code)),
            ..Self::default()
        }
    }

    /// `operations` are those of a JSON patch.
    pub fn with_patch(mut self, operations: Vec<Value>) -> Self {
        if !operations.is_empty() {
            self.patch_type = Some(PatchType::JsonPatch);
            self.patch = Some(ByteString(json!(operations).to_string().into()));
        }
        self
    }

    /// As the answer to the request with this `uid`.
    pub fn addressed_to(self, uid: String) -> ReplyEnvelope {
        ReplyEnvelope {
            api_version: META_API_VERSION_V1,
            kind: META_KIND,
            response: Self { uid, ..self },
        }
    }
}
