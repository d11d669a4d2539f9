//! `nodevet audit` and `nodevet explain` on files. These tests need no cluster.

mod config;
mod formats;
mod refusals;
mod reports;
mod run;
