//! Cluster API's MachinePools, whose nodes have no Machine, or one with no addresses.

use serde::Deserialize;

use super::table::Record;
use crate::{
    k8s::{
        client::{ApiSource, Connection, Key, Meta, Object},
        published::PoolMember,
    },
    policy::{Fact, MachineApi},
};

/// A MachinePool in any version.
#[derive(Deserialize)]
pub struct PoolObject {
    metadata: Meta,
    spec: PoolSpec,
}

#[derive(Deserialize)]
struct PoolSpec {
    #[serde(rename = "clusterName")]
    cluster_name: String,
    #[serde(rename = "providerIDList")]
    provider_ids: Option<Vec<String>>,
}

impl Object for PoolObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl PoolObject {
    pub fn cluster(&self) -> Key {
        Key {
            namespace: self.metadata.namespace.clone(),
            name: self.spec.cluster_name.clone(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = PoolMember> {
        let pool: std::sync::Arc<str> = self.metadata.name.as_str().into();
        let ids = self
            .spec
            .provider_ids
            .iter()
            .flatten()
            .filter(|id| !id.is_empty());
        ids.map(move |id| PoolMember {
            pool: pool.clone(),
            provider_id: id.as_str().into(),
        })
    }
}

/// The MachinePools of one namespace, or of all. They are optional.
pub fn source(management: &Connection, namespace: Option<&str>) -> ApiSource {
    ApiSource::discovered(management, MachineApi::ClusterApi.group(), "machinepools")
        .selecting(namespace, None)
}

/// The record of all of a cluster's pools.
pub fn record(members: &[PoolMember]) -> Record {
    let facts = members
        .iter()
        .map(|member| Fact::PoolMember(member.provider_id.clone(), member.pool.clone()));
    Record::Facts("machinepools".into(), facts.collect())
}
