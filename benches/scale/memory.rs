//! The server's resident memory.

use anyhow::{Result, ensure};

use crate::{
    always_allow::AlwaysAllow,
    fleet::{Fleet, HOSTS, lists},
    harness::{FaultProxy, Nodevet, usage},
    table::{Row, count},
};

const RELISTS: usize = 3;

pub async fn idle(fleet: &Fleet) -> Result<Vec<Row>> {
    let nodevet = Nodevet::builder(&fleet.cluster).start().await?;
    fleet.caught_up(&nodevet).await?;
    let peak = usage::peak_mib(nodevet.process.id())?;
    Ok(vec![
        row(
            fleet,
            "Peak memory, idle on an empty cluster".into(),
            format!("{peak:.1} MiB"),
            peak,
            15.0,
        )
        .await?,
    ])
}

pub async fn through_a_relist(fleet: &mut Fleet) -> Result<Vec<Row>> {
    fleet.grow_to(HOSTS).await?;
    let proxy = FaultProxy::start(&fleet.cluster).await?;
    let calls_before = fleet.calls().await?.len();
    let nodevet = Nodevet::builder(&fleet.cluster)
        .kubeconfig(proxy.kubeconfig(&fleet.cluster)?)
        .start()
        .await?;
    fleet.caught_up(&nodevet).await?;
    let synced = usage::resident_mib(nodevet.process.id())?;
    for _ in 0..RELISTS {
        proxy.expire_watches();
        fleet.caught_up(&nodevet).await?;
    }
    let peak = usage::peak_mib(nodevet.process.id())?;
    let calls = fleet.calls().await?;
    let node_lists = lists(&calls[calls_before..])
        .filter(|call| call.resource == "nodes")
        .count();
    ensure!(
        node_lists > RELISTS,
        "Nodes were listed only {node_lists} times"
    );
    let work = format!(
        "Peak memory, {} hosts, through {RELISTS} re-lists",
        count(HOSTS)
    );
    Ok(vec![
        row(
            fleet,
            work,
            format!("{peak:.1} MiB ({synced:.1} MiB before them)"),
            peak,
            40.0,
        )
        .await?,
    ])
}

async fn row(fleet: &Fleet, work: String, nodevet: String, peak: f64, limit: f64) -> Result<Row> {
    let always_allow = AlwaysAllow::start(&fleet.cluster).await?;
    let floor = format!("{:.1} MiB", usage::peak_mib(always_allow.process.id())?);
    Ok(Row {
        work,
        nodevet,
        floor,
        target: format!("under {limit} MiB"),
        met: peak < limit,
    })
}
