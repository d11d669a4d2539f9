//! Which host is this node? The two Machine APIs and their mirrors are known here alone.

mod host;
mod joining;
mod matched;
mod matching;
mod mirror;
mod subject;

pub use host::Host;
pub use joining::{awaiting, joined_as};
pub use matched::{Found, Matched, Step};
pub use matching::{claimants, find};
pub use subject::Subject;

use super::{
    cluster::{Mention, Records},
    config::Config,
};

/// The records and the config that hosts are found by.
pub struct Directory<'a> {
    pub records: Records<'a>,
    pub config: &'a Config,
}

impl<'a> Directory<'a> {
    /// The hosts of which either copy has the mention, each once and in a fixed order.
    pub fn hosts(&self, mention: Mention<'_>) -> Vec<Host<'a>> {
        let machines = self.records.machines(mention).into_iter();
        let mut hosts: Vec<_> = machines.map(|machine| mirror::host_of(&self.records, machine)).collect();
        hosts.sort_by_key(|host| host.id());
        hosts.dedup();
        hosts
    }
}

/// Keeps only the better hosts, if there are any.
fn prefer<'a>(hosts: &mut Vec<Host<'a>>, is_better: impl Fn(&Host<'a>) -> bool) {
    if hosts.iter().any(&is_better) {
        hosts.retain(is_better);
    }
}
