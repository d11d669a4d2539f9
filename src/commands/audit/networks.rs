//! How many nodes put each network first. With no primary network, only that shows the odd one.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, Write},
};

use ipnet::IpNet;
use itertools::Itertools;
use serde::Serialize;

use crate::{
    commands::{
        snapshot::Snapshot,
        terminal::{HEADING, paint},
    },
    policy::{Config, Entry, usual_subnet},
};

/// How many of a network's nodes are named.
const EXAMPLES: usize = 3;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkUse {
    network: String,
    /// Nodes whose first InternalIP is there.
    first_on: usize,
    /// Nodes with any InternalIP there.
    listed_on: usize,
    examples: Vec<String>,
}

/// The most common network comes first. Empty if there is nothing to choose between.
pub fn count(snapshot: &Snapshot, config: &Config) -> Vec<NetworkUse> {
    let nodes = || snapshot.cluster.nodes();
    if nodes().all(|node| !snapshot.view(config).primary_network(node).is_empty()) {
        return Vec::new();
    }
    let network_of = |ip| {
        let rules = &config.networks;
        let named = rules.allowed.find(ip).or(rules.excluded.find(ip));
        named.unwrap_or(usual_subnet(ip))
    };
    let mut uses: BTreeMap<IpNet, NetworkUse> = BTreeMap::new();
    for node in nodes() {
        let ips = node.addresses.iter().filter_map(Entry::internal_ip);
        for (position, network) in ips.map(network_of).unique().enumerate() {
            let usage = uses.entry(network).or_insert_with(|| NetworkUse {
                network: network.to_string(),
                ..NetworkUse::default()
            });
            usage.listed_on += 1;
            if position == 0 {
                usage.first_on += 1;
                if usage.first_on <= EXAMPLES {
                    usage.examples.push(node.name.to_string());
                }
            }
        }
    }
    // One network of each family is plain dual stack.
    let firsts = uses.values().filter(|usage| usage.first_on > 0).count();
    if firsts <= 1 && uses.keys().map(|it| it.addr().is_ipv4()).all_unique() {
        return Vec::new();
    }
    uses.into_values()
        .sorted_by_key(|it| Reverse(it.first_on))
        .collect()
}

pub fn write(out: &mut dyn Write, uses: &[NetworkUse]) -> io::Result<()> {
    if uses.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "{}",
        paint(HEADING, "NETWORK\tLISTED ON\tFIRST ON\tNODES")
    )?;
    for it in uses {
        let more = if it.first_on > EXAMPLES { ", ..." } else { "" };
        let nodes = it.examples.join(", ");
        let row = format!(
            "{}\t{}\t{}\t{nodes}{more}",
            it.network, it.listed_on, it.first_on
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    writeln!(
        out,
        "The API server connects to the first InternalIP. Set networks.primary to say where it \
         belongs.\n`nodevet check` shows whether the API server can reach each node.\n"
    )
}
