//! The drift audit: what got past the webhook, or went wrong later.

use anyhow::Result;

use crate::{
    checks::checks,
    harness::{Machine, Node, cluster::NODEVET, node::NODES, until},
    scene::{Scene, approver_caught_up, machine_of},
};

const VIOLATIONS: &str = "nodevet_node_violations";

#[tokio::test]
async fn a_stored_node_that_breaks_the_policy_is_reported() -> Result<()> {
    let mut scene = Scene::start("").await?;
    checks!(&mut scene;
        it_gets_one_event_and_a_series_until_it_is_fixed,
        the_series_goes_with_the_node,
        its_machine_changes_under_it,
        another_machine_takes_its_address,
        it_was_wrong_before_nodevet_started,
        heartbeats_cause_no_work,
        time_alone_ends_a_violation,
    )
}

async fn reported(scene: &Scene, node: &str, reason: &str) -> Result<()> {
    scene
        .nodevet
        .metric_becomes(VIOLATIONS, &[("node", node), ("reason", reason)], 1.0)
        .await?;
    let event = scene.admin().event(node, reason).await?;
    assert!(
        event.r#type == "Warning" && event.message.starts_with("stored:"),
        "{event:?}"
    );
    Ok(())
}

async fn cleared(scene: &Scene, node: &str) -> Result<()> {
    until("the series to go", async || {
        Ok(scene
            .nodevet
            .metrics()
            .await?
            .values(VIOLATIONS, &[("node", node)])
            .is_empty())
    })
    .await
}

async fn it_gets_one_event_and_a_series_until_it_is_fixed(scene: &mut Scene) -> Result<()> {
    let kubelet = scene.host("drifted", "10.0.0.1").await?;
    scene
        .admin()
        .set_addresses("drifted", "InternalIP=10.0.0.9")
        .await?
        .ok()?;
    reported(scene, "drifted", "NotOnMachine").await?;

    kubelet
        .set_addresses("drifted", "InternalIP=10.0.0.9 Hostname=drifted")
        .await?
        .ok()?;
    kubelet.heartbeat("drifted").await?.ok()?;
    kubelet
        .set_addresses("drifted", "InternalIP=10.0.0.1")
        .await?
        .ok()?;
    cleared(scene, "drifted").await?;
    assert_eq!(scene.admin().events_on("drifted").await?.len(), 1);
    Ok(())
}

async fn the_series_goes_with_the_node(scene: &mut Scene) -> Result<()> {
    scene
        .admin()
        .put(&Node::new("deleted", "Hostname=None"))
        .await?;
    reported(scene, "deleted", "Malformed").await?;
    scene.admin().delete(&format!("{NODES}/deleted")).await?;
    cleared(scene, "deleted").await
}

async fn its_machine_changes_under_it(scene: &mut Scene) -> Result<()> {
    scene.host("renumbered", "10.0.1.1").await?;
    scene
        .admin()
        .put(&machine_of("renumbered", "InternalIP=10.0.1.2"))
        .await?;
    reported(scene, "renumbered", "NotOnMachine").await?;
    scene
        .admin()
        .put(&machine_of("renumbered", "InternalIP=10.0.1.1"))
        .await?;
    cleared(scene, "renumbered").await
}

async fn another_machine_takes_its_address(scene: &mut Scene) -> Result<()> {
    scene
        .admin()
        .put(&Node::new("unmanaged", "InternalIP=10.0.2.1"))
        .await?;
    scene.host("newcomer", "10.0.2.1").await?;
    reported(scene, "unmanaged", "Taken").await
}

async fn it_was_wrong_before_nodevet_started(scene: &mut Scene) -> Result<()> {
    scene.nodevet.process.kill();
    scene
        .admin()
        .put(&Node::new("older", "InternalIP=127.0.0.1"))
        .await?;
    scene.nodevet.restart().await?;
    reported(scene, "older", "Reserved").await
}

/// A Machine whose host never joins keeps its IP only for the window.
async fn time_alone_ends_a_violation(scene: &mut Scene) -> Result<()> {
    let node = Node::new("heir", "InternalIP=10.0.4.1 ExternalIP=10.0.4.2");
    let machine = Machine::new("absent", "InternalIP=10.0.4.1");
    scene.admin().put(&node).await?;
    scene.admin().put(&machine).await?;
    reported(scene, "heir", "Taken").await?;
    scene.nodevet.set_config("nodeClientCert: {window: 20s}")?;
    cleared(scene, "heir").await
}

async fn heartbeats_cause_no_work(scene: &mut Scene) -> Result<()> {
    let kubelet = scene.host("steady", "10.0.3.1").await?;
    approver_caught_up(&scene.cluster).await?;
    let updates = async || {
        scene
            .nodevet
            .metric("nodevet_inventory_updates_total", &[])
            .await
    };
    // Catching up changes records itself, so first learn by how many.
    scene.caught_up().await?;
    let start = updates().await?;
    scene.caught_up().await?;
    let middle = updates().await?;
    let calls = scene.cluster.calls_by(NODEVET).await?.len();

    for _ in 0..20 {
        kubelet.heartbeat("steady").await?.ok()?;
    }
    scene.caught_up().await?;
    assert_eq!(updates().await? - middle, middle - start);
    let mut calls = scene.cluster.calls_by(NODEVET).await?.split_off(calls);
    calls.retain(|call| {
        call.verb != "watch" && ["nodes", "machines"].contains(&call.resource.as_str())
    });
    assert!(calls.is_empty(), "{calls:?}");
    Ok(())
}
