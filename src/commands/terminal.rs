//! Prints reports and warnings. Colour is stripped unless it goes to a terminal.

use std::{
    fmt::Display,
    io::{self, BufWriter, ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use tabwriter::TabWriter;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::progress;
use crate::text;

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const MILD: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const BUFFER: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct OutputFlag {
    /// Output format
    #[arg(short = 'o', long = "output", id = "output")]
    #[arg(value_name = "FORMAT", default_value = "text")]
    pub format: OutputFormat,
}

/// What a command prints, as text or as JSON.
pub trait Printable: Serialize {
    /// Tabs in lines that follow each other are aligned as columns.
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl OutputFlag {
    /// A reader that has seen enough, such as `head`, is no failure.
    pub fn print(&self, report: &impl Printable) -> io::Result<()> {
        progress::done();
        match self.write(report) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }

    fn write(&self, report: &impl Printable) -> io::Result<()> {
        if self.format == OutputFormat::Json {
            let mut out = BufWriter::with_capacity(BUFFER, io::stdout().lock());
            serde_json::to_writer_pretty(&mut out, report)?;
            writeln!(out)?;
            return out.flush();
        }
        let mut out = BufWriter::with_capacity(BUFFER, anstream::stdout().lock());
        let mut aligned = TabWriter::new(&mut out).minwidth(0).ansi(true);
        report.write_text(&mut aligned)?;
        aligned.flush()?;
        drop(aligned);
        out.flush()
    }
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `1 Node`, `2 Nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `40s`, `12m`, `5h` or `3d`. A negative span, from a clock that is ahead, is `0s`.
pub fn age(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{}s", seconds.max(0)),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// The first few of `items`, and how many more there are.
pub fn first_few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first = text::list(items.by_ref().take(3));
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A line for the person, and not for whatever reads the report.
pub fn tell(line: impl Display) {
    _ = progress::Stderr.write_all(format!("{line}\n").as_bytes());
}

/// Sends nodevet's own warnings to standard error.
pub fn show_warnings() {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::WARN);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(|| progress::Stderr)
        .with_target(false)
        .without_time()
        .log_internal_errors(false)
        .with_filter(own);
    _ = tracing_subscriber::registry().with(layer).try_init();
}
