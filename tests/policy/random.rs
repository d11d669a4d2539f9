//! Random clusters. Names and IPs come from small pools, so that hosts collide in every way.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodevet::{
    config_file,
    policy::{
        AddressType, Cluster, Config, Entry, Fact, Machine, MachineApi, MachineId, Node, NodeName,
    },
};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
};

const NODES: &[&str] = &["w0", "w1", "w2", "w0.a.test", "w0.b.test", "w1.a.test"];
const IPS: &[&str] = &[
    "10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.9", "10.1.0.1", "10.1.0.2", "fd00::1", "fd00::2",
];
const BAD: &[&str] = &[
    "127.0.0.1",
    "169.254.0.1",
    "10.96.0.1",
    "None",
    "",
    "localhost",
    "api.a.test",
];
const SETTINGS: &[&str] = &[
    "domains: [a.test]",
    "networks: {primary: [10.0.0.0/24], excluded: [10.1.0.2]}",
    "extraAddresses: [{nodes: 'w0*', networks: [10.0.0.0/30], names: [w1.a.test]}]",
    "warnOnly: [NotOnMachine]",
];
const WITHOUT_MACHINE: &[&str] = &["{}", "{}", "{admit: false}", "{approveIn: [10.0.0.0/8]}"];

#[derive(Clone, Debug)]
pub struct RandomCluster {
    pub machines: Vec<Machine>,
    pub nodes: Vec<Node>,
    pub facts: Vec<Fact>,
    /// It holds no `shared` grant.
    pub yaml: String,
}

impl RandomCluster {
    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        self.machines
            .iter()
            .for_each(|machine| _ = cluster.set_machine(machine.id.clone(), Some(machine.clone())));
        self.nodes
            .iter()
            .for_each(|node| _ = cluster.set_node(node.name.clone(), Some(node.clone())));
        cluster.set_facts("facts".into(), self.facts.clone());
        cluster
    }

    pub fn config(&self) -> Config {
        config_file::parse(&self.yaml).unwrap()
    }

    /// The stored Node that a write of `incoming` would replace.
    pub fn stored(&self, incoming: &Node) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == incoming.name)
    }
}

pub fn world() -> impl Strategy<Value = RandomCluster> {
    let facts = vec![
        Fact::ServiceNetwork("10.96.0.0/16".parse().unwrap()),
        Fact::MachineNetwork("10.1.0.0/24".parse().unwrap()),
        Fact::Vip("10.0.0.9".parse().unwrap()),
        Fact::ApiEndpoint("api.a.test".parse().unwrap()),
        Fact::EgressIp("10.0.0.3".parse().unwrap(), "w1".parse().unwrap()),
    ];
    let yaml =
        (subsequence(SETTINGS, 0..=3), select(WITHOUT_MACHINE)).prop_map(|(settings, without)| {
            format!("{}\nnodesWithoutMachine: {without}", settings.join("\n"))
        });
    (
        vec(machine(), 0..6),
        vec(node(), 0..5),
        subsequence(facts, 0..=5),
        yaml,
    )
        .prop_map(|(machines, nodes, facts, yaml)| RandomCluster {
            machines: one_each(machines, |machine| machine.id.clone()),
            nodes: one_each(nodes, |node| node.name.clone()),
            facts,
            yaml,
        })
}

pub fn node_name() -> impl Strategy<Value = NodeName> {
    select(NODES).prop_map(|name| name.parse().unwrap())
}

pub fn node() -> impl Strategy<Value = Node> {
    let provided = vec(select(IPS).prop_map(|ip| ip.parse().unwrap()), 0..2);
    (
        node_name(),
        provider_id(),
        vec(listed(), 0..5),
        provided,
        any::<bool>(),
    )
        .prop_map(|(name, provider_id, listed, provided_ips, is_ready)| Node {
            provider_id,
            addresses: listed
                .into_iter()
                .map(|(kind, text)| Entry::read(kind, text))
                .collect(),
            provided_ips: provided_ips.into(),
            is_ready,
            ..Node::named(name)
        })
}

pub fn machine() -> impl Strategy<Value = Machine> {
    let api = || select(&MachineApi::ALL[..]);
    let id =
        (select(&["m0", "m1", "m2", "m3", "w0"][..]), api()).prop_map(|(name, api)| MachineId {
            name: name.into(),
            namespace: api.group().into(),
            api,
        });
    let is_deleting = proptest::bool::weighted(0.1);
    (
        id,
        provider_id(),
        option::of(node_name()),
        vec(listed(), 0..5),
        option::of(api()),
        is_deleting,
    )
        .prop_map(
            |(id, provider_id, node, listed, authority, is_deleting)| Machine {
                provider_id,
                node,
                addresses: listed
                    .into_iter()
                    .flat_map(|(kind, text)| Machine::usable(kind, text))
                    .collect(),
                authority,
                created: Some(Timestamp::UNIX_EPOCH),
                is_deleting,
                ..crate::blank_machine(id)
            },
        )
}

pub fn sans() -> impl Strategy<Value = Vec<Entry>> {
    let san = |(_, text): (_, &str)| {
        text.parse()
            .map_or_else(|_| Entry::read(AddressType::San, text), Entry::ip_san)
    };
    vec(listed().prop_map(san), 1..3)
}

fn provider_id() -> impl Strategy<Value = Option<Box<str>>> {
    option::weighted(0.3, select(&["p0", "p1", "p2"][..]).prop_map(Box::from))
}

fn listed() -> impl Strategy<Value = (AddressType, &'static str)> {
    use AddressType::*;
    prop_oneof![
        6 => (select(&[InternalIP, InternalIP, InternalIP, ExternalIP, Hostname][..]), select(IPS)),
        3 => (select(&[Hostname, InternalDNS, ExternalDNS][..]), select(NODES)),
        1 => (select(&[InternalIP, Hostname][..]), select(BAD)),
    ]
}

fn one_each<T, K: Ord>(items: Vec<T>, key: fn(&T) -> K) -> Vec<T> {
    items
        .into_iter()
        .map(|item| (key(&item), item))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}
