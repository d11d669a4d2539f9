//! nodevet at 5,000 nodes on a real API server, each figure beside its floor. docs/performance.md has the method.
//!
//! `cargo bench --bench scale -- backlog memory` runs only those sections. It reads `/proc`, so it needs Linux.

#[path = "../../tests/cluster/harness/mod.rs"]
pub mod harness;

mod always_allow;
mod audit;
mod backlog;
mod check;
mod direct;
mod fleet;
mod flood;
mod heartbeats;
mod host;
mod joins;
mod memory;
mod reaction;
mod shapes;
mod silence;
mod suggest;
mod table;
mod tenants;
mod writes;

use std::{env, time::Instant};

use anyhow::{Result, ensure};
use fleet::Fleet;
use table::Row;

/// In the order in which they run. Those from `fleet` to `flood` start their own clusters; the rest share a growing one.
const SECTIONS: [&str; 18] = [
    "idle",
    "silence",
    "fleet",
    "fleet1000",
    "publishing",
    "heavy",
    "shapes",
    "flood",
    "backlog",
    "reaction",
    "writes",
    "joins",
    "memory",
    "heartbeats",
    "check",
    "audit",
    "suggest",
    "direct",
];

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [mode, address] = args.as_slice()
        && mode == always_allow::MODE
    {
        return always_allow::serve(address);
    }
    for arg in &args {
        ensure!(
            SECTIONS.contains(&arg.as_str()),
            "no section is called {arg}; there are {}",
            SECTIONS.join(", ")
        );
    }
    ensure!(
        !cfg!(debug_assertions),
        "the figures of a debug build mean nothing: run `cargo bench`"
    );
    run(&args)
}

/// One thread, so that the client's own scheduling adds little to a latency.
#[tokio::main(flavor = "current_thread")]
async fn run(args: &[String]) -> Result<()> {
    harness::process::quiet();
    let began = Instant::now();
    let mut fleet = Fleet::start().await?;
    let mut rows = Vec::new();
    for section in SECTIONS
        .into_iter()
        .filter(|section| args.is_empty() || args.iter().any(|arg| arg == section))
    {
        eprintln!("[{:3} s] {section}", began.elapsed().as_secs());
        for row in measure(section, &mut fleet).await? {
            eprintln!("{row}");
            rows.push(row);
        }
    }
    println!(
        "\n{}, {} s in all\n",
        fleet.describe().await?,
        began.elapsed().as_secs()
    );
    table::print(&rows);
    Ok(())
}

async fn measure(section: &str, fleet: &mut Fleet) -> Result<Vec<Row>> {
    match section {
        "idle" => memory::idle(fleet).await,
        "silence" => silence::measure(fleet).await,
        "fleet" => tenants::of_a_hundred().await,
        "fleet1000" => tenants::of_a_thousand().await,
        "publishing" => tenants::of_publishing().await,
        "heavy" => tenants::of_heavy_clusters().await,
        "shapes" => shapes::measure().await,
        "flood" => flood::measure().await,
        "backlog" => backlog::measure(fleet).await,
        "reaction" => reaction::measure(fleet).await,
        "writes" => writes::measure(fleet).await,
        "joins" => joins::measure(fleet).await,
        "memory" => memory::through_a_relist(fleet).await,
        "heartbeats" => heartbeats::measure(fleet).await,
        "check" => check::measure(fleet).await,
        "suggest" => suggest::measure(),
        "audit" => audit::measure(fleet).await,
        _ => direct::measure(fleet).await,
    }
}
