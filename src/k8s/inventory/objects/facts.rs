//! The objects that describe a cluster's networks. None of them is required.

use std::net::IpAddr;

use kube::config::Kubeconfig;
use serde::Deserialize;
use serde_json::Value;

use super::node::RECORD_WEIGHT;
use crate::{
    k8s::client::{Key, Meta, Object},
    policy::{Fact, Networks},
};

/// Any of those objects. They are few and small, so they stay untyped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FactObject {
    metadata: Meta,
    spec: Value,
    status: Value,
    data: Value,
    /// A HostSubnet has its fields at the top.
    host: Value,
    #[serde(rename = "egressIPs")]
    egress_ips: Value,
    #[serde(rename = "egressCIDRs")]
    egress_cidrs: Value,
    /// So has an EndpointSlice.
    endpoints: Value,
}

impl FactObject {
    /// A HostSubnet's egress IPs and ranges.
    pub fn egress_networks(self) -> Networks {
        let all = items(&self.egress_ips).chain(items(&self.egress_cidrs));
        all.filter_map(|item| Networks::read(item.as_str()?))
            .collect()
    }
}

impl Object for FactObject {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn weight(&self, length: usize) -> usize {
        RECORD_WEIGHT + length
    }
}

/// Where some objects are in the API.
#[derive(Clone, Copy)]
pub struct Resource {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// The namespace, if only one counts.
    pub namespace: Option<&'static str>,
    /// The name, if only one object counts.
    pub name: Option<&'static str>,
}

impl Resource {
    pub fn all(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self {
            group,
            kind,
            plural,
            namespace: None,
            name: None,
        }
    }

    fn only(self, namespace: Option<&'static str>, name: &'static str) -> Self {
        Self {
            namespace,
            name: Some(name),
            ..self
        }
    }
}

/// One source of such objects.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, strum::EnumIter)]
pub enum FactSource {
    ServiceCidrs,
    ApiService,
    ClusterInfo,
    /// Without it, no kubelet is dialled.
    KubeletCa,
    Network,
    Infrastructure,
    EgressIps,
    HostSubnets,
    KubeadmConfig,
    ApiServers,
}

impl FactSource {
    pub fn resource(self) -> Resource {
        let all = Resource::all;
        let config_maps = all("", "ConfigMap", "configmaps");
        match self {
            Self::ServiceCidrs => all("networking.k8s.io", "ServiceCIDR", "servicecidrs"),
            Self::ApiService => all("", "Service", "services").only(Some("default"), "kubernetes"),
            Self::ClusterInfo => config_maps.only(Some("kube-public"), "cluster-info"),
            Self::KubeletCa => {
                config_maps.only(Some("openshift-config-managed"), "csr-controller-ca")
            }
            Self::Network => {
                all("config.openshift.io", "Network", "networks").only(None, "cluster")
            }
            Self::Infrastructure => all("config.openshift.io", "Infrastructure", "infrastructures")
                .only(None, "cluster"),
            Self::EgressIps => all("k8s.ovn.org", "EgressIP", "egressips"),
            Self::HostSubnets => all("network.openshift.io", "HostSubnet", "hostsubnets"),
            Self::KubeadmConfig => config_maps.only(Some("kube-system"), "kubeadm-config"),
            Self::ApiServers => all("discovery.k8s.io", "EndpointSlice", "endpointslices")
                .only(Some("default"), "kubernetes"),
        }
    }

    /// Names one object among those of all sources.
    pub fn origin(self, key: &Key) -> String {
        format!("{}/{}/{}", self.resource().plural, key.namespace, key.name)
    }

