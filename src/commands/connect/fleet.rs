//! Reaches the clusters of a fleet as its nodevet does.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;

use super::{
    config::LoadedConfig,
    flags::ClusterFlags,
    installation::{FlagParser, Installation, Installations},
    workload::Workload,
};
use crate::{
    commands::{error::CommandError, progress},
    config_file::ParsedConfig,
    k8s::{
        client::{ApiError, ApiSource, Connection, Key, get_named},
        fleet::{self, Member, Selection},
    },
    policy::{MachineApi, NodeName},
    text,
};

/// How many clusters are read at a time.
const AT_ONCE: usize = 8;

/// A management cluster, and the nodevet releases in it.
pub struct Management {
    pub connection: Connection,
    /// Never empty: with no installation, one stands in for all Clusters.
    pub releases: Vec<FleetRelease>,
}

pub struct FleetRelease {
    pub installation: Option<Installation>,
    /// For the Clusters that name no config of their own.
    pub config: LoadedConfig,
    selection: Selection,
}

/// What to do about an installed config that cannot be read.
#[derive(Clone, Copy, PartialEq)]
pub enum OnBadConfig {
    Fail,
    UseDefaults,
}

impl Management {
    pub async fn find(
        flags: &ClusterFlags,
        selector: Option<&str>,
        on_bad_config: OnBadConfig,
        parser: FlagParser,
    ) -> Result<Self, CommandError> {
        let given = flags.given_config()?;
        let connection = flags.connect_management().await?;
        let version =
            ApiSource::discovered(&connection, MachineApi::ClusterApi.group(), "clusters")
                .version()
                .await;
        version
            .map_err(CommandError::call("look for Cluster API"))?
            .ok_or(CommandError::NoClusterApi)?;

        let installations = Installations::of_fleets(&connection, &flags.kubectl, parser).await?;
        let mut releases = Vec::new();
        if installations.found.is_empty() {
            if flags.kubectl.release.is_some() {
                return Err(CommandError::NoSuchInstallation);
            }
            let config = given.clone().unwrap_or(installations.default_config());
            releases.push(FleetRelease::new(flags, selector, None, config));
        }
        for installation in installations.found {
            let config = match (&given, installation.config(&connection).await) {
                (Some(given), _) => given.clone(),
                (None, Err(_)) if on_bad_config == OnBadConfig::UseDefaults => {
                    LoadedConfig::defaults("the installed one cannot be used")
                }
                (None, installed) => installed?,
            };
            let installation = Some(installation);
            releases.push(FleetRelease::new(flags, selector, installation, config));
        }
        Ok(Self {
            connection,
            releases,
        })
    }

    /// Each Cluster, with the first release that selects it.
    async fn members(&self) -> Result<BTreeMap<Key, (&FleetRelease, Member)>, CommandError> {
        let mut members = BTreeMap::new();
        for release in &self.releases {
            for member in fleet::list_clusters(&self.connection, &release.selection).await? {
                let key = member.key.clone();
                members.entry(key).or_insert((release, member));
            }
        }
        Ok(members)
    }

    /// Visits a few Clusters at a time, and returns the results in the order of their names.
    pub async fn visit_all<T>(
        &self,
        visit: impl AsyncFn(&FleetRelease, &Member) -> T,
    ) -> Result<Vec<T>, CommandError> {
        let members = self.members().await?;
        let visit = &visit;
        let visits = members
            .iter()
            .map(async |(key, (release, member))| (key, visit(release, member).await));
        let mut visits = stream::iter(visits).buffer_unordered(AT_ONCE);
        let mut results = BTreeMap::new();
        while let Some((key, result)) = visits.next().await {
            results.insert(key, result);
            let done = results.len();
            progress::doing(format!("read {done} of {} clusters", members.len()));
        }
        Ok(results.into_values().collect())
    }

    /// A member, under the config that is in force for it.
    pub async fn workload(
        &self,
        release: &FleetRelease,
        member: &Member,
    ) -> Result<Workload, CommandError> {
        let mut loaded = release.config.clone();
        if member.config_map.is_some() {
            let default = ParsedConfig {
                config: loaded.config,
                text: loaded.written.to_string(),
            };
            let (own, origin) = fleet::config_of(&self.connection, member, default).await?;
            loaded = LoadedConfig {
                machines: loaded.machines,
                ..LoadedConfig::parse(&own.text, origin)?
            };
        }
        let (connection, sources) =
            fleet::connect(&self.connection, member, &release.selection).await?;
        Ok(Workload {
            connection,
            sources,
            loaded,
        })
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
            .ok_or_else(|| CommandError::NotFound(format!("Cluster {key}")))?;
        if flags.given_config()?.is_some() {
            member.config_map = None;
        }
        let mut release = &self.releases[0];
        if self.releases.len() > 1
            && let Some((own, _)) = self.members().await?.get(key)
        {
            release = own;
        }
        self.workload(release, &member).await
    }

    /// The ConfigMap that a Cluster names for its own config.
    pub async fn config_map(&self, member: &Member) -> Result<Option<ConfigMap>, ApiError> {
        match &member.config_map {
            // A tenant writes the name, and it goes into a URL.
            Some(name) if name.parse::<NodeName>().is_ok() => {
                let api = Api::namespaced(self.connection.client(), &member.key.namespace);
                get_named(&api, name).await
            }
            _ => Ok(None),
        }
    }
}

impl FleetRelease {
    fn new(
        flags: &ClusterFlags,
        selector: Option<&str>,
        installation: Option<Installation>,
        config: LoadedConfig,
    ) -> Self {
        let config = config.with_flags(&flags.machines);
        let installed = installation.as_ref().and_then(|it| it.flags.fleet.clone());
        let mut selection = installed.unwrap_or_default();
        if let Some(given) = selector.filter(|given| !given.is_empty()) {
            selection.selector = Some(match selection.selector {
                Some(installed) => format!("{installed},{given}"),
                None => given.into(),
            });
        }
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

/// Gives the reading of one cluster a deadline, so that a slow one holds up no report.
pub async fn in_time<T>(
    limit: Duration,
    read: impl Future<Output = Result<T, CommandError>>,
) -> Result<T, CommandError> {
    let read = tokio::time::timeout(limit, read).await;
    read.map_err(|_| CommandError::ClusterTimeout(text::duration(limit)))?
}
