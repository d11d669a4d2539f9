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

const ROUNDS: usize = 6;
const WARM_UP: usize = 20;
const WRITES: usize = 200;

pub async fn measure(fleet: &mut Fleet) -> Result<Vec<Row>> {
    fleet.grow_to(HOSTS).await?;
    let always_allow = AlwaysAllow::start(&fleet.cluster).await?;
    let (mut floor, mut samples, mut hosts) = (Samples::default(), Samples::default(), (1..HOSTS).map(Host));
    for _ in 0..ROUNDS {
        always_allow.webhook(&fleet.cluster).register(&fleet.cluster).await?;
        write(fleet, &mut hosts, &mut floor).await?;

        // It runs only in its own turns, so that the floor does not pay for its watch.
        let nodevet = Nodevet::builder(&fleet.cluster).start().await?;
        nodevet.webhook().register(&fleet.cluster).await?;
        write(fleet, &mut hosts, &mut samples).await?;
        let allowed =
            nodevet.metric("nodevet_decisions_total", &[("gate", "validate"), ("outcome", "allowed")]).await?;
        ensure!(allowed >= (WARM_UP + WRITES) as f64, "nodevet allowed only {allowed} writes");
    }
    Webhook::unregister(&fleet.cluster).await?;
    let ratio = samples.median().div_duration_f64(floor.median());
    Ok(vec![Row {
        work: "Address write through the API server".into(),
        nodevet: format!("median {} ({ratio:.2} ×)", time(samples.median())),
        floor: format!("median {}", time(floor.median())),
        target: "1.1 ×".into(),
        met: ratio <= 1.1,
    }])
}

/// Each write adds an IP to a Node that no write has touched before.
async fn write(fleet: &Fleet, hosts: &mut impl Iterator<Item = Host>, samples: &mut Samples) -> Result<()> {
    let cloud_controller = fleet.cluster.cloud_controller()?;
    for (index, host) in hosts.take(WARM_UP + WRITES).enumerate() {
        let began = Instant::now();
        let answer = cloud_controller.set_addresses(&host.name(), &host.addresses(&[1, 2])).await?;
        samples.0.extend((index >= WARM_UP).then(|| began.elapsed()));
        ensure!(answer.is_success(), "{answer}");
    }
    Ok(())
}
