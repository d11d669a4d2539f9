//! Random clusters of honest hosts, and the Machines that gather around them: stale, doubled and other clusters'.

use jiff::Timestamp;
use nodevet::policy::{
    AddressType, Cluster, DependencyKey, Entry, Evidence, Gate, Machine, MachineApi, MachineId,
    Node, NodeName, Request, Reread, Route, Served, Verdict, View, Write,
};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
};

pub const HOSTS: usize = 4;
const BRIDGE: &str = "172.17.0.1";
const SETTINGS: &[&str] = &[
    "domains: [a.test]",
    "extraAddresses: [{nodes: '*', networks: [10.0.0.0/24], names: ['*']}]",
    "nodesWithoutMachine: {approveIn: [0.0.0.0/0]}",
    "networks: {primary: [10.0.0.0/24], keepFirst: true}",
];

#[derive(Clone, Debug)]
pub enum Object {
    Machine(Machine),
    Node(Node),
}

impl Object {
    pub fn set(&self, cluster: &mut Cluster, exists: bool) -> Vec<DependencyKey> {
        match self.clone() {
            Self::Machine(machine) => {
                cluster.set_machine(machine.id.clone(), exists.then_some(machine))
            }
            Self::Node(node) => cluster.set_node(node.name.clone(), exists.then_some(node)),
        }
    }
}

pub fn cluster_of<'o>(objects: impl IntoIterator<Item = &'o Object>) -> Cluster {
    let mut cluster = Cluster::default();
    objects
        .into_iter()
        .for_each(|object| _ = object.set(&mut cluster, true));
    cluster
}

#[derive(Clone, Debug)]
pub struct HonestCluster {
    pub api: MachineApi,
    /// Host by host. Each has its own name, IP and providerID on both, and the first is bound.
    pub hosts: Vec<(Node, Machine)>,
    pub yaml: String,
}

impl HonestCluster {
    pub fn in_own_cluster(&self, machine: &Machine) -> Object {
        let id = MachineId {
            api: self.api,
            ..machine.id.clone()
        };
        Object::Machine(Machine {
            id,
            cluster: "ours".into(),
            ..machine.clone()
        })
    }

    pub fn objects(&self) -> Vec<Object> {
        self.hosts
            .iter()
            .flat_map(|(node, machine)| [Object::Node(node.clone()), self.in_own_cluster(machine)])
            .collect()
    }
}

pub fn honest_cluster() -> impl Strategy<Value = HonestCluster> {
    let traits = vec(any::<(bool, bool, bool)>(), HOSTS);
    (
        select(&MachineApi::ALL[..]),
        traits,
        subsequence(SETTINGS, 0..=4),
    )
        .prop_map(|(api, traits, settings)| {
            let host = |(index, (is_bound, is_long, has_bridge))| {
                let name = if is_long {
                    format!("w{index}.a.test")
                } else {
                    format!("w{index}")
                };
                let mut addresses = vec![format!("10.0.0.{index}"), name.clone()];
                addresses.extend(if has_bridge {
                    Some(BRIDGE.into())
                } else {
                    None
                });
                let provider_id = Some(format!("p{index}").into());
                let bound = Machine {
                    node: name.parse().ok(),
                    ..machine(&format!("m{index}"), &addresses)
                };
                let own = Machine {
                    node: bound.node.filter(|_| is_bound || index == 0),
                    provider_id,
                    ..bound
                };
                (
                    Node {
                        provider_id: own.provider_id.clone(),
                        ..node(&name, &addresses)
                    },
                    own,
                )
            };
            HonestCluster {
                api,
                hosts: traits.into_iter().enumerate().map(host).collect(),
                yaml: settings.join("\n"),
            }
        })
}

fn kind_of(text: &str) -> AddressType {
    if text.parse::<std::net::IpAddr>().is_ok() {
        AddressType::InternalIP
    } else {
        AddressType::Hostname
    }
}

/// Ready, and with no providerID.
pub fn node(name: &str, addresses: &[impl AsRef<str>]) -> Node {
    let addresses = addresses
        .iter()
        .map(|text| Entry::read(kind_of(text.as_ref()), text.as_ref()))
        .collect();
    Node {
        addresses,
        is_ready: true,
        ..Node::named(name.parse().unwrap())
    }
}

