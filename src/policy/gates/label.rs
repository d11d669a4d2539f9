//! Keeps the label that records a trusted writer's addresses.

use super::write::{Route, Write};
use crate::policy::{
    claims::label_fits,
    config::Config,
    model::{AddressDigest, AddressSet, AddressType, Entry, Reason},
    verdict::Violation,
};

/// What a trusted writer confirms in this very write. `None` for anybody else's.
pub fn confirmed_by_write<'n>(config: &Config, write: Write<'n>) -> Option<AddressSet<'n>> {
    if !write.confirms_addresses(config) {
        return None;
    }
    // If the label that nodevet has just set does not fit, another webhook has changed the list since.
    let is_labelled = write.route == Route::Validate
        && write
            .stored
            .is_some_and(|stored| stored.digest != write.incoming.digest);
    if is_labelled && write.incoming.digest != digest_of(write, &write.incoming.addresses) {
        return None;
    }
    Some(AddressDigest::covered(&write.incoming.addresses))
}

/// The label for a trusted writer's list. A new Node has no uid yet to tie it to.
pub fn digest_of(write: Write<'_>, entries: &[Entry]) -> Option<AddressDigest> {
    let stored = write.stored?;
    Some(AddressDigest::of(
        &stored.name,
        &stored.uid,
        write.user,
        entries,
    ))
}

/// For a write that would make a stale label fit again. A mutating webhook that ran has added a Refresh entry instead.
pub fn replay(config: &Config, write: Write<'_>) -> Option<Violation> {
    let stored = write.stored?;
    let is_revived = write.incoming.digest == stored.digest
        && !label_fits(config, stored, &stored.addresses)
        && label_fits(config, stored, &write.incoming.addresses);
    if !is_revived || write.confirms_addresses(config) {
        return None;
    }
    let problem = format!(
        "the list brings back addresses that no longer fit the label {}",
        AddressDigest::LABEL
    );
    Some(Violation::new(
        Reason::NotOnMachine,
        problem,
        "let the cloud controller write them",
    ))
}

/// A cloud controller writes only a list that differs from its own, so it needs a reason to confirm one that agrees.
/// No label fits until it has removed the entry. The label itself must stay: NodeRestriction would blame the kubelet.
pub fn needs_refresh_entry(config: &Config, write: Write<'_>, entries: &[Entry]) -> bool {
    let node = write.stored.unwrap_or(write.incoming);
    let would_fit = label_fits(config, node, entries);
    let stays_valid =
        would_fit && write.stored.is_some() && label_fits(config, node, &node.addresses);
    if write.is_by_trusted_user(config) || stays_valid {
        return false;
    }
    // A kubelet records its --node-ip only if there is a cloud controller.
    let has_cloud_controller =
        node.provider_id.is_some() || !write.incoming.provided_ips.is_empty();
    let is_refresh = |entry: &Entry| entry.is_refresh_of(&node.name);
    (would_fit || has_cloud_controller && !write.is_exempt(config))
        && is_refresh(&Entry::read(AddressType::Other, &node.name))
        && entries.iter().any(|entry| entry.typed_ip().is_some())
        && !entries.iter().any(is_refresh)
}
