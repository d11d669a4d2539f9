//! Lays single keys over a config. Maps merge, a list replaces, and `null` gives a key its built-in default.

use serde_json::{Map, Value};

use super::parse::{ConfigProblem, ParsedConfig, parse};

type Keys = Map<String, Value>;

/// Some keys of a config.
pub struct ConfigOverrides(Keys);

impl ConfigOverrides {
    pub fn parse(yaml: &str) -> Result<Self, ConfigProblem> {
        ParsedConfig::changed_to(yaml.into())?;
        tree(yaml).map(Self)
    }

    pub fn apply(&self, base: &ParsedConfig) -> Result<ParsedConfig, ConfigProblem> {
        let mut merged = tree(&base.text)?;
        merge(&mut merged, &self.0);
        ParsedConfig::new(Value::Object(merged).to_string())
    }
}

/// The keys that a config's text has, each in its usual spelling.
fn tree(yaml: &str) -> Result<Keys, ConfigProblem> {
    let documents: Result<Vec<Keys>, _> = serde_saphyr::from_str_multiple(yaml);
    let mut keys = documents.unwrap_or_default().pop().unwrap_or_default();
    for spelling in ["nodeclientcert", "NodeClientCert"] {
        rename(&mut keys, spelling, "nodeClientCert");
    }
    if let Some(Value::Object(client)) = keys.get_mut("nodeClientCert") {
        rename(client, "Disabled", "disabled");
    }
    // Without the config's types, YAML reads the node name `no` as false.
    let reread = parse(&Value::Object(keys.clone()).to_string());
    if reread.ok() != Some(parse(yaml)?) {
        let problem = "a name in it or in the config below it reads as a number or a boolean: put that name in quotes";
        return Err(ConfigProblem::Invalid(problem.into()));
    }
    Ok(keys)
}

fn rename(keys: &mut Keys, from: &str, to: &str) {
    if let Some(value) = keys.remove(from) {
        keys.insert(to.into(), value);
    }
}

fn merge(base: &mut Keys, overrides: &Keys) {
    for (key, value) in overrides {
        match (base.get_mut(key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keys_that_are_named_change() {
        for (base, overrides, expected) in [
            ("", "mode: warn", "mode: warn"),
            (
                "{mode: warn, domains: [a]}",
                "domains: [b]",
                "{mode: warn, domains: [b]}",
            ),
            (
                "{mode: warn, approver: dryRun}",
                "mode:",
                "approver: dryRun",
            ),
            (
                "networks: {primary: [10.0.0.0/8]}",
                "networks: {keepFirst: yes}",
                "networks: {primary: [10.0.0.0/8], keepFirst: true}",
            ),
            (
                "nodeclientcert: {Disabled: true, window: 1h}",
                "nodeClientCert: {disabled: false}",
                "nodeClientCert: {window: 1h}",
            ),
        ] {
            let base = ParsedConfig::new(base.into()).unwrap();
            let merged = ConfigOverrides::parse(overrides)
                .unwrap()
                .apply(&base)
                .unwrap();
            assert_eq!(merged.config, parse(expected).unwrap(), "{overrides}");
        }
    }

    #[test]
    fn refuses_what_would_change_its_meaning() {
        for (overrides, expected) in [
            ("", "empty"),
            ("mod: warn", "mod"),
            ("exemptNodes: [no]", "quotes"),
        ] {
            let error = ConfigOverrides::parse(overrides).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
