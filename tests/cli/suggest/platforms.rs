//! A cluster of each ready config's shape, with wrong nodes planted.

use serde_json::{Value, json};

use super::{control_plane, endpoint, services, suggest};
use crate::objects::{capi_machine, machine, node, serving_csr};

#[test]
fn openshift_on_bare_metal() {
    let host = |name: &str, n: u8, list: &str| {
        let listed = format!("172.22.0.{n} 192.168.111.{n} Hostname={name}");
        [
            machine(name, &listed),
            node(
                name,
                &format!("{list} Hostname={name} InternalDNS={name}.ostest.example.org"),
            ),
        ]
    };
    let healthy = |n: u8| host(&format!("worker-{n}"), n, &format!("192.168.111.{n}"));
    let platform = json!({"baremetal": {"apiServerInternalIPs": ["192.168.111.5"], "ingressIPs": ["192.168.111.4"]}});
    let infrastructure = json!({"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": {"name": "cluster"}, "status": {"platformStatus": platform}});
    let special = [
        host("master-0", 10, "192.168.111.10 192.168.111.5"),
        host("worker-40", 40, "172.22.0.40 192.168.111.40"),
        host("worker-41", 41, "192.168.111.41 10.96.0.10"),
        host("worker-42", 42, "192.168.111.4 192.168.111.42"),
    ];
    let suggested = suggest(
        (20..30)
            .map(healthy)
            .chain(special)
            .flatten()
            .chain([infrastructure, services()]),
    );
    suggested.assert_refuses_only(&["worker-40", "worker-41", "worker-42"], healthy(50));
    assert_eq!(
        suggested.config["networks"]["primary"],
        json!(["192.168.111.0/24"])
    );
    assert_eq!(suggested.config["domains"], json!(["ostest.example.org"]));
    assert!(
        suggested
            .text
            .contains("# 12 of 13 nodes have their primary IP here."),
        "{}",
        suggested.text
    );
}

/// Hosts and their pods' IPs are strewn over 10.0.0.0/19.
fn aws_host(n: usize) -> (String, String, String) {
    let ip = |salt: usize| format!("10.0.{}.{}", (n * 7 + salt * 11) % 32, 10 + n * 3 + salt);
    (
        format!("ip-{}.ec2.internal", ip(0).replace('.', "-")),
        ip(0),
        format!("{} {}", ip(1), ip(2)),
    )
}

#[test]
fn cluster_api_on_aws() {
    let host = |n: usize, arrange: fn(&str, &str) -> String| {
        let (name, own, pods) = aws_host(n);
        [
            capi_machine(&name, &format!("{own} InternalDNS={name}")),
            node(
                &name,
                &format!("{} InternalDNS={name}", arrange(&own, &pods)),
            ),
        ]
    };
    let healthy = |n: usize| host(n, |own, pods| format!("{own} {pods}"));
    let wrong = [
        host(20, |own, pods| format!("{pods} {own}")),
        host(21, |own, _| format!("{own} 192.168.9.9")),
    ];
    let claim = serving_csr("csr-claim", &aws_host(1).0, &[&aws_host(1).1, "10.0.3.250"]);
    let mut suggested = suggest((0..20).map(healthy).chain(wrong).flatten().chain([claim]));
    let refused = [&*aws_host(20).0, &aws_host(21).0, "csr-claim"];
    suggested.assert_refuses_only(&refused, []);
    // The next hosts are in other /24s, so they pass once a person confirms the wider subnet.
    assert!(suggested.notes.contains("such as 10.0.0.0/19"));
    let mut confirmed = suggested.config.clone();
    confirmed["networks"]["primary"] = json!(["10.0.0.0/19"]);
    confirmed["extraAddresses"][0]["networks"] = json!(["10.0.0.0/19"]);
    suggested.text = confirmed.to_string();
    assert_eq!(suggested.refused((30..60).flat_map(healthy)), refused[..2]);
    assert_eq!(suggested.config["extraAddresses"][0]["nodes"], "ip-*");
    assert_eq!(suggested.config["extraAddresses"][0]["secondary"], true);
}

#[test]
fn vsphere_with_a_vip_and_what_the_guest_reports() {
    let host = |name: &str, n: u8, list: &str| {
        let listed = format!("10.30.0.{n} 172.17.0.1 InternalDNS={name}");
        let list = format!("{list} Hostname={name}");
        [
            capi_machine(name, &listed),
            if name.contains("cp") {
                control_plane(name, &list)
            } else {
                node(name, &list)
            },
        ]
    };
    let healthy = |n: u8| {
        host(
            &format!("prod-md-0-x{n}"),
            n,
            &format!("10.30.0.{n} ExternalIP=10.30.0.{n}"),
        )
    };
    let special = [
        host("prod-cp-a", 11, "10.30.0.11 10.30.0.5"),
        host("prod-cp-b", 12, "10.30.0.12"),
        host("prod-md-0-y", 40, "172.17.0.1 10.30.0.40"),
    ];
    let suggested = suggest(
        (20..28)
            .map(healthy)
            .chain(special)
            .flatten()
            .chain([endpoint("10.30.0.5")]),
    );
    suggested.assert_refuses_only(
        &["prod-md-0-y"],
        healthy(50)
            .into_iter()
            .chain(host("prod-cp-c", 13, "10.30.0.13 10.30.0.5")),
    );
    let grant = json!([{"nodes": "prod-cp-*", "networks": ["10.30.0.5"], "secondary": true, "shared": true}]);
    assert_eq!(suggested.config["extraAddresses"], grant);
    let thieves = [
        host("prod-cp-d", 14, "10.30.0.5 10.30.0.14"),
        host("prod-md-0-z", 41, "10.30.0.41 10.30.0.5"),
    ];
    assert_eq!(
        suggested.refused(thieves.into_iter().flatten()),
        ["prod-cp-d", "prod-md-0-y", "prod-md-0-z"]
    );
}

