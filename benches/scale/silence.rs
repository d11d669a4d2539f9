//! How long a connection that has gone silent stays unnoticed.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    fleet::Fleet,
    harness::{Nodevet, Relay},
    table::{Row, time},
};

const TARGET: Duration = Duration::from_secs(15);

/// The silence begins just after the last byte, which is the worst moment.
pub async fn measure(fleet: &Fleet) -> Result<Vec<Row>> {
    let relay = Relay::start(fleet.cluster.address()).await?;
    let nodevet = Nodevet::builder(&fleet.cluster)
        .kubeconfig(relay.kubeconfig(&fleet.cluster)?)
        .start()
        .await?;
    fleet.caught_up(&nodevet).await?;
    relay.silence();
    let began = Instant::now();
    nodevet
        .metric_becomes("nodevet_inventory_synced", &[("source", "nodes")], 0.0)
        .await?;
    let took = began.elapsed();
    let work = "A connection goes silent, until that is noticed".into();
    Ok(vec![Row {
        work,
        nodevet: time(took),
        floor: String::new(),
        target: "under 15 s".into(),
        met: took < TARGET,
    }])
}
