//! Which host is this node? The two Machine APIs and their mirrors are known here alone.

mod bound;
mod claimants;
mod directory;
mod home;
mod host;
mod joining;
mod matched;
mod matching;
mod mirror;
mod primary;
mod subject;

pub use claimants::claimants;
pub use directory::Directory;
pub use home::is_undecided;
pub use host::Host;
pub use joining::{Naming, given_identity, joined_as};
pub use matched::{Found, Matched, Step};
pub use matching::find;
pub use subject::Subject;

/// Keeps only the better hosts, if there are any.
fn prefer<'a>(hosts: &mut Vec<Host<'a>>, is_better: impl Fn(&Host<'a>) -> bool) {
    if hosts.len() > 1 && hosts.iter().any(&is_better) {
        hosts.retain(is_better);
    }
}
