//! The command line.

pub mod scope;
