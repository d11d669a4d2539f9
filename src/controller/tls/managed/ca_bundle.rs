//! The `caBundle` fields from which the API server learns whom to trust.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
    },
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::trust::Trust;
use crate::k8s::client::{ApiError, Connection, get_named, within};

/// A webhook configuration as it was read. It is untyped, so that a write keeps the fields of newer servers.
pub struct Configuration {
    api: Api<DynamicObject>,
    pub is_mutating: bool,
    object: DynamicObject,
}

impl Configuration {
    /// Those called `name` that exist. None is ever created: deleting them is the way out of a lock-out.
    pub async fn read_all(connection: &Connection, name: &str) -> Result<Vec<Self>, ApiError> {
        let mut found = Vec::new();
        let kinds = [
            (
                ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
                false,
            ),
            (
                ApiResource::erase::<MutatingWebhookConfiguration>(&()),
                true,
            ),
        ];
        for (kind, is_mutating) in kinds {
            let api = Api::all_with(connection.client(), &kind);
            if let Some(object) = get_named(&api, name).await? {
                found.push(Self {
                    api,
                    is_mutating,
                    object,
                });
            }
        }
        Ok(found)
    }

    /// What each of its webhooks trusts.
    pub fn bundles(&self) -> impl Iterator<Item = Trust> {
        let webhooks = self.object.data["webhooks"].as_array();
        webhooks.into_iter().flatten().map(|webhook| {
            let bundle = ByteString::deserialize(&webhook["clientConfig"]["caBundle"]);
            Trust::from_pem(&bundle.unwrap_or_default().0)
        })
    }

    /// Makes every webhook trust exactly `trust`. It fails with a conflict if someone else wrote since the read.
    pub async fn publish(mut self, trust: &Trust) -> Result<(), ApiError> {
        let webhooks = self
            .object
            .data
            .get_mut("webhooks")
            .and_then(Value::as_array_mut);
        for webhook in webhooks.into_iter().flatten() {
            if let Some(client) = webhook
                .get_mut("clientConfig")
                .and_then(Value::as_object_mut)
            {
                client.insert("caBundle".into(), json!(ByteString(trust.to_pem())));
            }
        }
        within(self.api.replace(
            &self.object.name_any(),
            &PostParams::default(),
            &self.object,
        ))
        .await
        .map(drop)
    }
}
