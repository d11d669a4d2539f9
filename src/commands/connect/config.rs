//! The config that a command judges by, and where it is from.

use std::path::Path;

use clap::{Args, FromArgMatches};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    commands::{error::CommandError, terminal::tell},
    config_file, input,
    k8s::{
        client::Connection,
        flags::MachineFlags,
        inventory::{FromFleet, MachineScope, Sources},
    },
    policy::Config,
    text,
};

/// What a ConfigMap can hold.
const LIMIT: u64 = 1 << 20;
/// Keys that only the chart's values have. `config` is enough for nearly every file.
const VALUES_KEYS: [&str; 12] = [
    "config",
    "machines",
    "image",
    "webhook",
    "certificates",
    "managementCluster",
    "fleet",
    "replicas",
    "metrics",
    "resources",
    "hostNetwork",
    "leaderElection",
];

#[derive(Clone, Default)]
pub struct LoadedConfig {
    pub config: Config,
    /// The same, as it was written.
    pub written: Value,
    /// What the installation or the chart's values say of Machines.
    pub machines: MachineScope,
    /// Completes "judging by ...".
    pub origin: String,
}

/// The part of the chart's values that decides verdicts.
#[derive(Deserialize)]
struct ChartValues {
    config: Option<Config>,
    machines: Option<MachineValues>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MachineValues {
    api_group_versions: Option<Vec<String>>,
    namespace: Option<String>,
    selector: Option<String>,
    from_fleet: Option<bool>,
}

impl LoadedConfig {
    pub fn defaults(why: &str) -> Self {
        Self {
            origin: format!("the default config: {why}"),
            ..Self::default()
        }
    }

    pub fn parse(yaml: &str, origin: String) -> Result<Self, CommandError> {
        let config = config_file::parse(yaml).map_err(|problem| CommandError::BadInput {
            name: origin.clone(),
            problem: problem.to_string(),
        })?;
        Ok(Self {
            config,
            written: only_document(yaml),
            machines: MachineScope::default(),
            origin,
        })
    }

    /// A config file, or the chart's values. Unlike the server, a command stops without it.
    pub fn read(path: &Path) -> Result<Self, CommandError> {
        let name = text::printable(&path.to_string_lossy());
        let invalid = |problem: String| CommandError::BadInput {
            name: format!("config {name}"),
            problem: text::printable(&problem),
        };
        let yaml = input::read_file(path, LIMIT).map_err(|error| invalid(error.to_string()))?;
        let mut document = only_document(&yaml);
        if !is_chart_values(&document) {
            return Ok(Self {
                origin: format!("the config in {name}"),
                ..Self::parse(&yaml, format!("config {name}"))?
            });
        }
        let mut written = document["config"].take();
        merge_spellings(&mut written);
        let wanted = json!({"config": written, "machines": document["machines"]});
        let values: ChartValues = serde_path_to_error::deserialize(&wanted)
            .map_err(|error| invalid(error.to_string()))?;
        let machines = values.machines.unwrap_or_default().scope();
        Ok(Self {
            config: values.config.unwrap_or_default(),
            written,
            machines: machines.map_err(|error| invalid(input::flag_problem(&error)))?,
            origin: format!("the chart values in {name}"),
        })
    }

    /// The config that a fleet has published, if the Machines come from one.
    pub async fn published(
        connection: &Connection,
        machines: MachineScope,
    ) -> Result<Option<Self>, CommandError> {
        let sources = Sources::new(connection, connection, &machines);
        let Some(published) = sources.published_config().await? else {
            return Ok(None);
        };
        Self::parse(
            &published.text,
            "the config that the fleet has published".into(),
        )
        .map(|loaded| Some(Self { machines, ..loaded }))
    }

    /// Lets the caller's own Machine flags win over those that came with the config.
    pub fn with_flags(mut self, flags: &MachineFlags) -> Self {
        let given = flags.scope();
        if !given.apis.is_empty() {
            self.machines.apis = given.apis;
        }
        self.machines.namespace = given.namespace.or(self.machines.namespace);
        self.machines.from_fleet = given.from_fleet.or(self.machines.from_fleet);
        self.machines.selector = given.selector.or(self.machines.selector);
        self
    }

    /// Nobody should judge by the defaults without noticing.
    pub fn announce(&self) {
        tell(format_args!("Judging by {}.", self.describe()));
    }

    pub fn describe(&self) -> String {
        let mut parts = vec![self.origin.clone()];
        for (api, version) in &self.machines.apis {
            let version = version.as_ref().map(|version| format!("/{version}"));
            let version = version.unwrap_or_default();
            parts.push(format!("--api-group-version={}{version}", api.group()));
        }
        if let Some(namespace) = &self.machines.namespace {
            parts.push(format!("--machine-namespace={}", text::excerpt(namespace)));
        }
        if let Some(selector) = &self.machines.selector {
            parts.push(format!("--machine-selector={}", text::excerpt(selector)));
        }
        if let Some(from_fleet) = &self.machines.from_fleet {
            parts.push(format!("--machines-from-fleet={}", from_fleet.namespace));
        }
        text::list(parts)
    }
}

impl MachineValues {
    /// The chart turns the values into flags, so the flags' parser reads them.
    fn scope(self) -> Result<MachineScope, clap::Error> {
        let apis = self.api_group_versions.unwrap_or_default().join(",");
        let parser = MachineFlags::augment_args(clap::Command::new("nodevet"));
        let matches = parser.no_binary_name(true).try_get_matches_from([
            format!("--api-group-version={apis}"),
            format!("--machine-namespace={}", self.namespace.unwrap_or_default()),
            format!("--machine-selector={}", self.selector.unwrap_or_default()),
        ])?;
        let mut scope = MachineFlags::from_arg_matches(&matches)?.scope();
        if self.from_fleet == Some(true) {
            // Values do not name the release's namespace. `--machines-from-fleet` names another.
            scope.from_fleet = Some(FromFleet {
                namespace: "nodevet".into(),
                writers: Vec::new(),
            });
        }
        Ok(scope)
    }
}

/// The chart merges the two spellings of `nodeClientCert`.
fn merge_spellings(config: &mut Value) {
    let lower = config
        .as_object_mut()
        .and_then(|keys| keys.remove("nodeclientcert"));
    if let Some(Value::Object(lower)) = lower {
        let usual = config["nodeClientCert"].as_object().cloned();
        let mut merged = usual.unwrap_or_default();
        merged.extend(lower);
        config["nodeClientCert"] = merged.into();
    }
}

/// Null unless the text is exactly one YAML document.
fn only_document(yaml: &str) -> Value {
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(yaml).unwrap_or_default();
    let [only] = documents.try_into().unwrap_or([Value::Null]);
    only
}

/// A config with a stray key must not pass for values that set nothing.
fn is_chart_values(document: &Value) -> bool {
    let Some(fields) = document.as_object() else {
        return false;
    };
    let is_config_key = |key: &String| config_file::parse(&json!({key: null}).to_string()).is_ok();
    fields.keys().any(|key| VALUES_KEYS.contains(&key.as_str()))
        && !fields.keys().any(is_config_key)
}
