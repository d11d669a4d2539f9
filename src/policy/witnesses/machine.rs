//! The node's Machine vouches for what it lists.

use super::Voucher;
use crate::policy::{hosts::Subject, model::Address};

pub fn vouch(subject: &Subject<'_>, address: &Address) -> Option<Voucher> {
    subject.lists(address).then_some(Voucher::Machine)
}
