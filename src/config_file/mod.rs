//! Reads the config file, and watches it as it changes.

mod overrides;
mod parse;
mod watch;
mod writes;

pub use parse::{ConfigProblem, digest, parse};

pub(crate) use self::{
    overrides::ConfigOverrides,
    parse::ParsedConfig,
    watch::{ConfigError, ConfigFile},
};
