//! What an existing config says that no cluster could: those settings are kept.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    suggestion::{APPROVE_IN, DOMAINS, GRANTS, PRIMARY},
    yaml::{Setting, flow, items, lookup},
};
use crate::{commands::connect::LoadedConfig, config_file, policy::Config};

/// So that the result is the narrowest. Requesters are kept, because their CSRs soon expire.
const WORKED_OUT: [&str; 4] = [PRIMARY, DOMAINS, GRANTS, APPROVE_IN];

pub fn settings(given: &LoadedConfig) -> Vec<Setting> {
    let mut settings = all_but_defaults(given);
    settings.retain(|setting| !WORKED_OUT.contains(&setting.key.as_str()));
    settings
}

pub fn all_but_defaults(given: &LoadedConfig) -> Vec<Setting> {
    let mut kept = Vec::new();
    // `alone` is a config that has only this setting.
    let mut keep = |key: &str, value: &Value, alone: Value| {
        if config_file::parse(&alone.to_string()).ok() != Some(Config::default()) {
            let evidence = format!("Kept from {}", given.origin);
            kept.push(Setting::new(key, value.clone(), evidence, ""));
        }
    };
    for (key, value) in given.written.as_object().into_iter().flatten() {
        let key = match key.as_str() {
            "nodeclientcert" | "NodeClientCert" => "nodeClientCert",
            key => key,
        };
        let Some(fields) = value.as_object() else {
            keep(key, value, json!({key: value}));
            continue;
        };
        for (inner, value) in fields {
            let alone = json!({key: {inner: value}});
            keep(&format!("{key}.{inner}"), value, alone);
        }
    }
    kept
}

/// A VIP may be elsewhere just now, or a pool scaled to nothing, so what goes is said.
pub fn dropped(given: &LoadedConfig, suggested: &Value) -> Vec<String> {
    let mut dropped = Vec::new();
    for key in WORKED_OUT {
        let staying: HashSet<_> = items(lookup(suggested, key)).iter().collect();
        for item in items(lookup(&given.written, key)) {
            if !staying.contains(item) {
                dropped.push(format!("{key}: [{}]", flow(item)));
            }
        }
    }
    dropped
}
