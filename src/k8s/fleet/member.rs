//! The Cluster objects that make up a fleet.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{
    k8s::{
        client::{ApiError, ApiSource, Connection, Key, Meta, Object},
        inventory::{self, MachineScope, SourceError},
    },
    policy::MachineApi,
};

/// On a Cluster, names a ConfigMap of its namespace.
pub const CONFIG_ANNOTATION: &str = "nodevet.internal/config";
const PAUSED: &str = "cluster.x-k8s.io/paused";

/// Which Clusters and Machines count.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A label selector on Clusters.
    pub selector: Option<String>,
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// The Machines' version and selector. Its namespace is not used.
    pub machines: MachineScope,
}

/// What nodevet reads of a Cluster.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Member {
    /// Its namespace and name.
    pub key: Key,
    /// Tells it from an earlier Cluster of the same name.
    pub uid: String,
    /// Whether it is paused or being deleted, and so left alone.
    pub is_paused: bool,
    /// The ConfigMap that holds its own config.
    pub config_map: Option<String>,
}

/// A Cluster in any version.
#[derive(Deserialize)]
pub struct ClusterObject {
    #[serde(rename = "apiVersion", default)]
    pub api_version: String,
    metadata: Meta,
    spec: Option<ClusterSpec>,
}

#[derive(Deserialize)]
struct ClusterSpec {
    paused: Option<bool>,
}

impl Object for ClusterObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl ClusterObject {
    pub fn member(&self) -> Member {
        let annotations: HashMap<String, String> = self.metadata.annotations().unwrap_or_default();
        let is_paused = self
            .spec
            .as_ref()
            .is_some_and(|spec| spec.paused == Some(true))
            || annotations.contains_key(PAUSED)
            || self.metadata.deletion_timestamp.is_some();
        let config_map = annotations
            .get(CONFIG_ANNOTATION)
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty());
        Member {
            key: self.metadata.key(),
            uid: self.metadata.uid.clone(),
            is_paused,
            config_map,
        }
    }
}

impl Selection {
    /// Each namespace to look in. `None` is every namespace.
    pub fn namespace_scopes(&self) -> Vec<Option<&str>> {
        if self.namespaces.is_empty() {
            vec![None]
        } else {
            self.namespaces.iter().map(|it| Some(&**it)).collect()
        }
    }

    /// The selected Clusters of one namespace, or of all.
    pub fn clusters(&self, management: &Connection, namespace: Option<&str>) -> ApiSource {
        ApiSource::discovered(management, MachineApi::ClusterApi.group(), "clusters")
            .selecting(namespace, self.selector.as_deref())
            .vital()
    }
}

/// The selected Clusters, paused ones too, by namespace and name.
pub async fn list_clusters(
    management: &Connection,
    selection: &Selection,
) -> Result<Vec<Member>, SourceError> {
    let mut members = Vec::new();
    for namespace in selection.namespace_scopes() {
        inventory::read(
            &selection.clusters(management, namespace),
            |it: ClusterObject| members.push(it.member()),
        )
        .await?;
    }
    members.sort_by(|one, other| one.key.cmp(&other.key));
    Ok(members)
}

/// One Cluster, if it exists.
pub async fn get_cluster(management: &Connection, key: &Key) -> Result<Option<Member>, ApiError> {
    let source = Selection::default().clusters(management, Some(&key.namespace));
    let Some(version) = source.version().await? else {
        return Ok(None);
    };
    Ok(source
        .get(&version, &key.name)
        .await?
        .as_ref()
        .map(ClusterObject::member))
}
