//! The one fix that a message gives ends the violation, and never switches a check off.

use nodevet::policy::{Fact, Machine, Node, Route, Verdict, View};
use proptest::prelude::*;

use crate::{
    NOW,
    honest::{all_read, machine, node, sans, write},
    random::{self, RandomCluster},
};

fn audit(view: &View<'_>) -> Verdict {
    view.audit(view.node("w0").unwrap())
}

fn serving(view: &View<'_>) -> Verdict {
    let node = view.node("w0").unwrap();
    view.serving(
        &node.name,
        &sans(&Vec::from_iter(
            node.addresses.iter().map(|entry| entry.text()),
        )),
    )
}

fn client(view: &View<'_>) -> Verdict {
    view.client(&"w0".parse().unwrap(), Some(NOW))
}

fn bound(name: &str, addresses: &[&str]) -> Machine {
    Machine {
        node: name.parse().ok(),
        ..machine(&format!("{name}-machine"), addresses)
    }
}

fn cluster(yaml: &str, machines: Vec<Machine>, nodes: Vec<Node>) -> RandomCluster {
    RandomCluster {
        machines,
        nodes,
        facts: Vec::new(),
        yaml: yaml.into(),
    }
}

/// The first Node's kubelet reports the right addresses.
fn corrected(world: &mut RandomCluster) {
    world.nodes[0].addresses = node("w0", &["10.0.0.1", "w0"]).addresses;
}

/// The first violation's fix has these `words`, and all is well once `follow` has done what they say.
#[track_caller]
fn check(
    mut world: RandomCluster,
    judge: fn(&View<'_>) -> Verdict,
    words: &str,
    follow: fn(&mut RandomCluster),
) {
    let before = judge(&View::new(&world.cluster(), &world.config(), NOW));
    assert!(
        before
            .violations
            .first()
            .is_some_and(|violation| violation.fix.contains(words)),
        "{before}"
    );
    follow(&mut world);
    let after = judge(&View::new(&world.cluster(), &world.config(), NOW));
    assert!(after.is_clean(), "{after}");
}

#[test]
fn a_taken_address_is_a_wrong_node_ip_or_a_stale_holder() {
    let twins = cluster(
        "",
        Vec::new(),
        vec![node("w0", &["10.0.0.2"]), node("w1", &["10.0.0.2"])],
    );
    check(twins.clone(), audit, "--node-ip", corrected);
    check(twins, audit, "delete that Node if it is stale", |world| {
        drop(world.nodes.pop())
    });

    let listed = cluster(
        "",
        vec![bound("w1", &["10.0.0.2"])],
        vec![node("w0", &["10.0.0.2"]), node("w1", &["10.0.0.3"])],
    );
    check(
        listed,
        audit,
        "delete that Machine if it is stale",
        |world| world.machines.clear(),
    );

    let named = cluster(
        "",
        vec![bound("w0", &["10.0.0.1", "w1"])],
        vec![node("w0", &["w1"]), node("w1", &["10.0.0.2"])],
    );
    check(named, serving, "host's name", corrected);
}

#[test]
fn an_address_that_the_machine_lacks_is_the_hosts_fault() {
    for judge in [audit, serving] {
        for (address, words) in [
            ("10.0.0.2", "--node-ip"),
            ("w0.a.test", "host's name"),
            ("w0.svc.corp.example", "host's name"),
        ] {
            check(
                cluster(
                    "",
                    vec![bound("w0", &["10.0.0.1"])],
                    vec![node("w0", &["10.0.0.1", address])],
                ),
                judge,
                words,
                corrected,
            );
        }
    }
}

#[test]
fn what_no_node_may_have_is_its_writers_fault() {
    for addresses in [
        &["127.0.0.1"][..],
        &["169.254.0.1"],
        &["w0"],
        &["10.0.0.1", "10.1.0.1"],
    ] {
        check(
            cluster(
                "networks: {allowed: [10.0.0.0/24]}",
                Vec::new(),
                vec![node("w0", addresses)],
            ),
            audit,
            "--node-ip",
            corrected,
        );
    }
}

#[test]
fn a_provider_conflict_is_a_replaced_host() {
    let old = Machine {
        provider_id: Some("old".into()),
        ..bound("w0", &["10.0.0.1"])
    };
    let nodes = vec![Node {
        provider_id: Some("new".into()),
        ..node("w0", &["10.0.0.1"])
    }];
    check(
        cluster("", vec![old, machine("new", &["10.0.0.1"])], nodes),
        serving,
        "delete that Machine",
        |world| drop(world.machines.remove(0)),
    );
}

#[test]
fn a_wrong_first_ip_is_told_the_right_one() {
    let world = cluster(
        "networks: {primary: [10.0.0.0/24]}",
        vec![bound("w0", &["10.0.0.1", "10.1.0.1"])],
        vec![node("w0", &["10.1.0.1"])],
    );
    check(world, audit, "--node-ip to 10.0.0.1", corrected);
}

#[test]
fn a_renumbered_node_is_told_to_add_its_subnet() {
    let renumbered = |view: &View<'_>| {
        view.review_write(
            write(Route::Validate, view.node("w0"), &node("w0", &["10.5.0.1"])),
            &all_read(),
        )
        .verdict
    };
    let world = cluster(
        "networks: {primary: [10.0.0.0/24]}",
        Vec::new(),
        vec![node("w0", &["10.0.0.1"])],
    );
    check(
        world,
        renumbered,
        "(10.5.0.0/24) to networks.primary",
        |world| world.yaml = "networks: {primary: [10.0.0.0/24, 10.5.0.0/24]}".into(),
    );
}

#[test]
fn a_missing_or_doubled_machine_is_blamed() {
    let give = |world: &mut RandomCluster| world.machines.push(bound("w0", &["10.0.0.1", "w0"]));
    let alone = |yaml| cluster(yaml, Vec::new(), vec![node("w0", &["10.0.0.1"])]);
    check(alone(""), serving, "give it a Machine", give);
    check(
        alone("nodesWithoutMachine: {admit: false}"),
        audit,
        "give it a Machine",
        give,
    );

    let twins = RandomCluster {
        machines: vec![machine("a", &["10.0.0.1"]), machine("b", &["10.0.0.1"])],
        ..alone("")
    };
    check(twins, serving, "delete the stale", |world| {
        drop(world.machines.pop())
    });

    let endpoint = RandomCluster {
        facts: vec![Fact::ApiEndpoint("w0".parse().unwrap())],
        ..cluster(
            "",
            vec![bound("w0", &["10.0.0.1"])],
            vec![node("w0", &["w0"])],
        )
    };
    check(endpoint, serving, "the node's Machine", |world| {
        world.machines[0] = bound("w0", &["w0"])
    });

    let nameless = cluster("", vec![machine("w0", &["10.0.0.1"])], Vec::new());
    check(nameless, client, "Hostname", |world| {
        world.machines[0] = machine("w0", &["w0"])
    });
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn no_message_switches_a_check_off_or_says_to_drop_an_ip(world in random::world(), node in random::node(), sans in random::sans()) {
let cluster = world.cluster();
let config = world.config();
        for verdict in crate::honest::verdicts(&View::new(&cluster, &config, NOW), &node, &sans) {
            let message = verdict.to_string();
            prop_assert!(!["warnOnly", "mode:", "drop"].iter().any(|words| message.contains(words)), "{message}");
        }
    }
}
