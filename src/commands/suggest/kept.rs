//! What an existing config says that no cluster could: those settings are kept.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::yaml::{self, Setting};
use crate::{commands::connect::LoadedConfig, config_file, policy::Config};

/// So that the result is the narrowest. Requesters are kept, because their CSRs soon expire.
const WORKED_OUT: [&str; 4] = [
    "networks.primary",
    "domains",
    "extraAddresses",
    "nodesWithoutMachine.approveIn",
];

pub fn settings(given: &LoadedConfig) -> Vec<Setting> {
    let mut settings = all_but_defaults(given);
    settings.retain(|setting| !WORKED_OUT.contains(&setting.key.as_str()));
    settings
}

pub fn all_but_defaults(given: &LoadedConfig) -> Vec<Setting> {
    let mut kept = Vec::new();
    // `alone` is a config that has only this setting.
    let mut keep = |key: &str, value: &Value, alone: Value| {
        let is_default =
            || config_file::parse(&alone.to_string()).is_ok_and(|it| it == Config::default());
        if !is_default() {
            let evidence = format!("Kept from {}", given.origin);
            kept.push(Setting::new(key, value.clone(), evidence, ""));
        }
    };
    for (key, value) in given.written.as_object().into_iter().flatten() {
        let key = key.replace("nodeclientcert", "nodeClientCert");
        let Some(fields) = value.as_object() else {
            keep(&key, value, json!({&key: value}));
            continue;
        };
        for (inner, value) in fields {
            keep(
                &format!("{key}.{inner}"),
                value,
                json!({&key: {inner: value}}),
            );
        }
    }
    kept
}

/// A VIP may be elsewhere just now, or a pool scaled to nothing, so what goes is said.
pub fn dropped(given: &LoadedConfig, suggested: &Value) -> Vec<String> {
    let mut dropped = Vec::new();
    for key in WORKED_OUT {
        let staying: HashSet<_> = items(suggested, key).collect();
        for item in items(&given.written, key).filter(|it| !staying.contains(it)) {
            dropped.push(format!("{key}: [{}]", yaml::flow(item)));
        }
    }
    dropped
}

fn items<'v>(config: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    let list = key.split('.').fold(config, |parent, key| &parent[key]);
    list.as_array().into_iter().flatten()
}
