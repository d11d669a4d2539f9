//! OpenShift's VIPs move between hosts faster than Machines follow, so any Node may store one.

use super::Voucher;
use crate::policy::{
    hosts::Subject,
    model::{Address, Gate},
};

pub fn vouch(subject: &Subject<'_>, address: &Address) -> Option<Voucher> {
    (subject.gate == Gate::Webhook && subject.is_vip(address)).then_some(Voucher::Vip)
}
