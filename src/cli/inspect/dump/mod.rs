//! Fills a snapshot from files, as kubectl, must-gather and people write them.

mod document;
mod record;
mod syntax;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use tracing::warn;
use walkdir::{DirEntry, WalkDir};

use self::record::{Content, Kind, Record};
use super::snapshot::Snapshot;
use crate::{
    api::Key,
    input::{self, InputError},
    inventory::MachineScope,
    text,
};

const LIMIT: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", name_of(path))]
pub struct DumpError {
    path: PathBuf,
    cause: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Input(#[from] InputError),
    /// The cause and the line.
    #[error("{}", text::clip(&text::printable(.0), 1000))]
    Syntax(String),
    #[error("it holds no Kubernetes object; expected the output of `kubectl get -o yaml` or `-o json`")]
    NoObjects,
}

struct Loader {
    scope: MachineScope,
    snapshot: Snapshot,
    /// The resourceVersion of each object in the snapshot.
    versions: HashMap<(Kind, Key), u64>,
}

/// Each path is a file, a folder or `-`.
pub fn read(paths: &[PathBuf], scope: MachineScope) -> Result<Snapshot, DumpError> {
    let mut loader = Loader { scope, snapshot: Snapshot::default(), versions: HashMap::new() };
    for path in paths {
        let has_objects = if path.is_dir() && !is_stdin(path) { loader.folder(path) } else { loader.file(path) };
        if !has_objects? {
            return Err(DumpError { path: path.clone(), cause: Problem::NoObjects });
        }
    }
    if loader.snapshot.machine_count() == 0 {
        warn!("found no Machines, so every node is judged as one that has none");
    }
    Ok(loader.snapshot)
}

impl Loader {
    /// Returns whether any file in it holds an object.
    fn folder(&mut self, folder: &Path) -> Result<bool, DumpError> {
        // Editors and archivers leave hidden files such as `._nodes.yaml`.
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut has_objects = false;
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown) {
            let entry = entry.map_err(|error| {
                let path = error.path().unwrap_or(folder).into();
                let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("it links to itself"));
                DumpError { path, cause: InputError::from(cause).into() }
            })?;
            let extension = entry.path().extension().unwrap_or_default();
            if ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it)) && entry.path().is_file() {
                has_objects |= self.file(entry.path())?;
            }
        }
        Ok(has_objects)
    }

    /// Returns whether it holds an object, of whatever kind.
    fn file(&mut self, path: &Path) -> Result<bool, DumpError> {
        let mut has_objects = false;
        let each = |document: document::Document| {
            has_objects |= document.has_objects;
            document.records.into_iter().for_each(|record| self.add(record, path));
        };
        let parsed = match is_stdin(path) {
            true => syntax::parse(input::decode(io::stdin().lock(), LIMIT), each),
            false => input::open(path, LIMIT).map_err(Problem::from).and_then(|text| syntax::parse(text, each)),
        };
        parsed.map(|()| has_objects).map_err(|cause| DumpError { path: path.into(), cause })
    }

    /// Of two copies of an object, the newer counts, or else the later.
    fn add(&mut self, Record { kind, key, version, line, content }: Record, path: &Path) {
        if !self.is_in_scope(kind, &key) {
            return;
        }
        let content = match content {
            Ok(content) => content,
            Err(cause) => {
                self.snapshot.unreadable += usize::from(matches!(kind, Kind::Node | Kind::Csr | Kind::Unknown));
                return warn!("{}: ignoring {kind} \"{key}\" at line {line}: {}", name_of(path), text::excerpt(&cause));
            }
        };
        let newest = self.versions.entry((kind, key.clone())).or_default();
        if version.is_some_and(|version| version < *newest) {
            return;
        }
        *newest = version.unwrap_or(*newest);
        let Snapshot { cluster, csrs, .. } = &mut self.snapshot;
        match content {
            Content::Node(node) => _ = cluster.set_node(node.name.clone(), Some(node)),
            Content::Machine(machine) => _ = cluster.set_machine(machine.id.clone(), Some(machine)),
            Content::Csr(Some(pending)) => _ = csrs.insert(key.name, *pending),
            Content::Csr(None) => _ = csrs.remove(&key.name),
            Content::Facts(origin, facts) => _ = cluster.set_facts(origin, facts),
        }
    }

    /// A file has each Machine in one version, so only an API's group is compared.
    fn is_in_scope(&self, kind: Kind, key: &Key) -> bool {
        let (Kind::Machine(api), MachineScope { apis, namespace, .. }) = (kind, &self.scope) else { return true };
        (apis.is_empty() || apis.contains_key(&api)) && namespace.as_ref().is_none_or(|only| *only == key.namespace)
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { text::printable(&path.to_string_lossy()) }
}
