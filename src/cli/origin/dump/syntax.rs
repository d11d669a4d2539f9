//! Streams a text's documents through the YAML or the JSON parser.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use super::{
    Problem,
    document::{Document, Parsed},
    logs::WithoutLogs,
    meter::{self, Metered},
};
use crate::input::InputError;

/// Enough to get past the brackets and indentation before a first key.
const HEAD: u64 = 4096;

pub fn parse(text: impl Read, mut each: impl FnMut(Document)) -> Result<(), Problem> {
    let (mut text, mut head) = (WithoutLogs::new(BufReader::new(text)), Vec::new());
    text.by_ref().take(HEAD).read_to_end(&mut head).map_err(InputError::from)?;
    let (text, is_yaml) = (Metered(BufReader::new(head.as_slice().chain(text))), !is_json(&head));
    meter::with(|meter| meter.file.is_yaml = is_yaml);
    let each = |parsed: Parsed, line: u64| {
        each(Document::of(parsed, line).map_err(|excess| Problem::Syntax(format!("{excess} at line {line}")))?);
        meter::with(|meter| meter.file.held = 0);
        Ok(())
    };
    if is_yaml { yaml(text, each) } else { json(text, each) }
}

/// JSON is YAML too, but its own parser is far faster and takes several objects in a row.
fn is_json(head: &[u8]) -> bool {
    let is_opening = |byte: &u8| matches!(byte, b'{' | b'[');
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace()).peekable();
    marks.next_if(|byte| is_opening(byte)).is_some() && marks.find(|byte| !is_opening(byte)) == Some(&b'"')
}

fn json(text: impl Read, mut each: impl FnMut(Parsed, u64) -> Result<(), Problem>) -> Result<(), Problem> {
    let mut parser = serde_json::Deserializer::from_reader(text);
    let failed = |error: serde_json::Error| Problem::Syntax(error.to_string());
    loop {
        match parser.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => return Err(failed(error)),
            Err(_) => {
                let line = meter::with(|meter| meter.file.lines + 1);
                each(Parsed::deserialize(&mut parser).map_err(failed)?, line)?;
            }
        }
    }
}

fn yaml(mut text: impl Read, mut each: impl FnMut(Parsed, u64) -> Result<(), Problem>) -> Result<(), Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        // Values that nodevet does not read must not stop it, and `010.1` is no number in a name.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        strict_booleans: true,
        // The meter bounds what is written out and what aliases repeat. The limits on what anchors keep stay.
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: super::LIMIT as usize,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    for document in serde_saphyr::read_with_options::<_, Spanned<Parsed>>(&mut text, options) {
        let document = document.map_err(|error| Problem::Syntax(crate::input::yaml_problem(&error)))?;
        each(document.value, document.referenced.line())?;
    }
    Ok(())
}
