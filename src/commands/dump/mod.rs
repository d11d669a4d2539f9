//! Fills a snapshot from files, as kubectl, support tools and people write them.

mod document;
mod folder;
mod kind;
mod lines;
mod meter;
mod object;
mod redaction;
mod syntax;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use tracing::warn;

use self::{
    document::Document,
    kind::{CSR, NODE, ObjectKind, UNKNOWN},
    meter::LARGEST_FILE,
    object::{DumpedObject, Unusable},
    syntax::DumpError,
};
use super::{error::CommandError, progress, snapshot::Snapshot, terminal::count};
use crate::{
    input,
    k8s::{client::Key, inventory::MachineScope},
    policy::MachineApi,
    text,
};

const STDIN: &str = "-";
/// How many of a folder's skipped files are named.
const MOST_FILES_NAMED: usize = 5;
/// How many unreadable objects are named.
const MOST_OBJECTS_NAMED: usize = 20;

/// Puts the objects of all files together.
#[derive(Default)]
struct Loader {
    scope: MachineScope,
    snapshot: Snapshot,
    /// The resourceVersion of each object in the snapshot.
    versions: HashMap<(ObjectKind, Key), u64>,
    ignored: usize,
    blanked_objects: usize,
    blanked_addresses: usize,
}

/// Each path is a file, a folder or `-`.
pub fn read(paths: &[PathBuf], scope: MachineScope) -> Result<Snapshot, CommandError> {
    let mut loader = Loader {
        scope,
        ..Loader::default()
    };
    for path in paths {
        let has_objects = if path.is_dir() && path.as_os_str() != STDIN {
            loader.read_folder(path)?
        } else {
            let read = loader.read_file(path, false);
            read.map_err(|error| bad_input(path, error))?
        };
        if !has_objects {
            return Err(bad_input(path, DumpError::NoObjects));
        }
    }
    if loader.ignored > MOST_OBJECTS_NAMED {
        let more = loader.ignored - MOST_OBJECTS_NAMED;
        warn!("ignoring {} as well", count(more, "more unreadable object"));
    }
    if loader.blanked_objects > 0 {
        let objects = count(loader.blanked_objects, "object");
        warn!("leaving out {objects} whose name or request is redacted");
    }
    if loader.blanked_addresses > 0 {
        let addresses = loader.blanked_addresses;
        warn!("redacted addresses are not checked: {addresses} in all");
    }
    if loader.snapshot.cluster.machine_count() == 0 {
        warn!("found no Machines, so every node is judged as one that has none");
    }
    Ok(loader.snapshot)
}

impl Loader {
    /// Returns whether any file in it holds an object.
    fn read_folder(&mut self, folder: &Path) -> Result<bool, CommandError> {
        let mut has_objects = false;
        let mut skipped = Vec::new();
        for path in folder::files(folder).map_err(|error| bad_input(folder, error))? {
            let name = name_of(path.strip_prefix(folder).unwrap_or(&path));
            if !folder::is_worth_reading(&path) {
                skipped.push(name);
                continue;
            }
            match self.read_file(&path, true) {
                Ok(true) => has_objects = true,
                Ok(false) => skipped.push(name),
                Err(error) => {
                    let matters = meter::with(|it| it.file.has_hosts || it.check_totals().is_err());
                    if matters || folder::may_hold_hosts(&path) {
                        return Err(bad_input(&path, error));
                    }
                    // These are the ones to look at, if something is missing.
                    skipped.insert(0, format!("{name} (does not parse)"));
                }
            }
        }
        if has_objects && !skipped.is_empty() {
            let files = count(skipped.len(), "file");
            if skipped.len() > MOST_FILES_NAMED {
                skipped.splice(MOST_FILES_NAMED.., ["...".into()]);
            }
            warn!(
                "{}: skipped {files} with no Node, Machine or CSR in YAML or JSON: {}",
                name_of(folder),
                skipped.join(", ")
            );
        }
        Ok(has_objects)
    }

    /// Returns whether it holds an object, of whatever kind.
    fn read_file(&mut self, path: &Path, is_in_folder: bool) -> Result<bool, DumpError> {
        progress::doing(format!("reading {}", name_of(path)));
        meter::with(|meter| meter.file = Default::default());
        let is_of_nodes = folder::is_of_nodes(path);
        let mut has_objects = false;
        let load = |mut document: Document| {
            has_objects |= document.has_objects || !document.objects.is_empty();
            for guess in &mut document.guesses {
                if !is_of_nodes || guess.kind != NODE {
                    guess.kind = UNKNOWN;
                    guess.content = Err(Unusable::NoKind);
                }
            }
            // An archive has objects of every kind, and none says which.
            let may_be_foreign = is_in_folder && !meter::with(|meter| meter.file.has_hosts);
            for object in document.objects.into_iter().chain(document.guesses) {
                if !(may_be_foreign && object.kind == UNKNOWN) && self.is_in_scope(&object) {
                    self.add(object, path);
                }
            }
        };
        if path.as_os_str() == STDIN {
            syntax::parse(input::decode(io::stdin(), LARGEST_FILE), load)?;
        } else {
            syntax::parse(input::open(path, LARGEST_FILE)?, load)?;
        }
        Ok(has_objects)
    }

    /// Of two copies of an object, the newer counts, or else the later.
    fn add(&mut self, object: DumpedObject, path: &Path) {
        let DumpedObject { kind, key, .. } = object;
        match object.content {
            Ok(content) => {
                let newest = self.versions.entry((kind, key.clone())).or_default();
                let version = object.version.unwrap_or(*newest);
                if version >= *newest {
                    *newest = version;
                    self.blanked_addresses += object.redacted;
                    self.snapshot.redacted.note(&content, object.redacted);
                    self.snapshot.add(&key.name, content);
                }
            }
            Err(Unusable::Redacted) => self.blanked_objects += 1,
            Err(cause) => {
                if [NODE, CSR, UNKNOWN].contains(&kind) {
                    self.snapshot.unreadable += 1;
                }
                self.ignored += 1;
                if self.ignored <= MOST_OBJECTS_NAMED {
                    let file = name_of(path);
                    let line = object.line;
                    warn!("{file}: ignoring {kind} \"{key}\" at line {line}: {cause}");
                }
            }
        }
    }

    /// A file has each Machine in one version, so only an API's group is compared.
    fn is_in_scope(&self, object: &DumpedObject) -> bool {
        let MachineScope {
            apis, namespace, ..
        } = &self.scope;
        MachineApi::of_group(object.kind.group).is_none_or(|api| {
            (apis.is_empty() || apis.contains_key(&api))
                && namespace.iter().all(|it| *it == object.key.namespace)
        })
    }
}

fn bad_input(path: &Path, problem: impl ToString) -> CommandError {
    CommandError::BadInput {
        name: name_of(path),
        problem: text::clip(&text::printable(&problem.to_string()), 1000),
    }
}

fn name_of(path: &Path) -> String {
    if path.as_os_str() == STDIN {
        return "standard input".into();
    }
    text::printable(&path.to_string_lossy())
}
