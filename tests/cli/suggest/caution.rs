//! What `suggest` leaves to a person, because a wrong guess would open a hole.

use serde_json::{Value, json};

use super::suggest;
use crate::objects::{capi_machine, node};

#[test]
fn a_granted_name_lets_in_no_other_kind_of_host() {
    let host = |n: u8, alias: &str| {
        let name = format!("w-{n}");
        let ip = format!("10.0.0.{n}");
        [
            capi_machine(&name, &ip),
            node(&name, &format!("{ip} Hostname={alias}")),
        ]
    };
    let suggested = suggest((1..5).flat_map(|n| host(n, &format!("srv{n}"))));
    suggested.assert_refuses_only(&[], host(5, "srv15"));
    for alias in ["srv-vault.bank.example", "srv1.bank.example", "srv-vault"] {
        assert_eq!(suggested.refused(host(6, alias)), ["w-6"], "{alias}");
    }
}

#[test]
fn a_guess_wider_than_a_24_is_undecided() {
    let blocks = [3, 70, 140, 250];
    let suggested = suggest(blocks.map(|n| node(&format!("w-{n}"), &format!("10.0.{n}.5"))));
    suggested.assert_refuses_only(&[], []);
    let in_use = json!(blocks.map(|n| format!("10.0.{n}.0/24")));
    assert_eq!(suggested.config["nodesWithoutMachine"]["approveIn"], in_use);
    assert_eq!(suggested.config["networks"]["primary"], in_use);
    assert!(
        suggested.notes.contains("such as 10.0.0.0/16"),
        "{}",
        suggested.notes
    );
    assert_eq!(suggested.refused([node("w-9", "10.0.9.5")]), ["w-9"]);
}

#[test]
fn a_public_minority_is_suspect() {
    let member = |network: &str, n: u8| node(&format!("node{n}"), &format!("{network}.{n}"));
    let private = (1..=4).map(|n| member("10.0.0", n));
    let suggested = suggest(private.chain([5, 6].map(|n| member("203.0.113", n))));
    suggested.assert_refuses_only(&["node5", "node6"], []);
    assert!(
        !suggested.config.to_string().contains("203."),
        "{}",
        suggested.text
    );
    assert!(
        suggested.notes.contains("node5, node6 is public"),
        "{}",
        suggested.notes
    );

    suggest((1..=4).map(|n| member("203.0.113", n))).assert_refuses_only(&[], []);
}

#[test]
fn machines_that_the_dump_lacks_are_asked_for() {
    for key in ["cluster.x-k8s.io/machine", "machine.openshift.io/machine"] {
        let member = |n: u8| {
            let mut node = node(&format!("w-{n}"), &format!("10.0.0.{n} 10.5.0.{n}"));
            node["metadata"]["annotations"] = json!({key: format!("m-{n}")});
            node
        };
        let suggested = suggest((1..=4).map(member));
        assert_eq!(suggested.config["nodesWithoutMachine"], Value::Null);
        assert_eq!(suggested.config["extraAddresses"], Value::Null);
        assert!(
            suggested.notes.contains("add the Machines"),
            "{}",
            suggested.notes
        );
    }
}
