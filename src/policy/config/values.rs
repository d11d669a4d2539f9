//! Reads single values of the config, and says what is wrong with a bad one.

use std::{fmt, time::Duration};

use glob::{MatchOptions, Pattern};
use ipnet::IpNet;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    policy::model::{AddressError, DnsName, Networks},
    text::parse_duration,
};

/// A regular expression for a whole name. The empty one allows any.
#[derive(Clone, Debug, Default)]
pub struct NameRegex(Option<Regex>);

/// A shell pattern for names, in which case does not matter.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Glob(Pattern);

/// A duration in the config.
pub struct Period(pub Duration);

/// A duration that may be left empty.
#[derive(Default)]
struct Lifetime(Option<Duration>);

struct User(String);

struct Network(IpNet);

impl NameRegex {
    /// Whether a node may have this name.
    pub fn allows(&self, name: &str) -> bool {
        self.0
            .as_ref()
            .is_none_or(|regex| regex.is_match(name.as_bytes()))
    }
}

impl PartialEq for NameRegex {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Regex::as_str) == other.0.as_ref().map(Regex::as_str)
    }
}

impl Glob {
    /// No wildcard matches a `/`.
    pub(crate) fn matches(&self, name: &str) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        self.0.matches_with(name, options)
    }

    pub(super) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

/// Reads a string and checks it in one step, so that an error points at the string's own line.
pub fn checked<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    deserializer: D,
    check: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    check(&text)
        .map_err(|problem| D::Error::custom(format!("`{}` {problem}", crate::text::excerpt(&text))))
}

/// A key with no value, as commenting out a list's last item leaves it, is an absent key. So it is for Go and Helm.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn lifetime<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    Ok(or_default::<D, Lifetime>(deserializer)?.0)
}

pub fn users<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let users: Vec<User> = or_default(deserializer)?;
    Ok(users.into_iter().map(|user| user.0).collect())
}

pub fn glob(text: &str) -> Result<Glob, String> {
    match text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase() {
        name if name.is_empty() => Err("is empty".to_owned()),
        // A shell negates a class with either sign, and `Pattern` only with `!`.
        name => Pattern::new(&name.replace("[^", "[!"))
            .map(Glob)
            .map_err(|it| format!("is not a pattern: {}", it.msg)),
    }
}

pub fn dns_name(text: &str) -> Result<DnsName, String> {
    if text.contains('*') {
        return Err("is a pattern, but a plain name is needed".to_owned());
    }
    // People write a suffix with its dot.
    let name = text.strip_prefix('.').unwrap_or(text);
    name.parse()
        .map_err(|error: AddressError| error.to_string())
}

fn whole_name_regex(text: &str) -> Result<Regex, String> {
    // Names are ASCII, and so are Go's classes. Unicode's would make `\w{1,253}` too large to compile.
    let compile = |text: &str| {
        RegexBuilder::new(text)
            .unicode(false)
            .size_limit(4 << 20)
            .build()
    };
    // By itself first: `a)|(b` would slip out of the anchors.
    compile(text)
        .and_then(|_| compile(&format!("^(?:{text})$")))
        .map_err(|error| {
            let cause = error.to_string();
            format!(
                "is not a regular expression: {}",
                cause.rsplit("error: ").next().unwrap_or_default()
            )
        })
}

/// Implements `Deserialize` with a function that reads a string.
macro_rules! from_string {
    ($type:ty, $read:expr) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                checked(deserializer, $read)
            }
        }
    };
}

from_string!(Glob, glob);
from_string!(DnsName, dns_name);
from_string!(Period, |text| parse_duration(text).map(Self));
from_string!(Lifetime, |text| match text {
    "" => Ok(Self(None)),
    _ => parse_duration(text).map(Some).map(Self),
});
from_string!(NameRegex, |text| match text {
    "" => Ok(Self(None)),
    _ => whole_name_regex(text).map(Some).map(Self),
});
from_string!(User, |text| match text {
    "" => Err("is empty"),
    _ => Ok(Self(text.into())),
});
from_string!(Network, |text| Networks::read(text)
    .map(Self)
    .ok_or("is not a CIDR or an IP address"));

impl<'de> Deserialize<'de> for Networks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let networks = Vec::<Network>::deserialize(deserializer)?;
        Ok(networks.into_iter().map(|network| network.0).collect())
    }
}
