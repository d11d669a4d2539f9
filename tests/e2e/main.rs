//! A real kubelet, in a QEMU guest, against nodevet and a real control plane. `make e2e` runs it.
//!
//! The steps share one guest, so each begins where the one before it ends.

#[path = "../harness/mod.rs"]
pub mod harness;

mod disruptions;
mod guest;
mod history;
mod join;
mod observe;
mod scene;
mod wrong_nic;

use std::time::Instant;

use anyhow::Result;

use scene::Scene;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    harness::process::quiet();
    let started = Instant::now();
    let mut scene = Scene::start().await?;
    if let Err(error) = play(&mut scene).await {
        eprintln!("{}\n{}", scene.guest.log_tail(), scene.nodevet.process.tail());
        return Err(error);
    }
    println!("\nEvery step passed, in {} s.", started.elapsed().as_secs());
    Ok(())
}

async fn play(scene: &mut Scene) -> Result<()> {
    join::joins_under_its_short_name(scene).await?;
    disruptions::kubelet_restarts(scene).await?;

    wrong_nic::breaks_the_node_without_nodevet(scene).await?;
    wrong_nic::is_denied_on_a_running_node(scene).await?;
    wrong_nic::holds_back_conditions(scene).await?;
    wrong_nic::keeps_conditions_when_asked_to(scene).await?;
    wrong_nic::is_repaired_on_a_running_node(scene).await?;
    wrong_nic::is_kept_off_a_new_node(scene).await?;

    disruptions::nodevet_is_down_and_fails_open(scene).await?;
    disruptions::nodevet_is_down_and_fails_closed(scene).await?;
    disruptions::host_moves_before_its_machine(scene).await?;
    disruptions::machine_moves_before_its_host(scene).await
}
