//! Reads a tenant's Secret or ConfigMap by name, which takes no right to list or watch them.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};

use crate::k8s::client::{ApiError, ApiSource, Connection, Meta, Object};

/// Of a kubeconfig or a config.
const LONGEST: usize = 256 << 10;
/// What YAML's aliases may add to either.
const MAX_REPEATED: usize = 8 << 20;

#[derive(Deserialize)]
struct DataObject<T> {
    metadata: Meta,
    data: Option<BTreeMap<String, T>>,
}

impl<T: DeserializeOwned + Send + 'static> Object for DataObject<T> {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// The object's `data`, if it exists.
pub async fn data_of<T: DeserializeOwned + Send + 'static>(
    management: &Connection,
    plural: &'static str,
    namespace: &str,
    name: &str,
) -> Result<Option<BTreeMap<String, T>>, ApiError> {
    // It goes into a URL.
    if !name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        || name.starts_with('.')
    {
        return Ok(None);
    }
    let source = ApiSource::v1(management, "", plural).selecting(Some(namespace), None);
    Ok(source
        .get("v1", name)
        .await?
        .map(|object: DataObject<T>| object.data.unwrap_or_default()))
}

/// Makes sure that parsing a tenant's YAML takes little memory. The error quotes none of it.
pub fn check_size(yaml: &str) -> Result<(), String> {
    if yaml.len() > LONGEST {
        return Err(format!(
            "it is larger than the limit of {} KiB",
            LONGEST >> 10
        ));
    }
    let repeats = MAX_REPEATED / yaml.len().max(256);
    let options = serde_saphyr::options! {
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: repeats },
    };
    let parsed: Result<Vec<serde_json::Value>, _> =
        serde_saphyr::from_str_multiple_with_options(yaml, options);
    parsed.map(drop).map_err(|error| {
        let line = error
            .location()
            .map(|location| format!(" at line {}", location.line()))
            .unwrap_or_default();
        format!("it is not YAML, or repeats more than {repeats} values through aliases{line}")
    })
}
