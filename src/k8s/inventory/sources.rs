//! Where each row of the table is found, and the one-shot list of them all.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    from_fleet::FromFleet,
    objects::{CLUSTER_LABEL, FactSource, MachineObject, Resource},
    pools::{self, PoolObject},
    table::{Record, Row},
};
use crate::{
    config_file::ParsedConfig,
    k8s::{
        client::{ApiError, ApiSource, Connection, Key, Object},
        published::{self, Publication, PublishedError},
    },
    policy::{Cluster, Machine, MachineApi},
};

/// Which Machines are this cluster's.
#[derive(Clone, Debug, Default)]
pub struct MachineScope {
    /// The APIs, each with its version if that is fixed. Empty means those that the server has.
    pub apis: BTreeMap<MachineApi, Option<String>>,
    /// A namespace.
    pub namespace: Option<String>,
    /// A label selector.
    pub selector: Option<String>,
    /// Set if a fleet publishes them. The other fields are then not used.
    pub from_fleet: Option<FromFleet>,
}

/// A source that is needed and could not be read.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// A resource cannot be listed.
    #[error("cannot list {0}: {1}")]
    List(String, ApiError),
    /// What a fleet has published in this namespace cannot be used.
    #[error("cannot read the Machines published in {0}: {1}")]
    Published(String, PublishedError),
}

/// Everything that the policy reads.
#[derive(Clone)]
pub struct Sources {
    pub(super) workload: Connection,
    management: Connection,
    pub(super) scope: Arc<MachineScope>,
    /// In a fleet, the name of the Cluster whose Machines alone count.
    pub(super) member: Option<Arc<str>>,
    dials_kubelets: bool,
}

impl Sources {
    /// Machines come from `management`, and all else from `workload`.
    pub fn new(workload: &Connection, management: &Connection, scope: &MachineScope) -> Self {
        Self {
            workload: workload.clone(),
            management: management.clone(),
            scope: scope.clone().into(),
            member: None,
            dials_kubelets: true,
        }
    }

    /// Narrows them to one Cluster of a fleet, which watches the Machines of all at once.
    pub fn of_member(self, cluster: &Key, dials_kubelets: bool) -> Self {
        let api = MachineApi::ClusterApi;
        let scope = MachineScope {
            apis: [(api, self.scope.apis.get(&api).cloned().flatten())].into(),
            namespace: Some(cluster.namespace.clone()),
            selector: self.scope.selector.clone(),
            from_fleet: None,
        };
        Self {
            scope: scope.into(),
            member: Some(cluster.name.as_str().into()),
            dials_kubelets,
            ..self
        }
    }

    /// Reads everything once. Also returns the optional sources that it had to do without.
    pub async fn list(&self) -> Result<(Cluster, Vec<SourceError>), SourceError> {
        let mut cluster = Cluster::default();
        self.prepare(&mut cluster);
        let mut store = |record: Option<Record>| {
            if let Some(record) = record {
                record.store(&mut cluster);
            }
        };
        let mut skipped = Vec::new();
        let mut has_machine_api = false;
        let mut forbidden = Vec::new();
        for (row, source) in Row::all().filter_map(|row| Some((row, self.source(row)?))) {
            match row {
                Row::Nodes => _ = read(&source, |node| store(Record::of_node(node))).await?,
                Row::Machines(api) => {
                    for part in self.parts(source) {
                        let each = |machine| store(self.own(machine, api).map(Record::from));
                        match read(&part, each).await {
                            // Rights to only one of two APIs say which one is meant.
                            Err(
                                error @ SourceError::List(_, ApiError::Refused { code: 403, .. }),
                            ) if self.scope.apis.is_empty() => forbidden.push(error),
                            is_served => has_machine_api |= is_served?,
                        }
                    }
                }
                Row::Facts(facts) => {
                    let each = |object| store(Some(Record::of_facts(facts, object)));
                    skipped.extend(read(&source, each).await.err());
                }
            }
        }
        if !has_machine_api && let Some(error) = forbidden.pop() {
            return Err(error);
        }
        if let Some(contents) = self.read_published(Publication::contents).await? {
            for machine in contents.machines {
                store(Some(machine.into()));
            }
            store(Some(pools::record(&contents.pool_members)));
        }
        // Only a fleet knows whose MachinePools they are.
        if let Some(member) = &self.member {
            let mut members = Vec::new();
            let source = pools::source(&self.management, self.scope.namespace.as_deref());
            let each = |pool: PoolObject| {
                if pool.cluster().name == **member {
                    members.extend(pool.members());
                }
            };
            match read(&source, each).await {
                Ok(_) => store(Some(pools::record(&members))),
                Err(error) => skipped.push(error),
            }
        }
        forbidden.extend(skipped);
        Ok((cluster, forbidden))
    }

