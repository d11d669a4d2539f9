//! Makes other people's text safe for a log line, an Event, a header or a terminal.
//! Also reads and writes durations.

use std::{error::Error, fmt::Display, time::Duration};

use itertools::Itertools;
use jiff::SignedDuration;

/// Longer than any DNS name.
const EXCERPT: usize = 260;

/// Escapes control, invisible and direction-changing characters.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => safe.push(character),
            _ => safe.extend(character.escape_debug()),
        }
    }
    safe
}

/// A [`printable`] value, cut short if it is absurdly long.
pub fn excerpt(text: &str) -> String {
    clip(&printable(&clip(text, 2 * EXCERPT)), EXCERPT)
}

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!(
        "{}...",
        &text[..text.floor_char_boundary(limit.saturating_sub(3))]
    )
}

/// Joins with commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().join(", ")
}

/// Such as `1h 30m`.
pub(crate) fn duration(duration: Duration) -> String {
    format!(
        "{:#}",
        SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)
    )
}

/// An error and its causes on one line, leaving out those that a message already quotes.
pub fn causes(error: &dyn Error) -> String {
    let mut line = error.to_string();
    for cause in
        std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string)
    {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    printable(&line)
}

/// Reads a duration such as `137s`, `1m30s`, `2 hours` or `PT2H`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(go) = text.parse::<kube::core::Duration>()
        && !go.is_negative()
        && !text.is_empty()
    {
        return Ok(go.into());
    }
    let spelled_out = text.parse::<SignedDuration>().ok();
    spelled_out
        .and_then(|duration| duration.try_into().ok())
        .ok_or("is not a duration such as 90s, 15m or 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(
            printable("a\x1b[2J\n\u{202e}\u{9b}"),
            r"a\u{1b}[2J\n\u{202e}\u{9b}"
        );
        assert_eq!(printable(r#"it's "é""#), r#"it's "é""#);
        assert_eq!(printable("\x1f ~\x7f"), r"\u{1f} ~\u{7f}");
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(clip("ééééé", 8), "éé...");
        assert!(excerpt(&"\n".repeat(10_000)).len() <= EXCERPT);
    }
}
