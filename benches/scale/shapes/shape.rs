//! Clusters whose hosts have something in common. The objects are lean, so that parsing hides little of the policy.

use serde_json::{Value, json};

use crate::{
    harness::{Machine, Manifest, Node},
    host::Host,
};

const BRIDGE: &str = " InternalIP=172.17.0.1";
const TENANTS: usize = 99;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum Shape {
    #[strum(to_string = "plain")]
    Plain,
    #[strum(to_string = "one IP on every Node")]
    BridgeOnNodes,
    #[strum(to_string = "one IP on every Node and Machine")]
    BridgeOnBoth,
    #[strum(to_string = "one short name under many domains")]
    OneShortName,
    #[strum(to_string = "unbound Machines with one IP in common, matched by address")]
    ByAddress,
    #[strum(to_string = "one grant for all nodes")]
    OneGrant,
    #[strum(to_string = "256 addresses a host")]
    ManyAddresses,
    #[strum(to_string = "100 clusters' Machines in view")]
    ManyClusters,
}

impl Shape {
    pub fn config(self) -> &'static str {
        if self == Self::OneGrant {
            "extraAddresses: [{nodes: '*', networks: [10.2.0.0/16]}]"
        } else {
            "{}"
        }
    }

    /// Whether every Node has an address that its Machine lacks.
    pub fn is_wrong(self) -> bool {
        matches!(self, Self::BridgeOnNodes | Self::OneShortName)
    }

    fn name(self, host: Host) -> String {
        if self == Self::OneShortName {
            format!("worker.site-{}.example", host.0)
        } else {
            host.name()
        }
    }

    /// What its Node lists, and what its Machine does.
    fn lists(self, host: Host) -> (String, String) {
        let ip = format!("InternalIP={}", host.ip(1));
        let name = format!(" InternalDNS={}", self.name(host));
        let both = |more: &str| (format!("{ip}{name}{more}"), format!("{ip}{name}{more}"));
        match self {
            Self::Plain | Self::ManyClusters => both(&format!(" InternalIP={}", host.ip(2))),
            Self::BridgeOnNodes => (both(BRIDGE).0, both("").1),
            Self::BridgeOnBoth => both(BRIDGE),
            Self::OneShortName => (both(" Hostname=worker").0, both("").1),
            Self::ByAddress => (format!("{BRIDGE}{name} {ip}"), format!("{BRIDGE} {ip}")),
            Self::OneGrant => (both(&format!(" InternalIP={}", host.ip(2))).0, both("").1),
            Self::ManyAddresses => {
                let more = (0..254)
                    .map(|last| format!(" InternalIP=11.{}.{}.{last}", host.0 / 256, host.0 % 256));
                both(&more.collect::<String>())
            }
        }
    }

    /// With `more` after its usual addresses.
    pub fn node(self, host: Host, more: &str) -> Value {
        let node = Node::new(&self.name(host), &(self.lists(host).0 + more));
        let node = if self == Self::ByAddress {
            node
        } else {
            node.provider_id(&format!("lab://ours/{}", host.0))
        };
        stamped(node.manifest(), host)
    }

    /// Its own, and beside other clusters one of theirs: each of them has the names and IPs of our first hosts.
    pub fn machines(self, host: Host) -> Vec<Value> {
        let machine = |cluster: &str, host: Host| {
            let machine =
                Machine::new(&format!("{cluster}-{}", host.0), &self.lists(host).1).capi();
            let machine = Machine {
                cluster: Some(cluster.into()),
                ..machine
            };
            let bound = || {
                machine
                    .clone()
                    .node(&self.name(host))
                    .provider_id(&format!("lab://{cluster}/{}", host.0))
            };
            stamped(
                if self == Self::ByAddress {
                    machine.clone()
                } else {
                    bound()
                }
                .manifest(),
                host,
            )
        };
        let tenant = || {
            machine(
                &format!("tenant-{}", host.0 % TENANTS),
                Host(host.0 / TENANTS),
            )
        };
        [machine("ours", host)]
            .into_iter()
            .chain((self == Self::ManyClusters).then(tenant))
            .collect()
    }

    /// On one host's Node and Machines together.
    pub fn addresses(self) -> usize {
        let objects = self
            .machines(Host(0))
            .into_iter()
            .chain([self.node(Host(0), "")]);
        objects
            .map(|object| object["status"]["addresses"].as_array().map_or(0, Vec::len))
            .sum()
    }
}

fn stamped(mut object: Value, host: Host) -> Value {
    object["metadata"]["uid"] = json!(format!("3f2a9c1e-7b4d-4e6a-9c0f-{:012x}", host.0));
    object["metadata"]["creationTimestamp"] = json!("2026-01-01T00:00:00Z");
    object
}