/// Of the Machine API, unbound, and with no providerID.
pub fn machine(name: &str, addresses: &[impl AsRef<str>]) -> Machine {
    let id = MachineId {
        name: name.into(),
        namespace: "ours".into(),
        api: MachineApi::OpenShift,
    };
    Machine {
        addresses: addresses
            .iter()
            .flat_map(|text| Machine::usable(kind_of(text.as_ref()), text.as_ref()))
            .collect(),
        created: Some(crate::NOW),
        ..crate::blank_machine(id)
    }
}

pub use crate::memory::sans;

/// What is known once the webhook has read everything again, and found no Node of that name.
pub fn all_read() -> Evidence {
    Evidence {
        exists: Some(false),
        reread: Some(Reread::Done),
        ..Evidence::default()
    }
}

pub fn write<'n>(route: Route, stored: Option<&'n Node>, incoming: &'n Node) -> Write<'n> {
    Write {
        route,
        user: "kubelet",
        stored,
        incoming,
        changes_conditions: false,
    }
}

/// The worst case for the renewal rule: the kubelet already serves all that it asks for.
pub fn renewal(view: &View<'_>, node: &NodeName, sans: &[Entry]) -> Verdict {
    let request = Request {
        gate: Gate::Serving,
        node,
        sans,
        created: None,
        lifetime: None,
    };
    let served = Some(Served {
        sans: sans.into(),
        ..Served::default()
    });
    view.review_csr(
        request,
        &Evidence {
            served,
            ..Evidence::default()
        },
    )
    .0
}

/// A name that an honest host has, or could have had.
pub fn name() -> impl Strategy<Value = String> {
    (0..=HOSTS, select(&["", ".a.test", ".b.test"][..]))
        .prop_map(|(index, domain)| format!("w{index}{domain}"))
}

pub fn addresses() -> impl Strategy<Value = Vec<String>> {
    vec(
        prop_oneof![3 => (0..=HOSTS).prop_map(|it| format!("10.0.0.{it}")), 3 => name(), 1 => Just(BRIDGE.into())],
        1..4,
    )
}

/// Machines of hosts that are gone, whose names and IPs have been given out again.
pub fn leftovers() -> impl Strategy<Value = Vec<Machine>> {
    vec((option::of(name()), addresses(), any::<bool>()), 0..6).prop_map(|machines| {
        let leftover = |(index, (node, addresses, is_deleting)): (
            usize,
            (Option<String>, Vec<String>, bool),
        )| Machine {
            node: node.map(|name| name.parse().unwrap()),
            provider_id: Some(format!("gone{index}").into()),
            is_deleting,
            ..machine(&format!("old{index}"), &addresses)
        };
        machines.into_iter().enumerate().map(leftover).collect()
    })
}

/// Other Cluster API clusters' Machines, with our Machines' own names too.
pub fn foreigners() -> impl Strategy<Value = Vec<Object>> {
    let homes = vec(
        (
            select(&[("ours", "tenant"), ("theirs", "ours"), ("theirs", "tenant")][..]),
            any::<bool>(),
        ),
        6,
    );
    (leftovers(), homes).prop_map(|(machines, homes)| {
        let foreign = |(index, (machine, ((namespace, cluster), has_id))): (
            _,
            (Machine, ((&str, &str), _)),
        )| {
            let name = if namespace == "ours" {
                machine.id.name.replace("old", "t")
            } else {
                format!("m{index}")
            };
            let id = MachineId {
                name: name.into(),
                namespace: namespace.into(),
                api: MachineApi::ClusterApi,
            };
            let provider_id = machine.provider_id.clone().filter(|_| has_id);
            Object::Machine(Machine {
                id,
                provider_id,
                cluster: cluster.into(),
                ..machine
            })
        };
        machines
            .into_iter()
            .zip(homes)
            .enumerate()
            .map(foreign)
            .collect()
    })
}

/// The answer at every gate.
pub fn verdicts(view: &View<'_>, node: &Node, sans: &[Entry]) -> [Verdict; 4] {
    [
        view.audit(node),
        view.review_write(write(Route::Validate, None, node), &all_read())
            .verdict,
        view.serving(&node.name, sans),
        view.client(&node.name, Some(Timestamp::UNIX_EPOCH)),
    ]
}
