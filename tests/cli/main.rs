//! The commands that read files. These tests need no cluster.

mod bombs;
mod config;
mod formats;
mod objects;
mod outlook;
mod refusals;
mod reports;
mod run;
mod suggest;
mod support_dumps;