    /// What one of its objects says.
    pub fn facts(self, object: &FactObject) -> Vec<Fact> {
        let FactObject {
            spec, status, data, ..
        } = object;
        match self {
            Self::ServiceCidrs => service_networks(texts(spec, &["cidrs"])),
            Self::ApiService => service_networks(texts(spec, &["clusterIP", "clusterIPs"])),
            Self::ClusterInfo => texts(data, &["kubeconfig"])
                .flat_map(Kubeconfig::from_yaml)
                .flat_map(|kubeconfig| kubeconfig.clusters)
                .filter_map(|named| endpoint(&named.cluster?.server?))
                .collect(),
            Self::KubeletCa => texts(data, &["ca-bundle.crt"])
                .map(|bundle| Fact::KubeletCa(bundle.into()))
                .collect(),
            Self::Network => {
                let mut facts = service_networks(texts(status, &["serviceNetwork"]));
                if status["networkType"] == "OpenShiftSDN" {
                    facts.push(Fact::OpenShiftSdn);
                }
                facts
            }
            Self::Infrastructure => infrastructure(status),
            Self::EgressIps => items(&status["items"])
                .filter_map(|item| egress_ip(&item["egressIP"], item["node"].as_str()?))
                .collect(),
            Self::HostSubnets => {
                let node = object.host.as_str().unwrap_or(&object.metadata.name);
                items(&object.egress_ips)
                    .filter_map(|address| egress_ip(address, node))
                    .collect()
            }
            Self::KubeadmConfig => {
                kubeadm_config(data["ClusterConfiguration"].as_str().unwrap_or_default())
            }
            Self::ApiServers => items(&object.endpoints)
                .flat_map(|endpoint| texts(endpoint, &["addresses"]))
                .filter_map(ip)
                .map(Fact::ApiServerIp)
                .collect(),
        }
    }

    /// The fact that clients reach the API server at `host`, which is a name or an IP.
    pub fn api_endpoint(host: &str) -> Option<Fact> {
        match ip(host.trim_matches(['[', ']'])) {
            Some(ip) => Some(Fact::ApiServerIp(ip)),
            None => host.parse().ok().map(Fact::ApiEndpoint),
        }
    }
}

fn infrastructure(status: &Value) -> Vec<Fact> {
    let urls = texts(status, &["apiServerURL", "apiServerInternalURI"]);
    let mut facts: Vec<_> = urls.filter_map(endpoint).collect();
    for (_, platform) in status["platformStatus"].as_object().into_iter().flatten() {
        let networks = texts(platform, &["machineNetworks"]).filter_map(Networks::read);
        facts.extend(networks.map(Fact::MachineNetwork));
        for vip in texts(platform, &["apiServerInternalIPs", "apiServerInternalIP"]).filter_map(ip)
        {
            facts.extend([Fact::Vip(vip), Fact::ApiServerIp(vip)]);
        }
        let ingress = texts(platform, &["ingressIPs", "ingressIP"]).filter_map(ip);
        facts.extend(ingress.map(Fact::Vip));
    }
    facts
}

fn kubeadm_config(yaml: &str) -> Vec<Fact> {
    let config: Value = serde_saphyr::from_str(yaml).unwrap_or_default();
    let networking = &config["networking"];
    let subnets = texts(networking, &["serviceSubnet"]).flat_map(|list| list.split(','));
    let mut facts = service_networks(subnets.map(str::trim));
    let domains = texts(networking, &["dnsDomain"]).flat_map(str::parse);
    facts.extend(domains.map(Fact::ClusterDomain));
    for text in texts(&config, &["controlPlaneEndpoint"]) {
        // The port is optional, and so are the brackets around an IPv6 address with no port.
        facts.extend(ip(text).map(Fact::ApiServerIp).or(endpoint(text)));
    }
    facts
}

fn service_networks<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Fact> {
    texts
        .filter_map(Networks::read)
        .map(Fact::ServiceNetwork)
        .collect()
}

fn egress_ip(address: &Value, node: &str) -> Option<Fact> {
    Some(Fact::EgressIp(ip(address.as_str()?)?, node.parse().ok()?))
}

fn endpoint(url: &str) -> Option<Fact> {
    FactSource::api_endpoint(url.parse::<http::Uri>().ok()?.host()?)
}

fn ip(text: &str) -> Option<IpAddr> {
    Some(text.parse::<IpAddr>().ok()?.to_canonical())
}

/// The strings in fields that each hold one, a list of them, or nothing.
fn texts<'a>(object: &'a Value, fields: &[&str]) -> impl Iterator<Item = &'a str> {
    fields
        .iter()
        .flat_map(|field| items(&object[field]))
        .filter_map(Value::as_str)
}

/// The items of a list, or else the value itself.
fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}
