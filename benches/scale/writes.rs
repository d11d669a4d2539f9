//! A Node's addresses are changed through the API server, one write at a time.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::{
    always_allow::AlwaysAllow,
    fleet::{Fleet, HOSTS},
    harness::{Nodevet, webhook::Webhook},
    host::Host,
    table::{Row, Samples, time},
};

const ROUNDS: usize = 40;
const WARM_UP: usize = 5;
const WRITES: usize = 25;

pub async fn measure(fleet: &mut Fleet) -> Result<Vec<Row>> {
    fleet.grow_to(HOSTS).await?;
    let cluster = &fleet.cluster;
    let always_allow = AlwaysAllow::start(&fleet.cluster).await?;
    let ([mut alone, mut floor, mut samples], mut hosts) =
        (<[Samples; 3]>::default(), (1..HOSTS).map(Host));
    let mut turn = async |webhook: Webhook, samples: &mut Samples| {
        webhook.register(cluster).await?;
        write(fleet, &mut hosts, samples).await
    };

    // Short turns, because the API server's own pace drifts by more than the difference.
    let nodevet = Nodevet::builder(cluster).start().await?;
    for _ in 0..ROUNDS {
        turn(always_allow.webhook(cluster), &mut floor).await?;
        turn(nodevet.webhook(), &mut samples).await?;
    }
    let allowed = nodevet
        .metric(
            "nodevet_decisions_total",
            &[("gate", "validate"), ("outcome", "allowed")],
        )
        .await?;
    ensure!(
        allowed == (ROUNDS * (WARM_UP + WRITES)) as f64,
        "nodevet allowed {allowed} writes"
    );
    // Those turns both paid for nodevet's watch on Nodes.
    drop(nodevet);
    for _ in 0..ROUNDS {
        turn(always_allow.webhook(cluster), &mut alone).await?;
    }
    Webhook::unregister(cluster).await?;

    let ratio = samples.median().div_duration_f64(floor.median());
    Ok(vec![Row {
        work: "Address write through the API server".into(),
        nodevet: format!("median {} ({ratio:.2} ×)", time(samples.median())),
        floor: format!(
            "median {}; {} with nodevet stopped",
            time(floor.median()),
            time(alone.median())
        ),
        target: "1.1 ×".into(),
        met: ratio <= 1.1,
    }])
}

/// Each write adds an IP to a Node that no write has touched before.
async fn write(
    fleet: &Fleet,
    hosts: &mut impl Iterator<Item = Host>,
    samples: &mut Samples,
) -> Result<()> {
    let cloud_controller = fleet.cluster.cloud_controller()?;
    for (index, host) in hosts.take(WARM_UP + WRITES).enumerate() {
        let began = Instant::now();
        let answer = cloud_controller
            .set_addresses(&host.name(), &host.addresses(&[1, 2]))
            .await?;
        samples
            .0
            .extend((index >= WARM_UP).then(|| began.elapsed()));
        ensure!(answer.is_success(), "{answer}");
    }
    Ok(())
}
