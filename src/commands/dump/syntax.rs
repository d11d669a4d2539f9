//! Streams a text's documents through the YAML or the JSON parser.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use super::{
    document::{Document, Parsed},
    lines::MeteredLines,
    meter::{self, LARGEST_FILE, LimitExceeded},
};
use crate::input::{self, InputError};

/// How much of a text is looked at before it is parsed.
const HEAD: usize = 4 << 20;

/// Why a dump cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The cause and the line.
    #[error("{0}")]
    Yaml(String),
    #[error("{0} at line {1}")]
    Limit(LimitExceeded, u64),
    #[error("it is the output of `kubectl describe`, which is not YAML: use `kubectl get -o yaml`")]
    Described,
    #[error(
        "it holds no Kubernetes object; expected the output of `kubectl get -o yaml` or `-o json`"
    )]
    NoObjects,
}

pub fn parse(mut text: impl Read, mut load: impl FnMut(Document)) -> Result<(), DumpError> {
    let mut head = Vec::new();
    let read = text.by_ref().take(HEAD as u64).read_to_end(&mut head);
    read.map_err(InputError::from)?;
    if head.trim_ascii_start().starts_with(b"Name:  ")
        && memchr::memmem::find(&head, b"\nLabels:  ").is_some()
    {
        return Err(DumpError::Described);
    }
    // serde_json takes a byte at a time, which only a `BufReader` makes cheap.
    let text = BufReader::new(MeteredLines::new(BufReader::new(head.chain(text))));
    let mut each = |parsed, line| {
        load(Document::new(parsed, line).map_err(|limit| DumpError::Limit(limit, line))?);
        meter::with(|meter| meter.file.held = 0);
        Ok(())
    };
    if !is_json(&head) {
        meter::with(|meter| meter.file.is_yaml = true);
        return parse_yaml(text, &head, each);
    }
    let mut parser = serde_json::Deserializer::from_reader(text);
    while let Err(more) = parser.end() {
        if more.is_io() {
            return Err(more.into());
        }
        let line = meter::with(|meter| meter.file.line);
        each(Parsed::deserialize(&mut parser)?, line)?;
    }
    Ok(())
}

/// JSON is YAML too, but its own parser is far faster and takes several objects in a row.
fn is_json(head: &[u8]) -> bool {
    let is_opening = |byte: &u8| matches!(byte, b'{' | b'[');
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    marks.next().is_some_and(is_opening) && marks.find(|byte| !is_opening(byte)) == Some(&b'"')
}

fn parse_yaml(
    mut text: impl Read,
    head: &[u8],
    mut each: impl FnMut(Parsed, u64) -> Result<(), DumpError>,
) -> Result<(), DumpError> {
    // The meter bounds what is written out. But the parser expands an alias in a key or a merge
    // before the meter sees it, and can bound that only by counts for the whole file. No one set
    // fits both a hand-written file, which may repeat much, and a dump of 1 GiB, whose own text
    // would use up that allowance.
    let mut limits = "aliases may repeat up to the limit of 16 MiB, and values nest 128 deep";
    let is_long = head.len() == HEAD;
    if is_long {
        limits = "past 4 MiB, the limit is 1000 aliases of 128 KiB in all";
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        // Values that nodevet does not read must not stop it, and `010.1` is no number in a name.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        strict_booleans: true,
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: if is_long { LARGEST_FILE as usize } else { 8 * HEAD },
            max_recorded_anchor_bytes: if is_long { 128 << 10 } else { 16 << 20 },
            max_aliases: if is_long { 1000 } else { 50_000 },
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    for document in serde_saphyr::read_with_options::<_, Spanned<_>>(&mut text, options) {
        let document = document.map_err(|error| {
            let mut problem = input::yaml_problem(&error, &String::from_utf8_lossy(head));
            if is_over_budget(&error) {
                problem = format!("{problem}; {limits}");
            }
            DumpError::Yaml(problem)
        })?;
        each(document.value, document.referenced.line())?;
    }
    Ok(())
}

fn is_over_budget(error: &serde_saphyr::Error) -> bool {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => is_over_budget(error),
        _ => matches!(error, serde_saphyr::Error::Budget { .. }),
    }
}
