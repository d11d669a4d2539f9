//! What many hosts share makes no verdict cost more, and no change wake more of them.

use nodevet::{
    config_file,
    policy::{Cluster, Config, DependencyKey, Machine, MachineApi, MachineId, Node, Reason, View},
};
use proptest::prelude::*;

use crate::honest::{Object, cluster_of, machine, node, sans, verdicts};

const BRIDGE: &str = "172.17.0.1";
/// The objects of the host with this number.
type Shape = fn(usize) -> Vec<Object>;

const SHAPES: [(&str, Shape); 7] = [
    ("a bridge on the Nodes", |index| {
        host(index, &[BRIDGE], &[], true)
    }),
    ("a bridge on both", |index| {
        host(index, &[BRIDGE], &[BRIDGE], true)
    }),
    ("a bridge on both, matched by address", |index| {
        host(index, &[BRIDGE], &[BRIDGE], false)
    }),
    ("a bridge on unbound Machines", |index| {
        host(index, &[], &[BRIDGE], false)
    }),
    ("a bridge and no Machines", |index| {
        host(index, &[BRIDGE], &[], false)[..1].to_vec()
    }),
    ("one short name", one_short_name),
    ("a cluster for each host", beside_a_tenant),
];

fn ip(index: usize) -> String {
    format!("10.0.{}.{}", index / 200, index % 200)
}

fn host(index: usize, on_node: &[&str], on_machine: &[&str], is_bound: bool) -> Vec<Object> {
    let name = format!("w{index}");
    let ip = ip(index);
    let own = machine(&format!("m{index}"), &[&[ip.as_str()], on_machine].concat());
    let own = Machine {
        node: name.parse().ok().filter(|_| is_bound),
        ..own
    };
    vec![
        Object::Node(node(&name, &[&[ip.as_str()], on_node].concat())),
        Object::Machine(own),
    ]
}

fn one_short_name(index: usize) -> Vec<Object> {
    let name = format!("worker.d{index}.test");
    let ip = ip(index);
    let own = machine(&format!("m{index}"), &[&ip, &name]);
    vec![
        Object::Node(node(&name, &[&ip, &name, "worker"])),
        Object::Machine(own),
    ]
}

fn beside_a_tenant(index: usize) -> Vec<Object> {
    let in_cluster = |name: String, host: usize, cluster: &str| {
        let id = MachineId {
            name: name.into(),
            namespace: "fleet".into(),
            api: MachineApi::ClusterApi,
        };
        let node = format!("w{host}").parse().ok();
        let provider_id = Some(format!("{cluster}/{host}").into());
        Object::Machine(Machine {
            id,
            node,
            provider_id,
            cluster: cluster.into(),
            ..machine("", &[ip(host)])
        })
    };
    let own = Node {
        provider_id: Some(format!("ours/{index}").into()),
        ..node(&format!("w{index}"), &[ip(index)])
    };
    let tenant = in_cluster(format!("t{index}"), 0, &format!("tenant-{index}"));
    vec![
        Object::Node(own),
        in_cluster(format!("m{index}"), index, "ours"),
        tenant,
    ]
}

fn config() -> Config {
    config_file::parse("extraAddresses: [{nodes: '*', networks: [10.9.0.0/16]}]").unwrap()
}

/// What each Node's verdicts rest on.
fn keys(cluster: &Cluster) -> Vec<Vec<DependencyKey>> {
    let config = config();
    let view = View::new(cluster, &config, crate::NOW);
    cluster
        .nodes()
        .map(|node| {
            (
                verdicts(&view, node, &node.addresses),
                view.take_dependencies(),
            )
                .1
        })
        .collect()
}

#[test]
fn a_verdict_looks_up_as_much_among_600_hosts_as_among_60() {
    for (shape, host) in SHAPES {
        let most = |hosts| {
            keys(&cluster_of(&Vec::from_iter((0..hosts).flat_map(host))))
                .iter()
                .map(Vec::len)
                .max()
        };
        assert_eq!(most(600), most(60), "{shape}");
    }
}

#[test]
fn a_host_that_goes_and_comes_wakes_only_itself() {
    for (shape, host) in SHAPES {
        let mut cluster = cluster_of(&Vec::from_iter((0..300).flat_map(host)));
        let resting = keys(&cluster);
        let changes = [false, true]
            .into_iter()
            .flat_map(|exists| host(7).into_iter().map(move |it| (it, exists)));
        let touched: Vec<_> = changes
            .flat_map(|(object, exists)| object.set(&mut cluster, exists))
            .collect();
        let woken = resting
            .iter()
            .filter(|keys| keys.iter().any(|key| touched.contains(key)));
        assert_eq!(woken.count(), 1, "{shape}");
    }
}

#[test]
fn a_crowd_hides_no_hosts_own_machine_and_frees_nothing() {
    let reasons = [
        Some(Reason::NotOnMachine),
        None,
        None,
        None,
        Some(Reason::NoMachine),
        Some(Reason::NotOnMachine),
        None,
    ];
    for ((shape, host), reason) in SHAPES.into_iter().zip(reasons) {
        let cluster = cluster_of(&Vec::from_iter((0..100).flat_map(host)));
        let config = config();
        for node in cluster.nodes() {
            let verdict =
                View::new(&cluster, &config, crate::NOW).serving(&node.name, &node.addresses);
            assert_eq!(verdict.reason(), reason, "{shape}: {verdict}");
            assert_eq!(
                verdict.matched.machine().is_none(),
                reason == Some(Reason::NoMachine),
                "{shape}: {verdict}"
            );
        }
    }
}

#[test]
fn dead_nodes_that_had_its_ip_keep_no_node_out() {
    let dead = (0..40).map(|index| {
        Object::Node(Node {
            is_ready: false,
            ..node(&format!("gone{index}"), &["10.0.0.1"])
        })
    });
    let new = node("w0", &["10.0.0.1"]);
    let cluster = cluster_of(&Vec::from_iter(dead.chain([Object::Node(new.clone())])));
    let config = config_file::parse("nodesWithoutMachine: {approveIn: [10.0.0.0/24]}").unwrap();
    let [audit, create, serving, _] = verdicts(
        &View::new(&cluster, &config, crate::NOW),
        &new,
        &sans(&["w0", "10.0.0.1"]),
    );
    assert!(
        audit.is_clean() && create.is_clean() && serving.is_clean(),
        "{audit}\n{create}\n{serving}"
    );
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn a_crowd_that_forms_or_breaks_up_wakes_what_it_alters(
        shape in 0..SHAPES.len(), hosts in 15..20_usize, changed in 0..20_usize, exists: bool, asker in 0..20_usize,
    ) {
let host = SHAPES[shape].1;
let config = config();
        let mut cluster = cluster_of(&Vec::from_iter((0..hosts).flat_map(host)));
        let Object::Node(node) = &host(asker)[0] else { unreachable!() };
        for object in host(changed) {
            let view = View::new(&cluster, &config, crate::NOW);
let before = verdicts(&view, node, &node.addresses);
let keys = view.take_dependencies();
            let touched = object.set(&mut cluster, exists);
            let after = verdicts(&View::new(&cluster, &config, crate::NOW), node, &node.addresses);
            prop_assert!(before == after || touched.iter().any(|key| keys.contains(key)), "{object:?}");
        }
    }
}
