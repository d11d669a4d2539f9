//! Reaches the clusters of a fleet as its nodevet does.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;

use super::{ClusterFlags, FleetScope, Installation, Installations, LoadedConfig, Workload};
use crate::{
    commands::{error::CommandError, progress},
    config_file::ParsedConfig,
    k8s::{
        client::{ApiError, Connection, Key, get_named},
        fleet::{self, Member, Selection},
    },
    policy::NodeName,
    text,
};

/// How many clusters are read at a time.
const AT_ONCE: usize = 8;

/// A management cluster, and the nodevet releases in it.
pub struct Management {
    connection: Connection,
    /// Never empty: with no installation, one stands in for all Clusters.
    pub releases: Vec<FleetRelease>,
    cluster_timeout: Duration,
}

pub struct FleetRelease {
    pub installation: Option<Installation>,
    /// For the Clusters that name no config of their own.
    pub config: LoadedConfig,
    selection: Selection,
}

/// A Cluster, with the first release that selects it.
pub struct FleetCluster<'a> {
    pub member: Member,
    pub release: &'a FleetRelease,
    management: &'a Management,
}

/// What to do about an installed config that cannot be read.
#[derive(PartialEq)]
pub enum OnBadConfig {
    Fail,
    UseDefaults,
}

impl Management {
    pub async fn find(
        flags: &ClusterFlags,
        scope: &FleetScope,
        on_bad_config: OnBadConfig,
    ) -> Result<Self, CommandError> {
        let given = flags.given_config()?;
        let connection = flags.connect_management().await?;
        let clusters = Selection::default().clusters(&connection, None);
        let version = clusters.version().await;
        version
            .map_err(CommandError::call("look for Cluster API"))?
            .ok_or(CommandError::NoClusterApi)?;

        let installations =
            Installations::find(&connection, &flags.kubectl, Installation::is_fleet).await?;
        let mut releases = Vec::new();
        if installations.found.is_empty() {
            let defaults = installations.default_config(&flags.kubectl)?;
            let config = given.clone().unwrap_or(defaults);
            releases.push(FleetRelease::new(flags, scope, None, config));
        }
        for installation in installations.found {
            let config = match (&given, installation.config().await) {
                (Some(given), _) => given.clone(),
                (None, Err(_)) if on_bad_config == OnBadConfig::UseDefaults => {
                    LoadedConfig::defaults("the installed one cannot be used")
                }
                (None, installed) => installed?,
            };
            releases.push(FleetRelease::new(flags, scope, Some(installation), config));
        }
        Ok(Self {
            connection,
            releases,
            cluster_timeout: scope.cluster_timeout,
        })
    }

    async fn clusters(&self) -> Result<BTreeMap<Key, FleetCluster<'_>>, CommandError> {
        let mut clusters = BTreeMap::new();
        for release in &self.releases {
            for member in fleet::list_clusters(&self.connection, &release.selection).await? {
                let entry = clusters.entry(member.key.clone());
                entry.or_insert(FleetCluster {
                    member,
                    release,
                    management: self,
                });
            }
        }
        Ok(clusters)
    }

    /// Visits a few Clusters at a time, and returns the results in the order of their names.
    pub async fn visit_all<T>(
        &self,
        visit: impl AsyncFn(&FleetCluster) -> T,
    ) -> Result<Vec<T>, CommandError> {
        let clusters = self.clusters().await?;
        let visits = clusters
            .iter()
            .map(async |(key, it)| (key, visit(it).await));
        let mut visits = stream::iter(visits).buffer_unordered(AT_ONCE);
        let mut results = BTreeMap::new();
        while let Some((key, result)) = visits.next().await {
            results.insert(key, result);
            progress::doing(format!(
                "read {} of {} clusters",
                results.len(),
                clusters.len()
            ));
        }
        Ok(results.into_values().collect())
    }

    /// For one cluster, `--config` stands in for the Cluster's own config as well.
    pub async fn named_workload(
        &self,
        flags: &ClusterFlags,
        key: &Key,
    ) -> Result<Workload, CommandError> {
        let mut member = fleet::get_cluster(&self.connection, key)
            .await
            .map_err(CommandError::call(format!("read Cluster {key}")))?
            .ok_or(CommandError::NotFound(format!("Cluster {key}")))?;
        if flags.config.is_some() {
            member.config_map = None;
        }
        let mut release = &self.releases[0];
        if self.releases.len() > 1
            && let Some(cluster) = self.clusters().await?.get(key)
        {
            release = cluster.release;
        }
        let cluster = FleetCluster {
            member,
            release,
            management: self,
        };
        cluster.workload().await
    }
}

impl FleetCluster<'_> {
    /// Connects and reads within `--cluster-timeout`, so that a slow cluster holds up no report.
    pub async fn read<T>(
        &self,
        read: impl AsyncFnOnce(Workload) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let limit = self.management.cluster_timeout;
        let read = async { read(self.workload().await?).await };
        let result = tokio::time::timeout(limit, read).await;
        result.map_err(|_| CommandError::ClusterTimeout(text::duration(limit)))?
    }

    /// The cluster, under the config that is in force for it.
    async fn workload(&self) -> Result<Workload, CommandError> {
        let management = &self.management.connection;
        let mut loaded = self.release.config.clone();
        if self.member.config_map.is_some() {
            let default = ParsedConfig {
                config: loaded.config,
                text: loaded.written.to_string(),
            };
            let (own, origin) = fleet::config_of(management, &self.member, default).await?;
            loaded = LoadedConfig {
                machines: loaded.machines,
                ..LoadedConfig::parse(&own.text, origin)?
            };
        }
        let (connection, sources) =
            fleet::connect(management, &self.member, &self.release.selection).await?;
        Ok(Workload {
            connection,
            sources,
            loaded,
        })
    }

    /// The ConfigMap that the Cluster names for its own config.
    pub async fn config_map(&self) -> Result<Option<ConfigMap>, ApiError> {
        let client = self.management.connection.client();
        match &self.member.config_map {
            // A tenant writes the name, and it goes into a URL.
            Some(name) if name.parse::<NodeName>().is_ok() => {
                get_named(&Api::namespaced(client, &self.member.key.namespace), name).await
            }
            _ => Ok(None),
        }
    }
}

impl FleetRelease {
    fn new(
        flags: &ClusterFlags,
        scope: &FleetScope,
        installation: Option<Installation>,
        config: LoadedConfig,
    ) -> Self {
        let config = config.with_flags(&flags.machines);
        let installed = installation.as_ref().and_then(|it| it.flags.selection());
        let mut selection = installed.unwrap_or_default();
        selection.selector = match (selection.selector, scope.fleet_selector.as_deref()) {
            (installed, None | Some("")) => installed,
            (Some(installed), Some(given)) => Some(format!("{installed},{given}")),
            (None, given) => given.map(String::from),
        };
        selection.machines = config.machines.clone();
        if let Some(namespace) = &config.machines.namespace
            && !selection.namespaces.contains(namespace)
        {
            selection.namespaces.push(namespace.clone());
        }
        Self {
            installation,
            config,
            selection,
        }
    }
}
