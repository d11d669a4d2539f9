//! Plays the case tables against the pure policy. `tests/cluster/cases` plays them on a real API server.

use std::{env, fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use nodevet::{
    config_file,
    k8s::inventory::{objects::FactSource, table::Row},
    policy::{
        DnsAnswers, Evidence, Fact, Gate, Machine, MachineApi, MachineId, Node, NodeName, Reread,
        Role, Route, Verdict,
    },
};
use serde_json::Value;

use crate::memory::{CLOUD_USER, MemoryCluster, Response, entries, sans, typed_values};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SECOND: SignedDuration = SignedDuration::from_secs(1);

#[test]
fn every_case_holds() -> Result<()> {
    let folder =
        env::var_os("NODEVET_CASES").map_or(format!("{ROOT}/tests/cases").into(), PathBuf::from);
    let mut failures = Vec::new();
    let mut count = 0;
    for file in glob::glob(&format!(
        "{}/*.yaml",
        glob::Pattern::escape(&folder.to_string_lossy())
    ))? {
        for case in serde_saphyr::from_str::<Vec<Value>>(&fs::read_to_string(file?)?)? {
            count += 1;
            if let Err(error) = play(&case) {
                failures.push(format!("{}: {error:#}", text(&case["name"])));
            }
        }
    }
    ensure!(count > 0, "no case in {}", folder.display());
    ensure!(
        failures.is_empty(),
        "{} of {count} cases failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn play(case: &Value) -> Result<()> {
    let mut memory = set_up(case)?;
    for (index, step) in [case].into_iter().chain(items(&case["then"])).enumerate() {
        memory.now += SECOND;
        let (outcome, message) = if step["write"].is_object() {
            write(&mut memory, step)?
        } else {
            request(&mut memory, case, step)?
        };
        let expected = text(&step["expect"]);
        // Other people's tables do not tell a warning from a plain admission, or an ignored CSR from a pending one.
        let is_as_good = env::var_os("NODEVET_CASES").is_some()
            && (expected, outcome) == ("allow", "warn")
            || (expected, outcome) == ("pending", "ignore");
        ensure!(
            outcome == expected || is_as_good,
            "request {}: expected {expected}, got {outcome} {message}",
            index + 1
        );
        for wanted in [&step["reason"]]
            .into_iter()
            .chain(items(&step["mentions"]))
        {
            ensure!(
                message.contains(text(wanted)),
                "request {}: no {wanted} in: {message}",
                index + 1
            );
        }
    }
    Ok(())
}

fn set_up(case: &Value) -> Result<MemoryCluster> {
    let yaml = match case["configFile"].as_str() {
        Some(file) => fs::read_to_string(format!("{ROOT}/{file}"))?,
        None => case["config"].to_string(),
    };
    let mut memory = MemoryCluster::new(config_file::parse(&yaml)?, START);
    if case["chart"] != true {
        memory.route = Route::Mutate;
    }

    let mut facts = vec![Fact::ServiceNetwork("10.96.0.0/24".parse()?)];
    facts.extend(
        case["apiEndpoint"]
            .as_str()
            .and_then(FactSource::api_endpoint),
    );
    memory.cluster.set_facts("case".into(), facts);
    for object in items(&case["objects"]) {
        let is_named = |row: &Row| {
            row.resource()
                .name
                .is_none_or(|name| object["metadata"]["name"] == name)
        };
        let row = Row::all()
            .find(|row| object["kind"] == row.resource().kind && is_named(row))
            .context("an object of no known kind")?;
        row.convert(object)?
            .context("an object with no record")?
            .store(&mut memory.cluster);
    }
    for machine in items(&case["machines"]) {
        let machine = Machine {
            uid: memory.next_uid(),
            ..read_machine(machine)
        };
        memory.store_machine(machine);
    }
    for node in items(&case["nodes"]) {
        let node = read_node(&mut memory, node);
        memory.store(node);
    }
    memory.now += SECOND;
    Ok(memory)
}

fn read_machine(machine: &Value) -> Machine {
    let (api, namespace, cluster) = match text(&machine["api"]) {
        "capi" => (MachineApi::ClusterApi, "openshift-cluster-api", "test"),
        _ => (MachineApi::OpenShift, "openshift-machine-api", ""),
    };
    let id = MachineId {
        name: text(&machine["name"]).into(),
        namespace: machine["namespace"].as_str().unwrap_or(namespace).into(),
        api,
    };
    let addresses = typed_values(text(&machine["addresses"]))
        .flat_map(|(kind, value)| Vec::from_iter(Machine::usable(kind, &value)));
    Machine {
        cluster: machine["cluster"].as_str().unwrap_or(cluster).into(),
        role: machine["role"].as_str().map(|role| {
            if role == "worker" {
                Role::Worker
            } else {
                Role::ControlPlane
            }
        }),
        provider_id: machine["providerID"].as_str().map(Box::from),
        node: text(&machine["node"]).parse().ok(),
        addresses: addresses.collect(),
        authority: machine["authoritative"].as_str().map(|api| {
            if api == "ClusterAPI" {
                MachineApi::ClusterApi
            } else {
                MachineApi::OpenShift
            }
        }),
        created: Some(START),
        is_deleting: machine["deleting"] == true,
        ..crate::blank_machine(id)
    }
}

fn read_node(memory: &mut MemoryCluster, node: &Value) -> Node {
    let not_ready_since = if node["rebooting"] == true {
        Some(START + SECOND)
    } else if node["ready"] == false {
        Some(START - SignedDuration::from_hours(24))
    } else {
        None
    };
    let node_ips = text(&node["annotations"]["alpha.kubernetes.io/provided-node-ip"]).split(',');
    Node {
        provider_id: node["providerID"].as_str().map(Box::from),
        provided_ips: node_ips.filter_map(|ip| ip.parse().ok()).collect(),
        is_control_plane: node["controlPlane"] == true,
        is_ready: not_ready_since.is_none(),
        is_starting: false,
        not_ready_since,
        ..memory.new_node(text(&node["name"]), entries(text(&node["addresses"])))
    }
}

/// Returns what happened, as `expect` spells it, and what the writer was told.
fn write(memory: &mut MemoryCluster, step: &Value) -> Result<(&'static str, String)> {
    let write = &step["write"];
    let name = text(&write["node"]);
    let addresses = entries(text(&write["addresses"]));
    let user = if write["by"] == "cloud" {
        CLOUD_USER.into()
    } else {
        format!("system:node:{name}")
    };
    memory.is_webhook_up = write["by"] != "unchecked";

    let response = if write["create"] == true {
        let node = Node {
            provider_id: write["providerID"].as_str().map(Box::from),
            ..memory.new_node(name, addresses)
        };
        memory.create(&user, node)
    } else {
        let node = Node {
            addresses: addresses.into(),
            ..memory.node(name).context("no such Node")?.clone()
        };
        memory.update(&user, node)
    };
    if let Some(expected) = step["stored"].as_str() {
        let stored = &memory.node(name).context("no Node is stored")?.addresses;
        ensure!(
            **stored == entries(expected),
            "expected {expected} to be stored, found {stored:?}"
        );
    }
    Ok(match response {
        Response::Stored(warnings) if warnings.is_empty() => ("allow", String::new()),
        Response::Stored(warnings) => ("warn", warnings.join("\n")),
        Response::Denied(message) => ("deny", message),
        Response::AlreadyExists => bail!("the Node exists"),
    })
}

fn request(
    memory: &mut MemoryCluster,
    case: &Value,
    step: &Value,
) -> Result<(&'static str, String)> {
    let (gate, csr) = if step["serving"].is_object() {
        (Gate::Serving, &step["serving"])
    } else {
        (Gate::Client, &step["client"])
    };
    let name: NodeName = text(&csr["node"]).parse()?;
    let (user, group) = match text(&csr["by"]) {
        "token" => (
            "system:bootstrap:abcdef",
            "system:bootstrappers:kubeadm:default-node-token",
        ),
        "kubelet" => ("system:node:any", "system:nodes"),
        _ => (
            "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
            "system:serviceaccounts",
        ),
    };
    if gate == Gate::Client && !memory.config.node_client_cert.covers(user, &[group.into()]) {
        return Ok(("ignore", String::new()));
    }

    let sans = sans(&Vec::from_iter(items(&csr["sans"]).iter().map(text)));
    let mut request = memory.csr(gate, &name, &sans);
    request.lifetime = csr["expirationSeconds"].as_u64().map(Duration::from_secs);
    let evidence = Evidence {
        reread: Some(Reread::Done),
        dns: Some(dns_answers(case, csr)),
        ..Evidence::default()
    };
    let (verdict, _) = memory.view().review_csr(request, &evidence);
    check_verdict(step, &verdict)?;
    if !verdict.is_clean() {
        return Ok(("pending", verdict.to_string()));
    }
    if gate == Gate::Client {
        memory.record_identity(&name, Some(&verdict));
    }
    Ok(("approve", String::new()))
}

/// What the resolver says about the CSR's names.
fn dns_answers(case: &Value, csr: &Value) -> DnsAnswers {
    let answer = |name: &str| {
        items(&case["dns"][name])
            .iter()
            .filter_map(|ip| text(ip).parse().ok())
            .collect()
    };
    items(&csr["sans"])
        .iter()
        .filter_map(|san| Some((text(san).parse().ok()?, answer(text(san)))))
        .collect()
}

fn check_verdict(step: &Value, verdict: &Verdict) -> Result<()> {
    if let Some(reason) = step["reason"].as_str() {
        ensure!(
            verdict
                .reason()
                .is_some_and(|first| first.to_string() == reason),
            "expected {reason} first: {verdict}"
        );
    }
    if let Some(machine) = step["matched"].as_str() {
        ensure!(
            verdict
                .matched
                .machine()
                .is_some_and(|id| &*id.name == machine),
            "expected Machine {machine}: {verdict}"
        );
    }
    Ok(())
}
