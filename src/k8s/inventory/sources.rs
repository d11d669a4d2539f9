//! Where each row of the table is found, and the single reads of it.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    from_fleet::FromFleet,
    objects::FactSource,
    pools::{self, PoolObject},
    table::{Record, Row},
};
use crate::{
    config_file::ParsedConfig,
    k8s::client::{ApiError, ApiSource, Connection, Decode, Key, Kind, Object, whole},
    k8s::published::{self, Publication, PublishedError},
    policy::{Cluster, MachineApi},
};

/// The label by which Cluster API says whose a Machine is.
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// The ConfigMap without which no kubelet is dialled.
const KUBELET_CA: &str = "csr-controller-ca";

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
        let workload = workload.clone();
        let management = management.clone();
        Self {
            workload,
            management,
            scope: Arc::new(scope.clone()),
            member: None,
            dials_kubelets: true,
        }
    }

    /// Narrows them to one Cluster of a fleet, which watches the Machines of all at once.
    pub(crate) fn of_member(self, cluster: &Key, dials_kubelets: bool) -> Self {
        let api = MachineApi::ClusterApi;
        let apis = [(api, self.scope.apis.get(&api).cloned().flatten())].into();
        let scope = MachineScope {
            apis,
            namespace: Some(cluster.namespace.clone()),
            selector: self.scope.selector.clone(),
            from_fleet: None,
        };
        Self {
            scope: Arc::new(scope),
            member: Some(cluster.name.as_str().into()),
            dials_kubelets,
            ..self
        }
    }

    /// Reads everything once. Also returns the optional sources that it had to do without.
    pub async fn list(&self) -> Result<(Cluster, Vec<SourceError>), SourceError> {
        let mut cluster = Cluster::default();
        let mut skipped = Vec::new();
        let mut has_machine_api = false;
        let mut forbidden = Vec::new();
        if self.has_only_own_machines() {
            cluster.own_all_machines();
        }
        self.own_facts().store(&mut cluster);
        for (row, source) in
            Row::all().flat_map(|row| self.parts(row).into_iter().map(move |part| (row, part)))
        {
            let each = |record: Option<Record>| {
                if let Some(record) = record {
                    self.own(record).store(&mut cluster);
                }
            };
            match (
                row,
                read_as(&source, &move |json| row.decode(json), each).await,
            ) {
                (_, Ok(is_served)) => {
                    has_machine_api |= is_served && matches!(row, Row::Machines(_))
                }
                (Row::Facts(_), Err(error)) => skipped.push(error),
                (Row::Machines(_), Err(error))
                    if matches!(&error, SourceError::List(_, cause) if cause.code() == Some(403))
                        && !self.are_apis_named() =>
                {
                    forbidden.push(error);
                }
                (_, Err(error)) => return Err(error),
            }
        }
        if !has_machine_api && let Some(error) = forbidden.pop() {
            return Err(error);
        }
        if let Some(records) = self.read_published(published_records).await? {
            for record in records {
                record.store(&mut cluster);
            }
        }
        if let Some(member) = &self.member {
            match self.list_pools(member).await {
                Ok(record) => record.store(&mut cluster),
                Err(error) => skipped.push(error),
            }
        }
        Ok((cluster, forbidden.into_iter().chain(skipped).collect()))
    }

    /// The config that a fleet has published, which takes the place of the config file. `None` if none is expected.
    pub async fn published_config(&self) -> Result<Option<ParsedConfig>, SourceError> {
        self.read_published(Publication::config).await
    }

    async fn read_published<T>(
        &self,
        part: impl FnOnce(&Publication) -> Result<T, PublishedError>,
    ) -> Result<Option<T>, SourceError> {
        let Some(FromFleet { namespace, .. }) = &self.scope.from_fleet else {
            return Ok(None);
        };
        let result = published::read(&self.workload, namespace)
            .await
            .and_then(|it| part(&it.publication));
        result
            .map(Some)
            .map_err(|error| SourceError::Published(namespace.clone(), error))
    }

    /// A member's MachinePools. Only a fleet knows whose they are.
    async fn list_pools(&self, member: &str) -> Result<Record, SourceError> {
        let mut members = Vec::new();
        let keep = |pool: PoolObject| {
            if pool.cluster().name == member {
                members.extend(pool.members());
            }
        };
        read(
            &pools::source(&self.management, self.scope.namespace.as_deref()),
            keep,
        )
        .await?;
        Ok(pools::record(&members))
    }

    /// Whether Machines come from what a fleet publishes.
    pub(crate) fn is_from_fleet(&self) -> bool {
        self.scope.from_fleet.is_some()
    }

    pub(super) fn has_only_own_machines(&self) -> bool {
        self.member.is_some() || self.is_from_fleet()
    }

    /// One object as it is stored now. `None` if it does not exist, or is not this cluster's.
    pub async fn get(
        &self,
        row: Row,
        version: &str,
        key: &Key,
    ) -> Result<Option<Record>, ApiError> {
        let Some(source) = self.source(row) else {
            return Ok(None);
        };
        let source = source.selecting(
            Some(key.namespace.as_str()).filter(|it| !it.is_empty()),
            None,
        );
        let object = source
            .get_as(version, &key.name, &move |json| row.decode(json))
            .await?;
        let record = object
            .and_then(|object| object.value)
            .map(|record| self.own(record));
        Ok(record.filter(|record| !matches!(record, Record::Machine(_, None))))
    }

    /// `None` for a row that is not in use.
    pub(crate) fn source(&self, row: Row) -> Option<ApiSource> {
        match (row, row.name()) {
            (Row::Machines(_), _) if self.is_from_fleet() => None,
            (Row::Machines(api), _) => self.scope.source(&self.management, api),
            (Row::Nodes, _) => Some(ApiSource::new(&self.workload, row.resource()).vital()),
            (_, Some(KUBELET_CA)) if !self.dials_kubelets => None,
            (_, Some(name)) => {
                Some(ApiSource::new(&self.workload, row.resource()).named(row.namespace(), name))
            }
            (_, None) => Some(ApiSource::new(&self.workload, row.resource())),
        }
    }

    pub(crate) fn management(&self) -> &Connection {
        &self.management
    }

    pub(super) fn are_apis_named(&self) -> bool {
        !self.scope.apis.is_empty()
    }

    /// What nodevet's own kubeconfig says.
    pub(super) fn own_facts(&self) -> Record {
        Record::Facts(
            "kubeconfig".into(),
            self.workload
                .host()
                .and_then(FactSource::api_endpoint)
                .into_iter()
                .collect(),
        )
    }

    /// The lists that make up a row. A member reads only those of its namespace's Machines that may be its own.
    fn parts(&self, row: Row) -> Vec<ApiSource> {
        match (self.source(row), row, &self.member) {
            (Some(source), Row::Machines(_), Some(member)) => {
                let part = |own: String| {
                    let labels = self
                        .scope
                        .selector
                        .as_ref()
                        .map_or(own.clone(), |given| format!("{given},{own}"));
                    source
                        .clone()
                        .selecting(self.scope.namespace.as_deref(), Some(&labels))
                };
                [
                    format!("{CLUSTER_LABEL}={member}"),
                    format!("!{CLUSTER_LABEL}"),
                ]
                .map(part)
                .into()
            }
            (source, ..) => source.into_iter().collect(),
        }
    }

    /// Another member's Machine does not exist.
    fn own(&self, record: Record) -> Record {
        match (record, &self.member) {
            (Record::Machine(id, machine), Some(member)) => {
                Record::Machine(id, machine.filter(|machine| machine.cluster == *member))
            }
            (record, _) => record,
        }
    }
}

