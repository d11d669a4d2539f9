//! What counts as evidence, and what does not.

use serde_json::{Value, json};

use super::suggest;
use crate::{
    objects::{capi_machine, client_csr, machine, node, serving_csr},
    run::Folder,
};

fn host(name: &str, listed: &str, stored: &str) -> [Value; 2] {
    [
        capi_machine(name, &format!("{listed} Hostname={name}")),
        node(name, &format!("{stored} Hostname={name}")),
    ]
}

fn plain(name: &str, ip: &str) -> [Value; 2] {
    host(name, ip, ip)
}

#[test]
fn a_cluster_that_needs_nothing_gets_an_empty_config() {
    let pools = (1..9).flat_map(|n| plain(&format!("worker-{n}"), &format!("10.{}.0.{n}", n % 3)));
    let suggested = suggest(pools.chain(plain("gpu", "192.168.0.1")));
    assert_eq!(suggested.config, json!({}));
    suggested.assert_refuses_only(&[], []);
}

#[test]
fn pools_on_separate_subnets_are_no_outliers() {
    let member = |pool: u8, n: u8| {
        node(
            &format!("worker-{pool}-{n}"),
            &format!("10.0.{pool}.{n} 10.9.0.{pool}{n}"),
        )
    };
    let suggested = suggest(
        (1..30)
            .map(|n| member(1, n))
            .chain((1..4).map(|n| member(7, n))),
    );
    suggested.assert_refuses_only(&[], [member(1, 40), member(7, 9)]);
    assert_eq!(
        suggested.config["networks"]["primary"],
        json!(["10.0.1.0/24", "10.0.7.0/24"])
    );
    assert_eq!(suggested.refused([member(4, 1)]), ["worker-4-1"]);
}

#[test]
fn a_wrong_node_does_not_widen_a_subnet_over_the_storage_network() {
    let member = |n: u8, is_wrong: bool| {
        let own = format!("10.0.{}.{n}", n * 7 % 48);
        let storage = format!("10.0.200.{n}");
        host(
            &format!("w-{n}"),
            &format!("{own} {storage}"),
            &if is_wrong {
                format!("{storage} {own}")
            } else {
                format!("{own} {storage}")
            },
        )
    };
    let suggested = suggest((1..=13).flat_map(|n| member(n, n == 13)));
    suggested.assert_refuses_only(&["w-13"], member(20, false));
    let primary = suggested.config["networks"]["primary"].to_string();
    assert!(
        primary.contains("10.0.43.0/24") && !primary.contains("10.0.200."),
        "{primary}"
    );
    assert!(
        suggested.notes.contains("such as 10.0.0.0/18"),
        "{}",
        suggested.notes
    );
}

#[test]
fn split_evidence_is_said_and_not_guessed() {
    let member = |n: u8| {
        let a = format!("10.0.0.{n}");
        let b = format!("10.9.0.{n}");
        host(
            &format!("worker-{n}"),
            &format!("{a} {b}"),
            &if n <= 6 {
                format!("{a} {b}")
            } else {
                format!("{b} {a}")
            },
        )
    };
    let suggested = suggest((1..=10).flat_map(member));
    assert_eq!(suggested.config, json!({}));
    assert!(
        suggested
            .notes
            .contains("split: 6 nodes put 10.0.0.0/24 first"),
        "{}",
        suggested.notes
    );
}

#[test]
fn a_wrong_majority_is_not_blessed_where_the_kubelets_say_better() {
    let member = |n: u8| {
        let [machine, mut node] = plain(&format!("worker-{n}"), &format!("10.9.0.{n} 10.0.0.{n}"));
        node["metadata"]["annotations"] =
            json!({"alpha.kubernetes.io/provided-node-ip": format!("10.0.0.{n}")});
        [machine, node]
    };
    suggest((1..=3).flat_map(member))
        .assert_refuses_only(&["worker-1", "worker-2", "worker-3"], []);
}

#[test]
fn what_only_pending_csrs_claim_is_no_evidence() {
    let hosts = (1..5).flat_map(|n| plain(&format!("w-{n}"), &format!("10.0.0.{n}")));
    let claims = (1..5).map(|n| {
        serving_csr(
            &format!("csr-{n}"),
            &format!("w-{n}"),
            &[&format!("w-{n}.evil.example"), &format!("10.5.0.{n}")],
        )
    });
    let stranger = client_csr(
        "csr-join",
        "w-9",
        "system:bootstrap:abcdef",
        &["system:bootstrappers"],
    );
    let suggested = suggest(hosts.chain(claims).chain([stranger]));
    assert_eq!(suggested.config, json!({}));
    suggested.assert_refuses_only(&["csr-1", "csr-2", "csr-3", "csr-4"], []);
}

