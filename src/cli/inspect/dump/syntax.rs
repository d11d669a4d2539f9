//! Streams a text's documents through the YAML or the JSON parser.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
};

use serde::de::DeserializeSeed;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use super::{
    Problem,
    document::{Document, Locator},
};
use crate::input::InputError;

/// Enough to get past the brackets and indentation before a first key.
const HEAD: u64 = 4096;

pub fn parse(mut text: impl Read, each: impl FnMut(Document)) -> Result<(), Problem> {
    let mut head = Vec::new();
    text.by_ref().take(HEAD).read_to_end(&mut head).map_err(InputError::from)?;
    let text = head.as_slice().chain(text);
    if is_json(&head) { json(text, each) } else { yaml(text, each) }
}

/// JSON is YAML too, but its own parser is far faster and takes several objects in a row.
fn is_json(head: &[u8]) -> bool {
    let is_opening = |byte: &u8| matches!(byte, b'{' | b'[');
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace()).peekable();
    marks.next_if(|byte| is_opening(byte)).is_some() && marks.find(|byte| !is_opening(byte)) == Some(&b'"')
}

fn json(text: impl Read, mut each: impl FnMut(Document)) -> Result<(), Problem> {
    let line = Cell::new(1);
    let mut parser = serde_json::Deserializer::from_reader(CountingLines { text: BufReader::new(text), line: &line });
    let failed = |error: serde_json::Error| Problem::Syntax(error.to_string());
    loop {
        match parser.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => return Err(failed(error)),
            Err(_) => {
                let start = line.get();
                each(Document::seed(Locator::Json(&line)).deserialize(&mut parser).map_err(failed)?.starting_at(start));
            }
        }
    }
}

fn yaml(mut text: impl Read, mut each: impl FnMut(Document)) -> Result<(), Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        // Values that nodevet does not read must not stop it, and `010.1` is no number in a name.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        strict_booleans: true,
        // The file's size bounds what is written out. The limits on what aliases add stay.
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: super::LIMIT as usize,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    for document in serde_saphyr::read_with_options::<_, Spanned<Document>>(&mut text, options) {
        let document = document.map_err(|error| Problem::Syntax(crate::input::yaml_problem(&error)))?;
        each(document.value.starting_at(document.referenced.line()));
    }
    Ok(())
}

/// serde_json takes a byte at a time, so `line` is always the line that it is at.
struct CountingLines<'a, R> {
    text: R,
    line: &'a Cell<u64>,
}

impl<R: Read> Read for CountingLines<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        let breaks = buffer.iter().take(length).filter(|byte| **byte == b'\n').count();
        self.line.set(self.line.get() + breaks as u64);
        Ok(length)
    }
}
