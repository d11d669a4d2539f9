//! `Reserved`: no node may have the address.

use ipnet::IpNet;

use super::{Cause, Claim, Finding, Words, malformed::at_the_source};
use crate::policy::{
    hosts::Subject,
    model::{Address, special_use},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Reservation {
    /// Says what the address is.
    Always(&'static str),
    ServiceNetwork(IpNet),
    ConfiguredServiceNetwork(IpNet),
    ApiEndpoint,
    ConfiguredName,
}

pub fn test(subject: &Subject<'_>, claim: &Claim<'_>) -> Option<Cause> {
    reservation(subject, claim.address).map(Cause::Reserved)
}

pub fn reservation(subject: &Subject<'_>, address: &Address) -> Option<Reservation> {
    let Subject { config, facts, .. } = subject;
    match address {
        Address::Ip(ip) => (special_use(*ip).map(Reservation::Always))
            .or_else(|| facts.service_networks.find(*ip).map(Reservation::ServiceNetwork))
            .or_else(|| config.networks.service.find(*ip).map(Reservation::ConfiguredServiceNetwork)),
        Address::Name(name) => {
            let is_its_own = address.is_name_of(&subject.node.name) && subject.lists(address);
            let is_endpoint = facts.api_endpoints.contains(name) && !is_its_own;
            let is_configured = config.reserved_names.iter().any(|glob| glob.matches(name.as_str()));
            (special_name(name.as_str()).map(Reservation::Always))
                .or(is_endpoint.then_some(Reservation::ApiEndpoint))
                .or(is_configured.then_some(Reservation::ConfiguredName))
        }
    }
}

fn special_name(name: &str) -> Option<&'static str> {
    match name {
        _ if name.starts_with("localhost") => Some("a name that every host gives itself"),
        _ if name.contains('*') => Some("a wildcard"),
        "kubernetes" | "kubernetes.default" => Some("the API server's name"),
        _ if name.split('.').skip(1).any(|label| label == "svc") => Some("a Service's name"),
        _ => None,
    }
}

pub(super) fn words(finding: Finding<'_>, reservation: &Reservation) -> Words {
    match reservation {
        Reservation::Always(what) => at_the_source(finding, format!("is {what}")),
        Reservation::ServiceNetwork(network) => at_the_source(finding, format!("is in the Service network {network}")),
        Reservation::ConfiguredServiceNetwork(network) => {
            Words::new(format!("is in the Service network {network}"), "drop it, or correct networks.service")
                .or(finding.warn_only())
        }
        Reservation::ApiEndpoint => at_the_source(finding, "is the API endpoint's name"),
        Reservation::ConfiguredName => {
            Words::new("is a reserved name", "drop it, or take it out of reservedNames").or(finding.warn_only())
        }
    }
}
