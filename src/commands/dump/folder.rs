//! Finds the files of a folder that are worth reading, and tells which broken ones matter.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use itertools::Itertools;
use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

use super::meter::LARGEST_FILE;
use crate::input;

/// How far into a broken file to look.
const SAMPLE: u64 = 4 << 20;

/// An object's own `kind`, as against one in a reference, or a field that only Nodes,
/// Machines and CSRs have.
const HOST_MARKS: &str = concat!(
    r#"(?m-u)^(- apiVersion:.*\n  |- )?kind: *["']?(Node|Machine|CertificateSigningRequest)(List)?["']?\s*$"#,
    r#"|"kind":\s*"(Node|Machine|CertificateSigningRequest)(List"|"\s*,\s*"(apiVersion|metadata)"|"\s*,?\s*\z)"#,
    r#"|type"?:\s*"?InternalIP|signerName"?:\s*"?kubernetes\.io/kube|kubeletEndpoint"?:\s*(\{\s*)?"?Port"?:\s*\d"#,
);

const OBJECT_START: &str = r#"\A(---)?[\s\[{]*"?(apiVersion|kind|metadata|items)"?\s*:"#;

/// Its files, in a fixed order.
pub fn files(folder: &Path) -> walkdir::Result<Vec<PathBuf>> {
    // Editors and archivers leave hidden files such as `._nodes.yaml`.
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
        .map_ok(DirEntry::into_path)
        .filter_ok(|path| path.is_file())
        .collect()
}

/// By its ending; or where Nodes, Machines and CSRs are kept, by how it begins. Logs are not.
pub fn is_worth_reading(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let endings = ["yaml", "yml", "json"];
    if endings.iter().any(|it| extension.eq_ignore_ascii_case(it)) {
        return true;
    }
    path.ancestors().take(3).any(is_named_after_hosts)
        && sample(path, 4096).is_ok_and(|head| contains(OBJECT_START, &head))
}

/// Whether it or its folder is named after Nodes.
pub fn is_of_nodes(path: &Path) -> bool {
    path.ancestors().take(2).any(|path| noun(path) == "node")
}

/// For a file that cannot be parsed, by its name or its text. One that cannot even be
/// opened may hold anything.
pub fn may_hold_hosts(path: &Path) -> bool {
    let Ok(sample) = sample(path, SAMPLE) else {
        return true;
    };
    // Tools keep other things about nodes in such folders too, so there it must at
    // least look like an object.
    let is_filed_so = path.ancestors().skip(1).take(2).any(is_named_after_hosts)
        && contains(r#"metadata"?:"#, &sample);
    is_named_after_hosts(path) || is_filed_so || contains(HOST_MARKS, &sample)
}

fn is_named_after_hosts(path: &Path) -> bool {
    ["node", "machine", "csr", "certificatesigningrequest"].contains(&noun(path).as_str())
}

/// `node` for `Nodes.json`.
fn noun(path: &Path) -> String {
    let name = path.file_prefix().unwrap_or_default().to_string_lossy();
    name.to_ascii_lowercase().trim_end_matches('s').into()
}

fn sample(path: &Path, length: u64) -> io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    input::decode(std::fs::File::open(path)?, LARGEST_FILE)
        .take(length)
        .read_to_end(&mut sample)?;
    Ok(sample)
}

fn contains(pattern: &str, text: &[u8]) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}
