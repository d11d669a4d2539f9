//! The operator vouches for what `extraAddresses` grants.

use super::Voucher;
use crate::policy::{hosts::Subject, model::Address};

pub fn vouch_as_shared(subject: &Subject<'_>, address: &Address) -> Option<Voucher> {
    subject.grants().any(|grant| grant.shared && grant.covers(address)).then_some(Voucher::SharedGrant)
}

pub fn vouch(subject: &Subject<'_>, address: &Address) -> Option<Voucher> {
    // The cluster's VIPs lie in the nodes' subnet, but granting that does not mean them.
    let vip = address.ip().filter(|_| subject.is_vip(address));
    let mut grants = subject.grants();
    grants.any(|grant| grant.covers(address) && vip.is_none_or(|vip| grant.singles_out(vip))).then_some(Voucher::Grant)
}
