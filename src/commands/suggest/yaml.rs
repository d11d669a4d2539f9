//! Writes settings as YAML with their comments, which no serializer keeps.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::text;

const COMMENT_WIDTH: usize = 110;
/// The order in which a grant reads best.
const GRANT_KEYS: [&str; 5] = ["nodes", "networks", "names", "secondary", "shared"];

#[derive(Clone, Serialize)]
pub struct Setting {
    /// Such as `networks.primary`.
    pub key: String,
    /// For a list, some of its items: several settings may add to one key.
    pub value: Value,
    pub evidence: String,
    pub trusts: String,
}

impl Setting {
    pub fn new(key: &str, value: Value, evidence: impl ToString, trusts: &str) -> Self {
        Self {
            key: key.into(),
            value,
            evidence: evidence.to_string(),
            trusts: trusts.into(),
        }
    }

    /// Its comments, and then all its value on one line.
    pub fn line(&self, prefix: &str, name: &str) -> String {
        format!("{}{prefix}{name}: {}\n", self.comments(), flow(&self.value))
    }

    fn comments(&self) -> String {
        let mut lines = comment(&format!("{}.", self.evidence));
        if !self.trusts.is_empty() {
            lines += &comment(&format!("Trusts {}.", self.trusts));
        }
        lines
    }

    fn name_at(&self, depth: usize) -> Option<&str> {
        self.key.split('.').nth(depth)
    }
}

/// The value of a key such as `networks.primary`.
pub fn lookup<'v>(config: &'v Value, key: &str) -> &'v Value {
    key.split('.').fold(config, |parent, name| &parent[name])
}

/// None, if it is not a list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// As a list of strings.
pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Value {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// For settings whose keys have the first `depth` names in common.
pub fn mapping(settings: Vec<&Setting>, depth: usize) -> String {
    let mut out = String::new();
    for name in settings.iter().flat_map(|it| it.name_at(depth)).unique() {
        let mut own = settings.clone();
        own.retain(|it| it.name_at(depth) == Some(name));
        let mut body = String::new();
        if own[0].name_at(depth + 1).is_some() {
            body = mapping(own, depth + 1);
        } else if own.len() == 1 && items(&own[0].value).is_empty() {
            out += &own[0].line("", name);
            continue;
        } else {
            for setting in own {
                body += &setting.comments();
                for item in items(&setting.value) {
                    body += &format!("- {}\n", flow(item));
                }
            }
        }
        out += &block(&format!("{name}:"), &body);
    }
    out
}

/// A line, and `body` indented under it.
pub fn block(head: &str, body: &str) -> String {
    [head].into_iter().chain(body.lines()).join("\n  ") + "\n"
}

pub fn comment(words: &str) -> String {
    let mut out = String::from("#");
    let mut line_start = 0;
    for word in text::printable(words).split(' ') {
        if out.len() - line_start + word.len() >= COMMENT_WIDTH {
            line_start = out.len() + 1;
            out += "\n#";
        }
        out.extend([" ", word]);
    }
    out + "\n"
}

/// Every string is quoted, so that none is taken for a number or an alias.
pub fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", text::list(items.iter().map(flow))),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .sorted_by_key(|(key, _)| GRANT_KEYS.iter().position(|known| known == key))
                .map(|(key, it)| format!("{key}: {}", flow(it)));
            format!("{{{}}}", text::list(fields))
        }
        // JSON leaves characters that a terminal or a YAML parser would act on.
        scalar => {
            let mut out = String::new();
            for character in scalar.to_string().chars() {
                match character {
                    ' '..='~' => out.push(character),
                    _ => out += &format!("\\U{:08x}", u32::from(character)),
                }
            }
            out
        }
    }
}