impl MachineScope {
    /// `None` for an API that is not in use.
    pub(crate) fn source(&self, management: &Connection, api: MachineApi) -> Option<ApiSource> {
        let version = if self.apis.is_empty() {
            None
        } else {
            self.apis.get(&api)?.clone()
        };
        let source = ApiSource::new(
            management,
            Kind {
                version,
                ..Row::Machines(api).resource()
            },
        );
        Some(
            source
                .selecting(self.namespace.as_deref(), self.selector.as_deref())
                .vital(),
        )
    }
}

fn published_records(publication: &Publication) -> Result<Vec<Record>, PublishedError> {
    let (machines, members) = publication.contents(&publication.parts)?;
    let machines = machines
        .into_iter()
        .map(|machine| Record::Machine(machine.id.clone(), Some(machine)));
    Ok(machines.chain([pools::record(&members)]).collect())
}

/// Hands over a source's objects, and returns whether the server has that API.
pub async fn read<T: Object>(source: &ApiSource, each: impl FnMut(T)) -> Result<bool, SourceError> {
    read_as(source, &whole, each).await
}

async fn read_as<T>(
    source: &ApiSource,
    decode: Decode<'_, T>,
    each: impl FnMut(T),
) -> Result<bool, SourceError> {
    let attempt = async {
        let Some(version) = source.version().await? else {
            return Ok(false);
        };
        match source.read_as(&version, decode, each).await {
            Err(error) if error.code() == Some(404) => {
                source.confirm_absent(&version).await.map(|()| false)
            }
            other => other.map(|()| true),
        }
    };
    attempt
        .await
        .map_err(|cause| SourceError::List(source.to_string(), cause))
}
