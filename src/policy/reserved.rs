//! Addresses that no node may have: the rules `Reserved` and `ExcludedNetwork`.

use std::net::IpAddr;

use super::{
    Address, Cause, NodeName, View,
    host::Host,
    networks::{is_link_local, special_use},
    violation::{Exclusion, Reservation},
};

impl View<'_> {
    pub(super) fn reserved(&self, node: &NodeName, host: Option<Host<'_>>, address: &Address) -> Option<Cause> {
        let reservation = match address {
            Address::Ip(ip) => (special_use(*ip).map(Reservation::Always))
                .or_else(|| self.facts().service_networks.find(*ip).map(Reservation::ServiceNetwork))
                .or_else(|| self.config.networks.service.find(*ip).map(Reservation::ConfiguredServiceNetwork)),
            Address::Name(name) => {
                let is_its_own = address.is_name_of(node) && host.is_some_and(|host| host.lists(address));
                let is_endpoint = self.facts().api_endpoints.contains(name) && !is_its_own;
                let is_configured = self.config.reserved_names.iter().any(|glob| glob.matches(name.as_str()));
                (special_name(name.as_str()).map(Reservation::Always))
                    .or(is_endpoint.then_some(Reservation::ApiEndpoint))
                    .or(is_configured.then_some(Reservation::ConfiguredName))
            }
        };
        reservation.map(Cause::Reserved)
    }

    pub(super) fn excluded(&self, ip: IpAddr) -> Option<Cause> {
        let rules = &self.config.networks;
        let is_outside = !rules.allowed.is_empty() && !rules.allowed.contains(ip);
        (is_link_local(ip).then_some(Exclusion::LinkLocal))
            .or_else(|| rules.excluded.find(ip).map(Exclusion::Excluded))
            .or_else(|| is_outside.then(|| Exclusion::NotAllowed(rules.allowed.clone())))
            .map(Cause::Excluded)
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
