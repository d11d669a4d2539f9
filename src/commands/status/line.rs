//! One line of the status.

use std::{
    fmt::Display,
    io::{self, Write},
};

use serde::Serialize;

use crate::{
    commands::{
        error::CommandError,
        terminal::{BAD, GOOD, HEADING, MILD, Printable, paint},
    },
    text,
};

/// What a line is about.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Component(pub &'static str);

/// From best to worst.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// It works, but not fully or not for long.
    Warning,
    /// It could not be checked.
    Unknown,
    Bad,
}

#[derive(Serialize)]
pub struct StatusLine {
    pub name: Component,
    pub state: Severity,
    pub detail: String,
    /// What to do.
    advice: Option<String>,
}

/// The lines of one installation.
#[derive(Serialize)]
pub struct StatusReport {
    /// Its Deployment.
    pub installation: Option<String>,
    pub checks: Vec<StatusLine>,
}

impl Component {
    pub fn ok(self, detail: impl Display) -> StatusLine {
        StatusLine {
            name: self,
            state: Severity::Ok,
            detail: safe(detail),
            advice: None,
        }
    }

    pub fn bad(self, detail: impl Display, advice: impl Display) -> StatusLine {
        StatusLine {
            state: Severity::Bad,
            advice: Some(safe(advice)),
            ..self.ok(detail)
        }
    }

    pub fn warning(self, detail: impl Display, advice: impl Display) -> StatusLine {
        self.bad(detail, advice).only_warning_if(true)
    }

    pub fn unknown(self, why: impl Display) -> StatusLine {
        StatusLine {
            state: Severity::Unknown,
            ..self.ok(format!("not checked: {why}"))
        }
    }
}

impl StatusLine {
    pub fn only_warning_if(mut self, is_mild: bool) -> Self {
        if is_mild {
            self.state = Severity::Warning;
        }
        self
    }
}

impl Severity {
    pub fn painted(self) -> String {
        match self {
            Self::Ok => paint(GOOD, "ok     "),
            Self::Warning => paint(MILD, "warning"),
            Self::Unknown => paint(MILD, "unknown"),
            Self::Bad => paint(BAD, "BAD    "),
        }
    }
}

impl StatusReport {
    pub fn not_installed(hint: &str) -> Self {
        let line = Component("installation").bad(
            "there is no Deployment of nodevet",
            format!("install the chart, or check the context; {hint}"),
        );
        Self {
            installation: None,
            checks: vec![line],
        }
    }
}

impl Printable for StatusReport {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(name) = &self.installation {
            writeln!(out, "{}", paint(HEADING, name))?;
        }
        write_all(out, &self.checks)
    }
}

/// Most of a line comes from objects that others wrote.
fn safe(words: impl Display) -> String {
    text::clip(&text::printable(&words.to_string()), 1500)
}

pub fn write_all(out: &mut dyn Write, lines: &[StatusLine]) -> io::Result<()> {
    for line in lines {
        let state = line.state.painted();
        writeln!(out, "{state}  {}\t{}", line.name.0, line.detail)?;
        if let Some(advice) = &line.advice {
            writeln!(out, "\t-> {advice}")?;
        }
    }
    Ok(())
}

/// Whether all works. What could not be checked must not pass for working.
pub fn conclude<'a>(lines: impl IntoIterator<Item = &'a StatusLine>) -> Result<bool, CommandError> {
    let mut unknown = 0;
    for line in lines {
        match line.state {
            Severity::Bad => return Ok(false),
            Severity::Unknown => unknown += 1,
            _ => {}
        }
    }
    CommandError::if_missing(unknown, "check")?;
    Ok(true)
}
