//! `nodevet suggest --fleet`: for each cluster, a ConfigMap with the keys in which it differs from the default.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::{
    kept, steps,
    suggestion::Suggestion,
    yaml::{Setting, block, flow, lookup},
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
    k8s::{
        client::Key,
        fleet::{
            config::{OVERRIDES, WHOLE},
            member::CONFIG_ANNOTATION,
        },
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
    let visited = management.visit_all(visit).await?;
    let report = FleetSuggestions {
        clusters: visited.into_iter().flatten().collect(),
    };
    for release in &management.releases {
        tell(format!("The default is {}.", release.config.describe()));
    }
    output.print(&report)?;
    for entry in &report.clusters {
        let remarks = entry.suggestion.iter().flat_map(Suggestion::remarks);
        for remark in remarks.chain(entry.error.clone()) {
            tell(format!("{}: {remark}", entry.cluster));
        }
    }
    for command in report.clusters.iter().flat_map(|entry| &entry.command) {
        tell(format!("After applying the ConfigMaps, run: {command}"));
    }
    let errors = report.clusters.iter().flat_map(|entry| &entry.error);
    CommandError::if_missing(errors.count(), "cluster")?;
    Ok(true)
}

async fn suggest(
    cluster: &FleetCluster<'_>,
    workload: Workload,
) -> Result<ClusterSuggestion, CommandError> {
    let member = &cluster.member;
    let mut snapshot = workload.snapshot().await?;
    read_notes(&workload.connection, &mut snapshot).await?;
    let suggestion = steps::work_out(&snapshot, &workload.loaded)?;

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
        let Key { namespace, name } = &member.key;
        let usual_name = format!("{name}-nodevet");
        if member.config_map.is_none() {
            entry.command = Some(format!(
                "kubectl -n {namespace} annotate cluster {name} {CONFIG_ANNOTATION}={usual_name}"
            ));
        }
        // The tenant wrote that one, so it is quoted.
        let whole = whole.map(|text| format!("{WHOLE}: {}\n", flow(&text.into())));
        let overrides = block(&format!("{OVERRIDES}: |"), &suggestion.yaml_of(&overrides));
        entry.config_map = Some(format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  namespace: {}\n  name: {}\n  labels:\n    \
             clusterctl.cluster.x-k8s.io/move: \"\"\n{}",
            flow(&namespace.as_str().into()),
            flow(&member.config_map.clone().unwrap_or(usual_name).into()),
            block("data:", &(whole.unwrap_or_default() + &overrides)),
        ));
    }
    entry.suggestion = Some(suggestion);
    Ok(entry)
}

/// The overrides that turn `base` into the suggested config.
fn differences(suggestion: &Suggestion, base: &LoadedConfig) -> Vec<Setting> {
    let mut overrides = suggestion.settings.clone();
    for below in kept::all_but_defaults(base) {
        let suggested = lookup(&suggestion.config, &below.key);
        if *suggested == below.value {
            overrides.retain(|it| it.key != below.key);
        }
        if suggested.is_null() {
            let evidence = "This cluster does not need the default's value";
            overrides.push(Setting::new(&below.key, Value::Null, evidence, ""));
        }
    }
    overrides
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
