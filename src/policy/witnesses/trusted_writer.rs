//! A cloud controller that asks the cloud vouches for what it writes.

use super::Voucher;
use crate::policy::{
    config::Config,
    hosts::Subject,
    model::{Address, Node, Seal, Testimony},
};

pub fn vouch(subject: &Subject<'_>, address: &Address) -> Option<Voucher> {
    subject.testimony.addresses.contains(address).then_some(Voucher::TrustedWriter)
}

/// What a stored Node's label proves.
pub fn recorded<'a>(config: &Config, node: &'a Node, seal: Option<&Seal>) -> Testimony<'a> {
    let Some(seal) = seal.filter(|_| !config.trusted_writers.is_empty()) else { return Testimony::default() };
    match config.trusted_writers.iter().any(|writer| Seal::of(node, writer, &node.addresses) == *seal) {
        true => Testimony::to(&node.addresses),
        false => Testimony { is_broken: true, ..Testimony::default() },
    }
}