#[test]
fn metal3_whose_machines_have_the_ips_seen_at_inspection() {
    let host = |n: u8, ip: &str| {
        [
            capi_machine(&format!("node-{n}"), &format!("172.22.0.{n}")),
            node(&format!("node-{n}"), ip),
        ]
    };
    let healthy = |n: u8| host(n, &format!("192.168.111.{n}"));
    let suggested = suggest((1..9).map(healthy).chain([host(9, "100.96.0.9")]).flatten());
    suggested.assert_refuses_only(&["node-9"], healthy(20));
}

#[test]
fn kubeadm_with_no_machines() {
    let worker = |n: u8, list: &str| {
        node(
            &format!("worker-{n}.example.org"),
            &format!("{list} Hostname=worker-{n}.example.org"),
        )
    };
    let healthy = |n: u8| worker(n, &format!("10.20.0.{n}"));
    let special = [
        control_plane("cp-1.example.org", "10.19.0.1 Hostname=cp-1.example.org"),
        node(
            "vault.corp.example",
            "10.20.0.99 Hostname=vault.corp.example",
        ),
        worker(90, "100.96.4.1"),
        worker(91, "100.96.4.2 10.20.0.91"),
        worker(92, "10.96.0.1"),
    ];
    let suggested = suggest((10..58).map(healthy).chain(special).chain([services()]));
    let wrong = [
        "vault.corp.example",
        "worker-90.example.org",
        "worker-91.example.org",
        "worker-92.example.org",
    ];
    suggested.assert_refuses_only(&wrong, [healthy(70)]);
    assert_eq!(
        suggested.config["nodesWithoutMachine"],
        json!({"approveIn": ["10.19.0.0/24", "10.20.0.0/24"]})
    );
    assert!(
        !suggested.text.contains("trustedWriters"),
        "{}",
        suggested.text
    );
}

#[test]
fn a_cloud_with_no_machines() {
    let host = |n: u8, more: &str| -> Value {
        let name = format!("i-0f{n}");
        let mut node = node(
            &name,
            &format!(
                "10.40.1.{n} ExternalIP=203.0.113.{n} ExternalDNS=host-{n}.cloud.example Hostname={name} {more}"
            ),
        );
        node["spec"] = json!({"providerID": format!("hcloud://{n}")});
        node
    };
    let suggested = suggest((10..20).map(|n| host(n, "")).chain([
        host(30, "InternalDNS=vault.corp.example"),
        host(31, "ExternalIP=198.51.100.7"),
    ]));
    suggested.assert_refuses_only(&["i-0f30", "i-0f31"], [host(40, "")]);
    assert!(
        suggested.text.contains("\n# trustedWriters: [")
            && suggested.config["trustedWriters"].is_null(),
        "{}",
        suggested.text
    );
}

#[test]
fn a_vip_that_the_machine_lists_never_comes_first() {
    let host = |n: u8, list: &str| {
        [
            capi_machine(&format!("cp-{n}"), list),
            control_plane(&format!("cp-{n}"), list),
        ]
    };
    let others = || {
        [host(2, "10.30.0.2"), host(3, "10.30.0.3")]
            .into_iter()
            .flatten()
            .chain([endpoint("10.30.0.200")])
    };
    suggest(others().chain(host(1, "10.30.0.200 10.30.0.1")))
        .assert_refuses_only(&["cp-1"], host(4, "10.30.0.201"));
    let suggested = suggest(others().chain(host(1, "10.30.0.1 10.30.0.200")));
    suggested.assert_refuses_only(&[], []);
    assert_eq!(
        suggested.refused(host(1, "10.30.0.200 10.30.0.1")),
        ["cp-1"]
    );
}

#[test]
fn openstack_whose_cloud_controller_lists_every_port() {
    let host = |n: u8, first: &str, second: &str| {
        let name = format!("worker-{n}");
        let ports = format!("{first}.{n} {second}.{n}");
        [
            machine(&name, &format!("{ports} Hostname={name}")),
            node(&name, &format!("{ports} Hostname={name}.novalocal")),
        ]
    };
    let healthy = |n: u8| host(n, "172.16.0", "172.17.5");
    let suggested = suggest(
        (1..7)
            .map(healthy)
            .chain([host(7, "172.17.5", "172.16.0")])
            .flatten(),
    );
    suggested.assert_refuses_only(&["worker-7"], healthy(8));
    assert_eq!(
        suggested.config,
        json!({"networks": {"primary": ["172.16.0.0/24"]}, "domains": ["novalocal"]})
    );
}
