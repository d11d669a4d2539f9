//! `NotPrimary`: the first InternalIP is the one that gets dialled.

use std::net::IpAddr;

use super::{AddressRule, Cause, Finding, Place, Violation, Words, judge};
use crate::policy::{
    hosts::Subject,
    model::{Address, AddressType, Entry, Networks},
};

/// At most one violation for each IP family. It never asks for an IP that `rules` would refuse.
pub fn test(subject: &Subject<'_>, rules: &[AddressRule], entries: &[Entry]) -> Vec<Violation> {
    let primary = &subject.primary;
    let is_vip = |ip: IpAddr| subject.facts.vips.contains(&ip);
    let could_lead = |ip: &IpAddr| {
        let entry = Entry { kind: AddressType::InternalIP, value: Ok(Address::Ip(*ip)) };
        !is_vip(*ip) && judge(subject, rules, &entry, Place { follows_listed_ip: true }).is_ok()
    };
    let on_machine =
        || subject.host.into_iter().flat_map(|host| host.addresses(|kind| kind == AddressType::InternalIP));
    let listed = || entries.iter().filter_map(Entry::internal_ip);

    let check = |is_v4: bool| {
        let in_family = |ip: &IpAddr| ip.is_ipv4() == is_v4;
        let entry = entries.iter().find(|entry| entry.internal_ip().is_some_and(|ip| in_family(&ip)))?;
        let first = entry.ip()?;
        let due = || {
            let known = listed().chain(on_machine().filter_map(Address::ip));
            known.filter(in_family).filter(|ip| primary.contains(*ip)).find(could_lead)
        };
        let cause = if is_vip(first) {
            let better = due().or_else(|| listed().filter(in_family).find(could_lead));
            // A VIP of a second family displaces nothing if the host has no other address there.
            (better.is_some() || listed().next() == Some(first)).then_some(Cause::VipFirst { better })?
        } else if primary.contains(first) {
            return None;
        } else {
            Cause::NotPrimary { better: due()?, primary: primary.clone() }
        };
        Some(Violation::of(entry, cause))
    };
    [true, false].into_iter().filter_map(check).collect()
}

pub(super) fn words(finding: Finding<'_>, better: &IpAddr, primary: &Networks) -> Words {
    let problem = format!("is first, but {}'s primary network is {primary}", finding.verdict.node);
    put_first(finding, problem, Some(*better))
}

pub(super) fn vip_words(finding: Finding<'_>, better: &Option<IpAddr>) -> Words {
    put_first(finding, "is first, but it is a VIP that moves between hosts".into(), *better)
}

fn put_first(finding: Finding<'_>, problem: String, better: Option<IpAddr>) -> Words {
    let advice = match better {
        Some(better) => format!("put {better} first, or set mode: repair"),
        None => "put the host's own IP first, or list the reason in warnOnly".into(),
    };
    Words::new(problem, advice).or(finding.warn_only())
}
