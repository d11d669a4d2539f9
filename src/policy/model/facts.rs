//! What the cluster's other objects say about its networks.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use ipnet::IpNet;

use super::{DnsName, Networks, NodeName};

/// One statement of one object.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Fact {
    /// Service IPs come from here.
    ServiceNetwork(IpNet),
    /// OpenShift's hosts are here.
    MachineNetwork(IpNet),
    /// An API or ingress VIP, which moves between hosts.
    Vip(IpAddr),
    /// Clients reach the API server under this name.
    ApiEndpoint(DnsName),
    /// The API server answers at this IP: its endpoint, a VIP, or one of its hosts.
    ApiServerIp(IpAddr),
    /// The host with this providerID is in the MachinePool with this name.
    PoolMember(Arc<str>, Arc<str>),
    /// Services have names under `svc.` and this.
    ClusterDomain(DnsName),
    /// The network plugin has given this egress IP to this node.
    EgressIp(IpAddr, NodeName),
    /// The network plugin is OpenShift SDN.
    OpenShiftSdn,
    /// The CAs of kubelets' serving certificates, in PEM.
    KubeletCa(Arc<str>),
}

/// All facts together.
#[derive(Debug, Default)]
pub struct Facts {
    pub(crate) service_networks: Networks,
    pub(crate) machine_networks: Networks,
    /// OpenShift's API and ingress VIPs.
    pub vips: BTreeSet<IpAddr>,
    pub(crate) api_endpoints: BTreeSet<DnsName>,
    /// Where the API server answers.
    pub api_server_ips: BTreeSet<IpAddr>,
    /// By providerID, in lower case.
    pub(crate) pools: BTreeMap<String, Arc<str>>,
    pub(crate) cluster_domains: BTreeSet<DnsName>,
    pub(crate) egress_ips: BTreeMap<IpAddr, NodeName>,
    /// Whether HostSubnets may add egress IPs to a renewal.
    pub is_openshift_sdn: bool,
    /// Without it, nothing is renewed.
    pub kubelet_ca: Option<Arc<str>>,
}

impl FromIterator<Fact> for Facts {
    fn from_iter<I: IntoIterator<Item = Fact>>(facts: I) -> Self {
        let mut all = Self::default();
        for fact in facts {
            match fact {
                Fact::ServiceNetwork(network) => all.service_networks.extend([network]),
                Fact::MachineNetwork(network) => all.machine_networks.extend([network]),
                Fact::Vip(ip) => all.vips.extend([ip]),
                Fact::ApiEndpoint(name) => all.api_endpoints.extend([name]),
                Fact::ApiServerIp(ip) => all.api_server_ips.extend([ip]),
                Fact::PoolMember(id, pool) => all.pools.extend([(id.to_ascii_lowercase(), pool)]),
                Fact::ClusterDomain(name) => all.cluster_domains.extend([name]),
                Fact::EgressIp(ip, node) => all.egress_ips.extend([(ip, node)]),
                Fact::OpenShiftSdn => all.is_openshift_sdn = true,
                Fact::KubeletCa(bundle) => all.kubelet_ca = Some(bundle),
            }
        }
        all
    }
}
