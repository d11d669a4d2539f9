//! Nodes join, move, swap IPs, reboot, leave and lie while faults strike two replicas at random. `make soak` runs it.
//!
//! The seed fixes every choice, but not the timing, so a failure may take a few runs to show again.

mod faults;
mod hosts;
mod ledger;
mod lies;
mod outages;
mod replica;
mod world;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use tokio::sync::Mutex;

use self::{replica::Replica, world::World};
use crate::harness::{self, Cluster, Crd, usage};

/// What the allocator may keep beyond the early rounds' figure. One step of 10 MiB is usual, and then no more.
const SLACK_MIB: f64 = 20.0;
/// The chart's limit.
const LIMIT_MIB: f64 = 256.0;
/// Between two things that the nodes do.
const PACE: Duration = Duration::from_millis(100);

/// `$SEED` repeats a run's choices. In each of `$ROUNDS` rounds, every fault strikes once.
#[tokio::test]
#[ignore = "`make soak` runs it"]
async fn run() -> Result<()> {
    let seed = harness::setting("SEED")?.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let rounds = harness::setting("ROUNDS")?.unwrap_or(20);
    ensure!(rounds >= 2, "ROUNDS must be at least 2");
    harness::process::quiet();
    harness::stop::unless_stopped(soak(seed, rounds)).await
}

async fn soak(seed: u64, rounds: u32) -> Result<()> {
    println!("make soak SEED={seed} ROUNDS={rounds}");
    let mut random = Rng::with_seed(seed);
    let started = Instant::now();
    let mut cluster = Cluster::builder()
        .crds([Crd::MACHINE_API])
        .signing()
        .without_audit_log()
        .start()
        .await?;
    let mut replicas = Replica::start_both(&cluster).await?;
    let mut world = World::start(&cluster, random.fork()).await?;

    let mut resident = Vec::new();
    for round in 1..=rounds {
        let outcome = play_round(&mut cluster, &mut replicas, &mut world, &mut random).await;
        if outcome.is_err() {
            keep_logs(&replicas)?;
        }
        outcome?;
        let now = usage::resident_mib(replicas[0].nodevet.process.id())?;
        println!(
            "round {round}, {} s: {}; {now:.1} MiB",
            started.elapsed().as_secs(),
            world.ledger.tally
        );
        resident.push(now);
    }

    let peak = usage::peak_mib(replicas[0].nodevet.process.id())?;
    // A flood costs the leader most, and this replica may not have led in the first round.
    let (early, late) = resident.split_at(resident.len().div_ceil(4));
    let ceiling = early.iter().copied().fold(0.0, f64::max) + SLACK_MIB;
    ensure!(
        late.iter().all(|now| *now < ceiling),
        "memory grew: {resident:.1?} MiB"
    );
    ensure!(peak < LIMIT_MIB, "memory peaked at {peak:.0} MiB");
    // On a busy machine, few things happen in a round.
    for _ in 0..10_000 {
        if world.ledger.tally.ensure_it_was_a_test().is_err() {
            world.act().await?;
        }
    }
    world.settle().await?;
    world.ledger.tally.ensure_it_was_a_test()?;
    println!(
        "Every approval was true, every honest node has its certificate, and memory peaked at {peak:.0} MiB."
    );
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
