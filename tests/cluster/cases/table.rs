//! Reads the case tables, whose format `tests/cases/README.md` describes.

use std::{
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Machine, Node};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub story: Option<String>,
    pub config: Option<Value>,
    #[serde(default)]
    pub machines: Vec<Machine>,
    #[serde(default)]
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub objects: Vec<Value>,
    pub write: Option<Write>,
    pub serving: Option<Serving>,
    pub client: Option<Client>,
    pub expect: Expect,
    pub reason: Option<String>,
    #[serde(default)]
    pub mentions: Vec<String>,
    pub stored: Option<String>,
    pub matched: Option<String>,
    #[serde(default)]
    pub exempt: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub node: String,
    pub addresses: String,
    #[serde(default)]
    pub create: bool,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub by: Option<Writer>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writer {
    Cloud,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serving {
    pub node: String,
    pub sans: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Client {
    pub node: String,
    pub by: Option<Requester>,
    #[serde(default)]
    pub seconds_later: i64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Requester {
    Token,
    Kubelet,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    Allow,
    Warn,
    Deny,
    Approve,
    Pending,
    Ignore,
}

/// Every case in `$NODEVET_CASES`, or else in `tests/cases`.
pub fn load() -> Result<Vec<Case>> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let folder = env::var_os("NODEVET_CASES").map_or(own, PathBuf::from);
    let mut cases = Vec::new();
    for file in glob::glob(&format!("{}/*.yaml", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let file = file?;
        let table = serde_saphyr::from_str::<Vec<Case>>(&fs::read_to_string(&file)?);
        cases.extend(table.with_context(|| file.display().to_string())?);
    }
    let mut names = HashSet::new();
    for case in &cases {
        ensure!(names.insert(&case.name), "two cases are called {}", case.name);
    }
    Ok(cases)
}
