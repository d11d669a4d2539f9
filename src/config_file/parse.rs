//! Reads a config's text, and says what is wrong with a bad one.

use data_encoding::HEXLOWER;
use serde::Deserialize;

use crate::{
    input::{self, InputError},
    policy::Config,
    text,
};

/// A config, with the text that it was read from.
#[derive(Clone, Debug, Default)]
pub struct ParsedConfig {
    /// The settings.
    pub config: Config,
    /// YAML.
    pub text: String,
}

impl ParsedConfig {
    pub fn new(text: String) -> Result<Self, ConfigProblem> {
        Ok(Self {
            config: parse(&text)?,
            text,
        })
    }

    /// For a text that is to replace a config in force. An empty one is more likely a rewrite under way.
    pub fn changed_to(text: String) -> Result<Self, ConfigProblem> {
        let config = document(&text)?.ok_or(ConfigProblem::Empty)?;
        Ok(Self { config, text })
    }
}

/// What is wrong with a config.
#[derive(Debug, thiserror::Error)]
pub enum ConfigProblem {
    /// It cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The key, the cause and the line.
    #[error("{0}")]
    Invalid(String),
    /// See `ParsedConfig::changed_to`.
    #[error("it is empty; write {{}} to go back to the defaults")]
    Empty,
    /// Nothing says which of them counts.
    #[error("it holds several YAML documents: keep one, or remove the `---` between them")]
    SeveralDocuments,
}

/// Reads a config's text. An empty one means the defaults.
pub fn parse(yaml: &str) -> Result<Config, ConfigProblem> {
    Ok(document(yaml)?.unwrap_or_default())
}

fn document(yaml: &str) -> Result<Option<Config>, ConfigProblem> {
    let invalid = |error: serde_saphyr::Error| {
        let line = format!("{}{}", failing_key(yaml), input::yaml_problem(&error, yaml));
        ConfigProblem::Invalid(text::clip(&text::printable(&line), 1000))
    };
    let options = serde_saphyr::options! { with_snippet: false };
    // This passes over empty documents, such as the one after a last `---`.
    let mut documents: Vec<Config> =
        serde_saphyr::from_str_multiple_with_options(yaml, options).map_err(invalid)?;
    if documents.len() > 1 {
        Err(ConfigProblem::SeveralDocuments)
    } else {
        Ok(documents.pop())
    }
}

/// The path of the key that cannot be read, as a prefix for the message. The parser itself tells only the line.
fn failing_key(yaml: &str) -> String {
    let mut track = serde_path_to_error::Track::new();
    _ = serde_saphyr::with_deserializer_from_str(yaml, |document| {
        Config::deserialize(serde_path_to_error::Deserializer::new(document, &mut track))
    });
    let path = track.path();
    if path.iter().len() == 0 {
        return String::new();
    }
    format!("{path}: ")
}

/// Tells one text from another, in 32 hexadecimal digits.
pub fn digest(text: &str) -> String {
    HEXLOWER.encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..16])
}
