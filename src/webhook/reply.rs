//! The AdmissionReview that goes back.

use k8s_openapi::ByteString;
use serde::Serialize;
use serde_json::{Value, json};

use super::review;
use crate::{inventory::wire::NodeAddress, text};

/// The API server cuts a warning at 256 characters, and all of them at 4,096.
const LONGEST_WARNING: usize = 256;
const MOST_WARNINGS: usize = 15;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    api_version: &'static str,
    kind: &'static str,
    response: Reply,
}

/// A review's `response`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl Reply {
    pub fn allow() -> Self {
        Self { allowed: true, ..Self::default() }
    }

    pub fn deny(message: &str) -> Self {
        Self { status: Some(json!({"code": 403, "reason": "Forbidden", "message": message})), ..Self::default() }
    }

    pub fn store_instead(addresses: &[&NodeAddress]) -> Self {
        // `add` also replaces, and does not need the list to be there.
        let patch = json!([{"op": "add", "path": "/status/addresses", "value": addresses}]);
        Self { patch_type: Some("JSONPatch"), patch: Some(ByteString(patch.to_string().into())), ..Self::allow() }
    }

    pub fn warning(self, mut warnings: impl Iterator<Item = String>) -> Self {
        let mut shown: Vec<_> =
            warnings.by_ref().take(MOST_WARNINGS).map(|it| text::clip(&it, LONGEST_WARNING)).collect();
        shown.extend(Some(warnings.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
        Self { warnings: shown, ..self }
    }

    pub fn to(self, uid: String) -> Review {
        let (api_version, kind) = review::TYPE;
        Review { api_version, kind, response: Self { uid, ..self } }
    }
}
