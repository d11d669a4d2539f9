//! Addresses that are wrong whoever else has them: `Malformed`, `Reserved` and `ExcludedNetwork`.

use std::net::IpAddr;

use crate::policy::{
    claims::MatchedNode,
    config::Config,
    model::{
        Address, DnsName, Entry, Facts, Gate, MAX_ADDRESSES, Reason, is_link_local, special_use,
        usual_subnet,
    },
    verdict::{ConfigChange, Violation},
};

const FIX_IP: &str = "correct the kubelet's --node-ip";
const FIX_NAME: &str = "correct the host's name";

/// The entry's address, unless it is malformed or reserved.
pub fn check<'e>(
    node: &MatchedNode<'_>,
    gate: Gate,
    entry: &'e Entry,
) -> Result<&'e Address, Violation> {
    let address = entry.value.as_ref().map_err(|malformed| {
        let fix = if entry.kind.is_for_ips() {
            FIX_IP
        } else {
            FIX_NAME
        };
        Violation::new(Reason::Malformed, malformed.0.to_string(), fix)
    })?;
    match address {
        Address::Ip(ip) => reserved_ip(node, *ip)?,
        Address::Name(name) => reserved_name(node, gate, address, name)?,
    }
    Ok(address)
}

pub fn too_many(entries: &[Entry]) -> Option<Violation> {
    if entries.len() <= MAX_ADDRESSES {
        return None;
    }
    let problem = format!("the list is longer than the limit of {MAX_ADDRESSES} addresses");
    Some(Violation::new(
        Reason::Malformed,
        problem,
        "check the cloud controller",
    ))
}

/// The most likely fix for an address that the node should not have.
pub fn fix_for(address: &Address) -> &'static str {
    if address.ip().is_some() {
        FIX_IP
    } else {
        FIX_NAME
    }
}

pub fn reserved_ip(node: &MatchedNode<'_>, ip: IpAddr) -> Result<(), Violation> {
    let discovered = node.view.facts().service_networks.find(ip);
    let problem = if let Some(what) = special_use(ip) {
        format!("is {what}")
    } else if let Some(network) = discovered.or(node.config.networks.service.find(ip)) {
        format!("is in the Service network {network}")
    } else {
        return Ok(());
    };
    Err(Violation::new(Reason::Reserved, problem, FIX_IP))
}

fn reserved_name(
    node: &MatchedNode<'_>,
    gate: Gate,
    address: &Address,
    name: &str,
) -> Result<(), Violation> {
    let reserved = |problem: &str| Violation::new(Reason::Reserved, problem, FIX_NAME);
    let facts = node.view.facts();
    let is_granted = node.grants.of(address).is_granted;
    if let Some(what) = special_name(facts, name) {
        return Err(reserved(&format!("is {what}")));
    }
    if facts.api_endpoints.contains(name) {
        let mut violation = reserved("is the API endpoint's name");
        // kubeadm's first host often lends the endpoint its name.
        if !address.is_name_of(node.name) {
            return Err(violation);
        }
        if gate != Gate::Webhook && !node.listed.contains(address) && !is_granted {
            violation.fix =
                "add the name to the node's Machine, if this host serves the API".into();
            return Err(violation.allowed_by(ConfigChange::Grant));
        }
    }
    if node
        .config
        .reserved_names
        .iter()
        .any(|glob| glob.matches(name))
    {
        return Err(reserved("is in reservedNames"));
    }
    if name.contains(".svc.") && !is_granted {
        return Err(reserved("looks like a Service's name").allowed_by(ConfigChange::Grant));
    }
    Ok(())
}

fn special_name(facts: &Facts, name: &str) -> Option<&'static str> {
    let is_service_in = |domain: &str| {
        name.strip_suffix(domain)
            .is_some_and(|rest| rest.ends_with(".svc."))
    };
    let mut cluster_domains = facts
        .cluster_domains
        .iter()
        .map(DnsName::as_str)
        .chain(["cluster.local"]);
    if name.starts_with("localhost") {
        Some("a name that every host gives itself")
    } else if name.contains('*') {
        Some("a wildcard")
    } else if name == "kubernetes" || name == "kubernetes.default" {
        Some("the API server's name")
    } else if name.ends_with(".svc")
        || name.starts_with("kubernetes.default.svc.")
        || cluster_domains.any(is_service_in)
    {
        Some("a Service's name")
    } else {
        None
    }
}

/// The rule for an IP in a certificate. `is_stored` is whether the Node has it.
pub fn in_certificate(
    node: &MatchedNode<'_>,
    ip: IpAddr,
    is_stored: bool,
) -> Result<(), Violation> {
    // A certificate for one of these IPs would let a worker pose as the API server.
    if node.view.facts().api_server_ips.contains(&ip) && !node.is_control_plane() {
        let grant = node.grants.of(&ip.into());
        if !grant.is_exact && !grant.is_shared {
            let problem =
                "is an IP of the API server, and the node has no control-plane role label";
            let fix = "take the IP off the host, or label the Node if it runs the API server";
            return Err(
                Violation::new(Reason::Reserved, problem, fix).allowed_by(ConfigChange::Grant)
            );
        }
    }
    if is_stored {
        Ok(())
    } else {
        excluded(node.config, ip)
    }
}

/// The rule for an IP in a Node's list.
pub fn network(config: &Config, ip: IpAddr) -> Result<(), Violation> {
    let fix = "set the kubelet's --node-ip to the host's IP on the node network";
    if is_link_local(ip) {
        return Err(Violation::new(
            Reason::ExcludedNetwork,
            "is link-local",
            fix,
        ));
    }
    excluded(config, ip)?;
    let allowed = &config.networks.allowed;
    if allowed.is_empty() || allowed.contains(ip) {
        return Ok(());
    }
    let subnet = usual_subnet(ip);
    let fix = format!(
        "if the host was renumbered, add its new subnet ({subnet}) to networks.allowed; if not, {fix}"
    );
    Err(Violation::new(
        Reason::ExcludedNetwork,
        "is outside the allowed networks",
        fix,
    )
    .allowed_by(ConfigChange::Allowed))
}

fn excluded(config: &Config, ip: IpAddr) -> Result<(), Violation> {
    let Some(network) = config.networks.excluded.find(ip) else {
        return Ok(());
    };
    let fix = "set the kubelet's --node-ip to an IP outside networks.excluded";
    Err(Violation::new(
        Reason::ExcludedNetwork,
        format!("is in the excluded network {network}"),
        fix,
    ))
}
