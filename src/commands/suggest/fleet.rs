//! `nodevet suggest --fleet`: for each cluster, a ConfigMap with the keys in which it differs from the default.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use serde::Serialize;
use serde_json::Value;

use super::{
    kept,
    suggestion::Suggestion,
    yaml::{self, Setting},
};
use crate::{
    commands::{
        connect::{
            ClusterFlags, FleetCluster, FleetScope, LoadedConfig, Management, OnBadConfig,
            Workload, read_notes,
        },
        error::CommandError,
        terminal::{OutputFlag, Printable, tell},
    },
    k8s::fleet::{
        config::{OVERRIDES, WHOLE},
        member::CONFIG_ANNOTATION,
    },
};

#[derive(Serialize)]
struct FleetSuggestions {
    clusters: Vec<ClusterSuggestion>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSuggestion {
    cluster: String,
    /// Why there is no suggestion.
    error: Option<String>,
    /// In YAML. `None` if the default is enough.
    config_map: Option<String>,
    /// What makes the Cluster name that ConfigMap, unless it does already.
    command: Option<String>,
    #[serde(flatten)]
    suggestion: Option<Suggestion>,
}

pub async fn run(
    flags: &ClusterFlags,
    scope: &FleetScope,
    output: &OutputFlag,
) -> Result<bool, CommandError> {
    let management = Management::find(flags, scope, OnBadConfig::Fail).await?;
    let visit = async |cluster: &FleetCluster| {
        if cluster.member.is_paused {
            return None;
        }
        let result = cluster.read(|workload| suggest(cluster, workload)).await;
        let failed = |error: CommandError| ClusterSuggestion {
            error: Some(error.to_string()),
            ..ClusterSuggestion::default()
        };
        Some(ClusterSuggestion {
            cluster: cluster.member.key.to_string(),
            ..result.unwrap_or_else(failed)
        })
    };
    let clusters = management
        .visit_all(visit)
        .await?
        .into_iter()
        .flatten()
        .collect();
    let report = FleetSuggestions { clusters };
    for release in &management.releases {
        tell(format_args!(
            "The default is {}.",
            release.config.describe()
        ));
    }
    output.print(&report)?;
    for entry in &report.clusters {
        let remarks = entry.suggestion.iter().flat_map(Suggestion::remarks);
        for remark in remarks.chain(entry.error.clone()) {
            tell(format_args!("{}: {remark}", entry.cluster));
        }
    }
    for command in report.clusters.iter().flat_map(|entry| &entry.command) {
        tell(format_args!(
            "After applying the ConfigMaps, run: {command}"
        ));
    }
    CommandError::if_missing(
        report
            .clusters
            .iter()
            .filter(|it| it.error.is_some())
            .count(),
        "cluster",
    )?;
    Ok(true)
}

async fn suggest(
    cluster: &FleetCluster<'_>,
    workload: Workload,
) -> Result<ClusterSuggestion, CommandError> {
    let member = &cluster.member;
    let mut snapshot = workload.snapshot().await?;
    read_notes(&workload.connection, &mut snapshot).await?;
    let suggestion = Suggestion::new(&snapshot.cluster, &snapshot, &workload.loaded)?;

    let stored = cluster
        .config_map()
        .await
        .map_err(CommandError::call("read its ConfigMap"))?;
    let whole = stored.and_then(|map| map.data?.remove(WHOLE));
    let base = match &whole {
        Some(text) => LoadedConfig::parse(text, "its ConfigMap".into())?,
        None => cluster.release.config.clone(),
    };
    let overrides = differences(&suggestion, &base);
    let mut entry = ClusterSuggestion::default();
    if !overrides.is_empty() || member.config_map.is_some() {
        let name = member
            .config_map
            .clone()
            .unwrap_or_else(|| format!("{}-nodevet", member.key.name));
        let mut data = BTreeMap::from([(OVERRIDES, suggestion.yaml_of(&overrides))]);
        data.extend(whole.map(|text| (WHOLE, text)));
        entry.config_map = Some(config_map(&member.key.namespace, &name, &data));
        if member.config_map.is_none() {
            let key = &member.key;
            entry.command = Some(format!(
                "kubectl -n {} annotate cluster {} {CONFIG_ANNOTATION}={name}",
                key.namespace, key.name
            ));
        }
    }
    entry.suggestion = Some(suggestion);
    Ok(entry)
}

/// The overrides that turn `base` into the suggested config.
fn differences(suggestion: &Suggestion, base: &LoadedConfig) -> Vec<Setting> {
    let below = kept::all_but_defaults(base);
    let suggested = |key: &str| {
        key.split('.')
            .fold(&suggestion.config, |parent, key| &parent[key])
    };
    let is_below = |key: &str| {
        below
            .iter()
            .any(|it| it.key == key && it.value == *suggested(key))
    };
    let mut overrides: Vec<_> = suggestion
        .settings
        .iter()
        .filter(|it| !is_below(&it.key))
        .cloned()
        .collect();
    for unused in below.iter().filter(|it| suggested(&it.key).is_null()) {
        overrides.push(Setting::new(
            &unused.key,
            Value::Null,
            "This cluster does not need the default's value",
            "",
        ));
    }
    overrides
}

fn config_map(namespace: &str, name: &str, data: &BTreeMap<&str, String>) -> String {
    let mut yaml = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  namespace: {}\n  name: {}\n  labels:\n    clusterctl.cluster.x-k8s.io/move: \"\"\ndata:\n",
        yaml::flow(&namespace.into()),
        yaml::flow(&name.into()),
    );
    for (key, text) in data {
        // The tenant wrote that one, so it is quoted.
        if *key == WHOLE {
            yaml += &format!("  {key}: {}\n", yaml::flow(&text.as_str().into()));
            continue;
        }
        yaml += &format!("  {key}: |\n");
        yaml.extend(text.lines().map(|line| format!("    {line}\n")));
    }
    yaml
}

impl Printable for FleetSuggestions {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for entry in &self.clusters {
            let cluster = &entry.cluster;
            match (&entry.config_map, &entry.error) {
                (Some(yaml), _) => {
                    writeln!(out, "---\n# Cluster {cluster}")?;
                    if let Some(command) = &entry.command {
                        writeln!(out, "# Then run: {command}")?;
                    }
                    write!(out, "{yaml}")?;
                }
                (None, Some(_)) => writeln!(out, "# Cluster {cluster} could not be read.")?,
                (None, None) => writeln!(out, "# Cluster {cluster} needs only the default.")?,
            }
        }
        Ok(())
    }
}
