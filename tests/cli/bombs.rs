//! Hostile files, under a cap on memory.

use crate::run::{Folder, Output};

/// With 1 GiB of address space. An abort has no exit code, which fails the test.
fn audit(content: String) -> Output {
    Folder::new()
        .with("dump", content)
        .run_capped("audit -o json -f dump", 1 << 20)
}

#[test]
fn refuses_a_long_string_that_aliases_repeat() {
    let long = "x".repeat(600_000);
    let aliases = "*a, ".repeat(49_000);
    audit(format!("kind: Node\na: &a {long}\nb: [{aliases}]\n"))
        .assert_refused(&["dump: ", "limit of 16 MiB"]);
    audit(format!(
        "kind: List\na: &a {{k: {long}}}\nitems: [{aliases}]\n"
    ))
    .assert_refused(&["limit of 16 MiB"]);
    let document = format!(
        "---\nkind: Pod\na: &a {}\nb: [{}]\n",
        "x".repeat(10_000),
        "*a, ".repeat(1000)
    );
    audit(document.repeat(50)).assert_refused(&["limit of 16 MiB"]);
}

/// The parser gathers these before it hands over any value.
#[test]
fn refuses_aliases_in_a_key_or_a_merge() {
    let long = "x".repeat(600_000);
    let aliases = "*a, ".repeat(49_000);
    for bomb in [
        format!("a: &a {long}\n? [{aliases}]\n: 1\n"),
        format!("a: &a {{k: {long}}}\nb: {{<<: [{aliases}]}}\n"),
    ] {
        audit(bomb.clone()).assert_refused(&["dump: ", "limit of 16 MiB"]);
        audit(format!("{bomb}#{}", " ".repeat(4 << 20))).assert_refused(&["dump: ", "128 KiB"]);
    }
}

#[test]
fn refuses_json_that_is_far_larger_in_memory() {
    for item in ["{\"\":0},", "0,", "[],"] {
        let text = format!(
            "{{\"kind\": \"Node\", \"status\": [{}0]}}",
            item.repeat(20_000_000 / item.len())
        );
        audit(text).assert_refused(&["dump: ", "limit of 96 MiB"]);
    }
    let keys: String = (0..1_500_000).map(|key| format!("\"{key}\":0,")).collect();
    audit(format!("{{{keys}\"kind\": \"Node\"}}")).assert_refused(&["limit of 96 MiB"]);
}

#[test]
fn refuses_one_endless_value() {
    let long = "x".repeat(5 << 20);
    audit(format!("{{\"kind\": \"{long}\"}}")).assert_refused(&["limit of 4 MiB"]);
    audit(format!("kind: {long}")).assert_refused(&["limit of 4 MiB"]);
}

#[test]
fn refuses_endless_malformed_addresses() {
    let node = |n: usize| {
        format!(
            r#"{{"kind":"Node","metadata":{{"name":"n{n}"}},"status":{{"addresses":[{}{{}}]}}}}"#,
            "{},".repeat(4000)
        )
    };
    audit((0..1600).map(node).collect())
        .assert_refused(&["malformed addresses than the limit of 500000"]);
}

#[test]
fn refuses_endless_nodes() {
    let nodes: String = (0..200_001)
        .map(|n| format!(r#"{{"kind":"Node","metadata":{{"name":"n{n}"}}}}"#))
        .collect();
    audit(nodes).assert_refused(&["Nodes and CSRs than the limit of 200000"]);
}
