//! Reads single values of the config, and says what is wrong with a bad one.

use std::{fmt, time::Duration};

use glob::Pattern;
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, de::Error};

use super::{Glob, NodeClientCert, NodesWithoutMachine};
use crate::policy::{DnsName, Flaw, Networks};

/// Reads a duration as Go writes it, such as `137s` or `1m30s`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let text = if text == "0" { "0s" } else { text };
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("is not a duration such as 90s, 15m or 1h30m")
}

/// Reads a string and checks it in one step, so that an error points at the string's own line.
fn checked<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    deserializer: D,
    check: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    check(&text).map_err(|problem| D::Error::custom(format!("`{}` {problem}", crate::text::excerpt(&text))))
}

/// A key with no value, as commenting out a list's last item leaves it, is an absent key. So it is for Go and Helm.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn admit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(NodesWithoutMachine::default().admit))
}

pub fn requesters<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(NodeClientCert::default().requesters))
}

pub fn window<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    #[derive(Deserialize)]
    struct Window(#[serde(deserialize_with = "duration")] Duration);
    fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        checked(deserializer, parse_duration)
    }
    Ok(Option::<Window>::deserialize(deserializer)?.map_or(NodeClientCert::default().window, |window| window.0))
}

impl<'de> Deserialize<'de> for Glob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| match text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase() {
            name if name.is_empty() => Err("is empty".to_owned()),
            // A shell negates a class with either sign, and `Pattern` only with `!`.
            name => Pattern::new(&name.replace("[^", "[!"))
                .map(Self)
                .map_err(|error| format!("is not a pattern: {}", error.msg)),
        })
    }
}

impl<'de> Deserialize<'de> for DnsName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| match text.contains('*') {
            true => Err("is a pattern, but a plain name is needed".to_owned()),
            // People write a suffix with its dot.
            false => text.strip_prefix('.').unwrap_or(text).parse().map_err(|flaw: Flaw| flaw.to_string()),
        })
    }
}

impl<'de> Deserialize<'de> for Networks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Network(#[serde(deserialize_with = "network")] ipnet::IpNet);
        fn network<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ipnet::IpNet, D::Error> {
            checked(deserializer, |text| Networks::read(text).ok_or("is not a CIDR or an IP address"))
        }
        Ok(Vec::<Network>::deserialize(deserializer)?.into_iter().map(|network| network.0).collect())
    }
}
