//! The config that a Cluster names, which replaces the fleet's default or overrides some of its keys.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    ClusterError, Member,
    access::{check_size, data_of},
};
use crate::{
    config_file::{self, ConfigOverrides, ParsedConfig},
    k8s::client::Connection,
    text,
};

/// Takes the place of the whole default.
pub const WHOLE: &str = "config.yaml";
pub const OVERRIDES: &str = "overrides.yaml";

/// A member's config, and where that is from.
pub async fn config_of(
    management: &Connection,
    member: &Member,
    default: ParsedConfig,
) -> Result<(Arc<ParsedConfig>, String), ClusterError> {
    let mut own = OwnConfig::default();
    own.read(management, member).await;
    let origin = match &member.config_map {
        Some(name) => format!(
            "the ConfigMap {}/{}",
            member.key.namespace,
            text::excerpt(name)
        ),
        None => "the fleet's config".into(),
    };
    Ok((own.in_force(&Arc::new(default))?, origin))
}

/// What has been read of a member's ConfigMap.
#[derive(Default)]
pub struct OwnConfig {
    last_good: Option<Layers>,
    /// Of the texts that were parsed last.
    digest: Option<String>,
    error: Option<ClusterError>,
}

#[derive(Default)]
struct Layers {
    whole: Option<Arc<ParsedConfig>>,
    overrides: Option<ConfigOverrides>,
    /// The config that the overrides were last laid over, and the result.
    merged: Option<(Arc<ParsedConfig>, Arc<ParsedConfig>)>,
}

impl OwnConfig {
    /// Why the ConfigMap as it is now cannot be used.
    pub fn error(&self) -> Option<&ClusterError> {
        self.error.as_ref()
    }

    pub async fn read(&mut self, management: &Connection, member: &Member) {
        let Some(name) = &member.config_map else {
            *self = Self::default();
            return;
        };
        let data =
            match data_of::<String>(management, "configmaps", &member.key.namespace, name).await {
                // An outage says nothing of the config.
                Err(error) if self.last_good.is_some() && error.code() != Some(403) => return,
                Err(error) => Err(error.to_string()),
                Ok(data) => data.ok_or_else(|| "it does not exist".into()),
            };
        let digest = data.as_ref().ok().map(|data| {
            config_file::digest(&format!("{:?}", [data.get(WHOLE), data.get(OVERRIDES)]))
        });
        if digest.is_some() && digest == self.digest {
            return;
        }
        self.digest = digest;
        match data.and_then(|data| Layers::parse(&data, self.last_good.is_some())) {
            Ok(layers) => {
                self.last_good = Some(layers);
                self.error = None;
            }
            Err(why) => {
                let message = format!("the ConfigMap {}: {why}", text::excerpt(name));
                self.error = Some(ClusterError::InvalidConfig(message));
            }
        }
    }

    pub fn in_force(
        &mut self,
        default: &Arc<ParsedConfig>,
    ) -> Result<Arc<ParsedConfig>, ClusterError> {
        let own = match (&mut self.last_good, &self.error) {
            (Some(layers), _) => layers.over(default)?,
            (None, Some(error)) => return Err(error.clone()),
            (None, None) => return Ok(default.clone()),
        };
        // Leaving the setting out would approve more than the tenant asked for.
        if own.config.nodes_without_machine.resolve && !default.config.nodes_without_machine.resolve
        {
            let why = "its config sets nodesWithoutMachine.resolve, which the fleet's own config does not allow";
            return Err(ClusterError::InvalidConfig(why.into()));
        }
        Ok(own)
    }
}

impl Layers {
    fn parse(data: &BTreeMap<String, String>, is_change: bool) -> Result<Self, String> {
        let mut layers = Self::default();
        if let Some(text) = data.get(WHOLE) {
            check_size(text)?;
            let parse = if is_change {
                ParsedConfig::changed_to
            } else {
                ParsedConfig::new
            };
            let config = parse(text.clone()).map_err(|error| error.to_string())?;
            layers.whole = Some(config.into());
        }
        if let Some(text) = data.get(OVERRIDES) {
            check_size(text)?;
            layers.overrides = Some(
                ConfigOverrides::parse(text).map_err(|error| format!("{OVERRIDES}: {error}"))?,
            );
        }
        if layers.whole.is_none() && layers.overrides.is_none() {
            return Err(format!("it has no key `{WHOLE}` or `{OVERRIDES}`"));
        }
        Ok(layers)
    }

    fn over(&mut self, default: &Arc<ParsedConfig>) -> Result<Arc<ParsedConfig>, ClusterError> {
        let base = self.whole.as_ref().unwrap_or(default);
        let Some(overrides) = &self.overrides else {
            return Ok(base.clone());
        };
        if let Some((below, merged)) = &self.merged
            && Arc::ptr_eq(below, base)
        {
            return Ok(merged.clone());
        }
        let merged = overrides
            .apply(base)
            .map_err(|error| ClusterError::InvalidConfig(format!("{OVERRIDES}: {error}")))?;
        let merged = Arc::new(merged);
        self.merged = Some((base.clone(), merged.clone()));
        Ok(merged)
    }
}
