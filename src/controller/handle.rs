//! One Lease, Secret or ConfigMap that nodevet keeps.

use std::fmt::Debug;

use kube::{Api, Resource, api::PostParams, core::NamespaceResourceScope};
use serde::{Serialize, de::DeserializeOwned};

use crate::k8s::client::{ApiError, Connection, get_named, within};

/// Unlike an [`Api`], it follows the connection's credentials.
pub struct ObjectHandle<K> {
    connection: Connection,
    namespace: String,
    pub name: String,
    blank: K,
}

impl<K> ObjectHandle<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + Default + DeserializeOwned + Serialize,
{
    pub fn new(connection: &Connection, namespace: &str, name: &str) -> Self {
        let mut blank = K::default();
        blank.meta_mut().name = Some(name.into());
        Self {
            connection: connection.clone(),
            namespace: namespace.into(),
            name: name.into(),
            blank,
        }
    }

    pub fn api(&self) -> Api<K> {
        Api::namespaced(self.connection.client(), &self.namespace)
    }

    /// An object that does not exist comes back with nothing but its name.
    pub async fn get(&self) -> Result<K, ApiError> {
        let stored = get_named(&self.api(), &self.name).await?;
        Ok(stored.unwrap_or_else(|| self.blank.clone()))
    }

    /// A PUT also creates a Lease, and unlike a POST, RBAC can allow that by name.
    pub async fn put(&self, object: &K) -> Result<K, ApiError> {
        within(
            self.api()
                .replace(&self.name, &PostParams::default(), object),
        )
        .await
    }
}
