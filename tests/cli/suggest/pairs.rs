//! Two nodes that are wrong in the same way are not each other's evidence.

use serde_json::json;

use super::{Suggested, suggest};
use crate::objects::{capi_machine, node};

const PAIR: [&str; 2] = ["worker-1", "worker-2"];

/// Twelve workers. In a list, `N` is the worker's number. An empty one means no Machine.
fn cluster((usual, listed): (&str, &str), (wrong, wrong_listed): (&str, &str)) -> Suggested {
    suggest((1..=12).flat_map(|n| {
        let name = format!("worker-{n}");
        let own = |list: &str| list.replace('N', &n.to_string());
        let (stored, listed) = if n <= 2 {
            (wrong, wrong_listed)
        } else {
            (usual, listed)
        };
        [node(&name, &own(stored))]
            .into_iter()
            .chain((!listed.is_empty()).then(|| capi_machine(&name, &own(listed))))
    }))
}

#[test]
fn off_their_machines() {
    for wrong in ["172.16.0.N", "172.16.0.N 10.0.0.N", "10.0.0.N 172.16.0.N"] {
        let suggested = cluster(("10.0.0.N", "10.0.0.N"), (wrong, "10.0.0.N"));
        suggested.assert_refuses_only(&PAIR, []);
        assert_eq!(
            suggested.refused(PAIR.map(|name| node(name, &name.replace("worker-", "10.0.0.")))),
            [""; 0]
        );
    }
}

#[test]
fn with_a_nic_in_front_that_no_other_has() {
    let suggested = cluster(("10.0.0.N", ""), ("192.168.5.N 10.0.0.N", ""));
    suggested.assert_refuses_only(&PAIR, []);
    assert_eq!(
        suggested.config["networks"]["primary"],
        json!(["10.0.0.0/24"])
    );
}

#[test]
fn on_the_storage_network_alone() {
    cluster(("10.0.0.N 192.168.5.N", ""), ("192.168.5.N", "")).assert_refuses_only(&PAIR, []);
}

#[test]
fn in_a_subnet_of_their_own_or_with_no_machine_is_undecided() {
    for suggested in [
        cluster(("10.0.0.N", ""), ("10.7.0.N", "")),
        cluster(("10.0.0.N", "10.0.0.N"), ("10.0.0.N", "")),
    ] {
        suggested.assert_refuses_only(&PAIR, []);
        assert!(
            suggested
                .notes
                .contains("Undecided: worker-1, worker-2 differ"),
            "{}",
            suggested.notes
        );
    }
}

#[test]
fn a_host_that_reaches_into_another_pools_subnet_bars_neither() {
    let member = |n: u8| node(&format!("worker-{n}"), &format!("10.0.{}.{n}", n % 2));
    let suggested = suggest(
        (2..12)
            .map(member)
            .chain([node("worker-20", "10.0.0.20 10.0.1.20")]),
    );
    assert_eq!(
        suggested.config["networks"]["primary"],
        json!(["10.0.0.0/24", "10.0.1.0/24"])
    );
}
