//! Nodes join, move, leave and lie while faults strike two replicas at random. `make soak` runs it.
//!
//! The seed fixes every choice, but not the timing, so a failure may take a few runs to show again.

#[path = "../harness/mod.rs"]
pub mod harness;

mod faults;
mod hosts;
mod ledger;
mod lies;
mod outages;
mod replica;
mod world;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use tokio::sync::Mutex;

use self::{
    harness::{Cluster, Crd, usage},
    replica::Replica,
    world::World,
};

/// What the allocator may keep beyond the early rounds' figure. One step of 10 MiB is usual, and then no more.
const SLACK_MIB: f64 = 20.0;
/// The chart's limit.
const LIMIT_MIB: f64 = 256.0;
/// Between two things that the nodes do.
const PACE: Duration = Duration::from_millis(100);

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = fastrand::u64(..1_000_000))]
    seed: u64,
    /// In a round, every fault strikes once
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(2..))]
    rounds: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    harness::process::quiet();
    harness::stop::unless_stopped(run(Options::parse())).await
}

async fn run(Options { seed, rounds }: Options) -> Result<()> {
    println!("make soak SEED={seed} ROUNDS={rounds}");
    let (mut random, started) = (Rng::with_seed(seed), Instant::now());
    let mut cluster = Cluster::builder().crds([Crd::MACHINE_API]).signing().without_audit_log().start().await?;
    let mut replicas = Replica::start_both(&cluster).await?;
    let mut world = World::new(&cluster, random.fork())?;

    let mut resident = Vec::new();
    for round in 1..=rounds {
        let outcome = play_round(&mut cluster, &mut replicas, &mut world, &mut random).await;
        if outcome.is_err() {
            keep_logs(&replicas)?;
        }
        outcome?;
        let now = usage::resident_mib(replicas[0].nodevet.process.id())?;
        println!("round {round}, {} s: {}; {now:.1} MiB", started.elapsed().as_secs(), world.ledger.tally);
        resident.push(now);
    }

    let peak = usage::peak_mib(replicas[0].nodevet.process.id())?;
    // A flood costs the leader most, and this replica may not have led in the first round.
    let (early, late) = resident.split_at(resident.len().div_ceil(4));
    let ceiling = early.iter().copied().fold(0.0, f64::max) + SLACK_MIB;
    ensure!(late.iter().all(|now| *now < ceiling), "memory grew: {resident:.1?} MiB");
    ensure!(peak < LIMIT_MIB, "memory peaked at {peak:.0} MiB");
    world.ledger.tally.ensure_it_was_a_test()?;
    println!("Every approval was true, every honest node has its certificate, and memory peaked at {peak:.0} MiB.");
    Ok(())
}

/// A wrong approval is found long after its lines have left the end of the log.
fn keep_logs(replicas: &[Replica]) -> Result<()> {
    for (index, replica) in replicas.iter().enumerate() {
        let path = format!("{}/soak-{index}.log", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, replica.nodevet.log())?;
        eprintln!("The log of replica {index} is in {path}");
    }
    Ok(())
}

async fn play_round(
    cluster: &mut Cluster,
    replicas: &mut [Replica; 2],
    world: &mut World,
    random: &mut Rng,
) -> Result<()> {
    let ([survivor, mortal], shared) = (&mut *replicas, Mutex::new(&mut *world));
    let strike = async {
        tokio::try_join!(
            faults::strike(survivor, false, random.fork()),
            faults::strike(mortal, true, random.fork()),
            outages::strike(cluster, &shared, random.fork()),
        )
    };
    let live = async {
        loop {
            shared.lock().await.act().await?;
            tokio::time::sleep(PACE).await;
        }
    };
    // Never in the middle of an act, which the ledger might then miss.
    let strike = async { anyhow::Ok((strike.await?, shared.lock().await)) };
    tokio::select! {
        struck = strike => drop(struck?),
        failure = live => return failure,
    }
    for replica in replicas {
        replica.recovers().await?;
    }
    world.settle().await
}
