//! The objects that `explain` is asked about, in kubectl's spellings.

use derive_more::Display;

use crate::{commands::error::CommandError, text};

#[derive(Display)]
pub enum Target {
    #[display("Node \"{}\"", text::excerpt(_0))]
    Node(String),
    #[display("pending kubelet CSR \"{}\"", text::excerpt(_0))]
    Csr(String),
    /// A name with no kind.
    #[display("Node or pending kubelet CSR \"{}\"", text::excerpt(_0))]
    Either(String),
}

impl Target {
    /// `NAME...`, `KIND/NAME...` or `KIND NAME...`.
    pub fn parse_all(words: &[String]) -> Result<Vec<Self>, CommandError> {
        if let [kind, names @ ..] = words
            && let Some(target) = of_kind(kind)
            && !names.is_empty()
        {
            return Ok(names.iter().cloned().map(target).collect());
        }
        words.iter().map(|word| Self::parse(word)).collect()
    }

    fn parse(word: &str) -> Result<Self, CommandError> {
        let Some((kind, name)) = word.split_once('/') else {
            return Ok(Self::Either(word.into()));
        };
        match of_kind(kind) {
            Some(target) if !name.is_empty() => Ok(target(name.into())),
            _ => Err(CommandError::BadTarget(text::excerpt(word))),
        }
    }
}

fn of_kind(kind: &str) -> Option<fn(String) -> Target> {
    let kind = kind.to_ascii_lowercase();
    match kind.trim_end_matches(".certificates.k8s.io") {
        "node" | "nodes" | "no" => Some(Target::Node),
        "csr" | "certificatesigningrequest" | "certificatesigningrequests" => Some(Target::Csr),
        _ => None,
    }
}
