//! The Secret through which replicas share one certificate.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::{Patch, PatchParams};

use super::{generation::Contents, trust::Trust};
use crate::{
    controller::handle::ObjectHandle,
    k8s::client::{ApiError, within},
};

const TRUST: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// Reads and writes the Secret. A write fails with a conflict if someone else wrote since the last read.
pub struct Store {
    handle: ObjectHandle<Secret>,
    /// As last seen. Once it is deleted, only the labels and annotations by which Helm knows it as its own.
    known: Secret,
}

impl Store {
    pub fn new(handle: ObjectHandle<Secret>) -> Self {
        Self {
            handle,
            known: Secret::default(),
        }
    }

    pub async fn read(&mut self) -> Result<Contents, ApiError> {
        let mut secret = self.handle.get().await?;
        if secret.metadata.resource_version.is_none() {
            secret.metadata.labels = self.known.metadata.labels.take();
            secret.metadata.annotations = self.known.metadata.annotations.take();
        }
        let mut data = secret.data.clone().unwrap_or_default();
        self.known = secret;
        let mut entry = |key| data.remove(key).unwrap_or_default().0;
        Ok(Contents {
            trust: Trust::from_pem(&entry(TRUST)),
            certificate: entry(CERTIFICATE),
            key: entry(KEY),
        })
    }

    pub async fn write(&self, contents: Contents) -> Result<(), ApiError> {
        let entries = [
            (TRUST, contents.trust.to_pem()),
            (CERTIFICATE, contents.certificate),
            (KEY, contents.key),
        ];
        let mut secret = self.known.clone();
        secret
            .data
            .get_or_insert_default()
            .extend(entries.map(|(key, text)| (key.to_owned(), ByteString(text))));
        if secret.metadata.resource_version.is_none() {
            // RBAC can allow `create` by name only for an apply. A manager of our own makes the second replica conflict.
            let manager = PatchParams::apply(&format!("nodevet-{:016x}", fastrand::u64(..)));
            secret = within(self.handle.api().patch(
                &self.handle.name,
                &manager,
                &Patch::Apply(secret),
            ))
            .await?;
            // That manager must own only the data, or Helm would conflict with it when it changes a restored label.
            for entry in secret.metadata.managed_fields.iter_mut().flatten() {
                if let Some(fields) = entry
                    .fields_v1
                    .as_mut()
                    .and_then(|fields| fields.0.as_object_mut())
                {
                    fields.remove("f:metadata");
                }
            }
        }
        self.handle.put(&secret).await.map(drop)
    }
}