    /// The config that a fleet has published, which takes the place of the config file. `None` if none is expected.
    pub async fn published_config(&self) -> Result<Option<ParsedConfig>, SourceError> {
        self.read_published(Publication::config).await
    }

    async fn read_published<T>(
        &self,
        part: fn(&Publication) -> Result<T, PublishedError>,
    ) -> Result<Option<T>, SourceError> {
        let Some(FromFleet { namespace, .. }) = &self.scope.from_fleet else {
            return Ok(None);
        };
        published::read(&self.workload, namespace)
            .await
            .and_then(|it| part(&it.publication))
            .map(Some)
            .map_err(|error| SourceError::Published(namespace.clone(), error))
    }

    /// Whether Machines come from what a fleet publishes.
    pub fn is_from_fleet(&self) -> bool {
        self.scope.from_fleet.is_some()
    }

    pub fn management(&self) -> &Connection {
        &self.management
    }

    /// `None` for a row that is not in use.
    pub fn source(&self, row: Row) -> Option<ApiSource> {
        let Resource {
            group,
            plural,
            namespace,
            name,
            ..
        } = row.resource();
        let mut source = match row {
            Row::Machines(_) if self.is_from_fleet() => return None,
            Row::Machines(api) => return self.scope.source(&self.management, api),
            Row::Facts(FactSource::KubeletCa) if !self.dials_kubelets => return None,
            _ if group.is_empty() => ApiSource::v1(&self.workload, group, plural),
            _ => ApiSource::discovered(&self.workload, group, plural),
        };
        source.is_vital = row == Row::Nodes;
        source.name = name.map(String::from);
        Some(source.selecting(namespace, None))
    }

    /// Puts in what nodevet's own flags and kubeconfig say.
    pub(super) fn prepare(&self, cluster: &mut Cluster) {
        if self.member.is_some() || self.is_from_fleet() {
            cluster.own_all_machines();
        }
        let endpoint = self
            .workload
            .url()
            .host()
            .and_then(FactSource::api_endpoint);
        cluster.set_facts("kubeconfig".into(), Vec::from_iter(endpoint));
    }

    /// The lists that make up a source of Machines. A member reads only those that may be its own.
    fn parts(&self, source: ApiSource) -> Vec<ApiSource> {
        let Some(member) = &self.member else {
            return vec![source];
        };
        let part = |own| ApiSource {
            labels: Some(match &source.labels {
                Some(given) => format!("{given},{own}"),
                None => own,
            }),
            ..source.clone()
        };
        vec![
            part(format!("{CLUSTER_LABEL}={member}")),
            part(format!("!{CLUSTER_LABEL}")),
        ]
    }

    /// Another member's Machine does not exist.
    pub(super) fn own(&self, object: MachineObject, api: MachineApi) -> Option<Machine> {
        let machine = object.record(api);
        match &self.member {
            Some(member) if machine.cluster != *member => None,
            _ => Some(machine),
        }
    }
}

impl MachineScope {
    /// `None` for an API that is not in use.
    pub fn source(&self, management: &Connection, api: MachineApi) -> Option<ApiSource> {
        let mut source = ApiSource::discovered(management, api.group(), "machines").vital();
        if !self.apis.is_empty() {
            source.version = self.apis.get(&api)?.clone();
        }
        Some(source.selecting(self.namespace.as_deref(), self.selector.as_deref()))
    }
}

/// Hands over a source's objects, and returns whether the server has that API.
pub async fn read<T: Object>(source: &ApiSource, each: impl FnMut(T)) -> Result<bool, SourceError> {
    source
        .read(each)
        .await
        .map_err(|cause| SourceError::List(source.to_string(), cause))
}
