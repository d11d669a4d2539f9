//! Small questions to the API server that several commands ask.

use http::header::{CONTENT_TYPE, WARNING};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, api::PostParams};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Value, json};

use crate::k8s::client::{ApiError, Connection, Meta, Object, within};

/// A loopback address is `Reserved` under every config.
pub const PROBE_IP: &str = "127.0.0.9";

/// Who the API server takes the caller for. `None` if it does not say.
pub async fn caller(connection: &Connection) -> Option<String> {
    let api = Api::<SelfSubjectReview>::all(connection.client());
    let review = within(api.create(&PostParams::default(), &SelfSubjectReview::default())).await;
    review.ok()?.status?.user_info?.username
}

/// The answer to a dry-run CREATE of a Node at [`PROBE_IP`]. It stores nothing and writes no Event.
pub struct DryRun {
    pub node: String,
    pub code: u16,
    pub message: String,
    pub warnings: String,
}

impl DryRun {
    pub async fn send(connection: &Connection) -> Result<Self, ApiError> {
        let node = format!("nodevet-status-probe-{:08x}", fastrand::u32(..));
        let addresses = json!([{"type": "InternalIP", "address": PROBE_IP}]);
        let object = json!({"metadata": {"name": node}, "status": {"addresses": addresses}});
        let request = http::Request::post("/api/v1/nodes?dryRun=All")
            .header(CONTENT_TYPE, "application/json")
            .body(object.to_string().into_bytes().into())
            .map_err(kube::Error::HttpError)?;
        let (head, body) = within(connection.client().send(request))
            .await?
            .into_parts();
        let body = within(body.collect_bytes()).await?;
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let warnings = head.headers.get_all(WARNING).iter();
        Ok(Self {
            node,
            code: head.status.as_u16(),
            message: status["message"].as_str().unwrap_or_default().into(),
            warnings: warnings
                .map(|warning| String::from_utf8_lossy(warning.as_bytes()))
                .collect(),
        })
    }
}

/// An object of any kind, with all its fields.
pub struct UntypedObject {
    pub meta: Meta,
    pub fields: Value,
}

impl<'de> Deserialize<'de> for UntypedObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Value::deserialize(deserializer)?;
        let meta = Meta::deserialize(&fields["metadata"]).map_err(D::Error::custom)?;
        Ok(Self { meta, fields })
    }
}

impl Object for UntypedObject {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}