#[test]
fn requesters_come_from_approved_csrs_that_needed_an_approver() {
    let joined = |reason: &'static str| {
        (1..4).flat_map(move |n| {
            let name = format!("w-{n}");
            let groups = [
                "system:bootstrappers",
                "system:bootstrappers:workers",
                "system:authenticated",
            ];
            let mut csr = client_csr(
                &format!("csr-{n}"),
                &name,
                &format!("system:bootstrap:token{n}"),
                &groups,
            );
            csr["status"] =
                json!({"conditions": [{"type": "Approved", "status": "True", "reason": reason}]});
            plain(&name, &format!("10.0.0.{n}"))
                .into_iter()
                .chain([csr])
        })
    };
    assert_eq!(
        suggest(joined("KubectlApprove")).config,
        json!({"nodeClientCert": {"requesters": ["system:bootstrappers:workers"]}})
    );
    assert_eq!(suggest(joined("AutoApproved")).config, json!({}));
}

#[test]
fn the_next_host_can_get_its_client_certificate() {
    let member = |n: u8| {
        let name = format!("w-{n}.example.org");
        let ip = format!("10.0.0.{n}");
        [
            machine(&name, &format!("{ip} InternalDNS=w-{n}.novalocal")),
            node(&name, &ip),
        ]
    };
    assert_eq!(
        suggest((1..4).flat_map(member)).config,
        json!({"domains": ["example.org"]})
    );
}

#[test]
fn dual_stack_nodes_get_their_second_family() {
    let member = |n: u8| {
        host(
            &format!("w-{n}"),
            &format!("10.0.0.{n}"),
            &format!("10.0.0.{n} fd00:1::{n}"),
        )
    };
    suggest((1..5).flat_map(member)).assert_refuses_only(&[], member(9));
}

#[test]
fn public_ips_that_share_no_subnet_are_granted_one_by_one() {
    let member = |n: u8| {
        node(
            &format!("w-{n}"),
            &format!("10.0.0.{n} ExternalIP={}.1.2.3", 30 + n),
        )
    };
    let suggested = suggest((1..5).map(member));
    suggested.assert_refuses_only(&[], []);
    assert_eq!(
        suggested.config["extraAddresses"][0],
        json!({"nodes": "w-1", "networks": ["31.1.2.3"]})
    );
    assert!(
        suggested.notes.contains("cannot be foreseen"),
        "{}",
        suggested.notes
    );
}

#[test]
fn keeps_what_a_given_config_says_and_no_cluster_could() {
    let dump = json!(
        (1..4)
            .map(|n| node(&format!("w-{n}"), &format!("10.0.0.{n}")))
            .collect::<Vec<_>>()
    );
    let given = "mode: repair\napprover: active\nnetworks: {service: [10.96.0.0/12]}\nnodesWithoutMachine: {approveIn: [0.0.0.0/0]}";
    let output = Folder::new()
        .with("dump", dump.to_string())
        .with("old", given)
        .run("suggest -f dump --config old -o json");
    assert!(
        output
            .stderr
            .contains(r#"needs it: nodesWithoutMachine.approveIn: ["0.0.0.0/0"]"#),
        "{output:?}"
    );
    let networks = json!({"service": ["10.96.0.0/12"], "primary": ["10.0.0.0/24"]});
    assert_eq!(
        output.json()["config"],
        json!({"mode": "repair", "networks": networks, "nodesWithoutMachine": {"approveIn": ["10.0.0.0/24"]}})
    );
}

#[test]
fn adds_to_node_client_cert_however_it_was_spelled() {
    let member = |n: u8| {
        let name = format!("w-{n}");
        let ip = format!("10.0.0.{n}");
        [
            machine(&name, &format!("{ip} ExternalDNS={name}")),
            node(&name, &ip),
        ]
    };
    let dump = json!(Vec::from_iter((1..4).flat_map(member)));
    for spelling in ["nodeClientCert", "nodeclientcert", "NodeClientCert"] {
        let output = Folder::new()
            .with("dump", dump.to_string())
            .with("old", format!("{spelling}: {{window: 1h}}"))
            .run("suggest -f dump --config old -o json");
        let kept = &output.json()["config"]["nodeClientCert"];
        assert_eq!(kept["window"], "1h", "{output:?}");
        assert!(
            kept["nameSources"].to_string().contains("ExternalDNS"),
            "{output:?}"
        );
    }
}

#[test]
fn a_kept_name_that_reads_as_a_boolean_must_be_quoted() {
    let with = |config| {
        Folder::new()
            .with("old", config)
            .run("suggest -f incidents.yaml --config old -o json")
    };
    with("exemptNodes: [no]").assert_refused(&["boolean", "in quotes"]);
    assert_eq!(
        with("exemptNodes: ['no']").json()["config"]["exemptNodes"],
        json!(["no"])
    );
}
