//! A backlog of serving CSRs, from the start of the process.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, HOSTS, lists},
    harness::{Actor, Crd, Nodevet, bulk::in_parallel, csr::CSRS, node::NODES, usage},
    table::{Row, Samples, count, time},
};

const ROUNDS: usize = 5;

pub async fn measure(fleet: &mut Fleet) -> Result<Vec<Row>> {
    Ok(vec![
        of_size(fleet, 1_000).await?,
        of_size(fleet, HOSTS).await?,
    ])
}

async fn of_size(fleet: &mut Fleet, size: usize) -> Result<Row> {
    fleet.grow_to(size).await?;
    let [mut listing, mut blind, mut elapsed, mut cpu] = <[Samples; 4]>::default();
    let mut peak = 0.0;
    let mut repeated_lists = 0;
    for _ in 0..ROUNDS {
        fleet.submit_csrs(0..size, 1).await?;
        listing.0.push(list_everything(fleet).await?);
        let csrs = fleet.admin().list(CSRS).await?;
        let began = Instant::now();
        in_parallel(csrs, async |csr| approve_blindly(fleet.admin(), csr).await).await?;
        blind.0.push(began.elapsed());
        fleet.delete_csrs().await?;

        fleet.submit_csrs(0..size, 1).await?;
        let calls_before = fleet.calls().await?.len();
        let builder = Nodevet::builder(&fleet.cluster);
        let began = Instant::now();
        let nodevet = builder.spawn()?;
        all_approved(&nodevet, size).await?;
        elapsed.0.push(began.elapsed());
        cpu.0.push(usage::cpu_time(nodevet.process.id())?);
        peak = usage::peak_mib(nodevet.process.id())?.max(peak);

        let calls = fleet.calls().await?;
        let mut listed = HashSet::new();
        repeated_lists += lists(&calls[calls_before..])
            .filter(|call| !listed.insert((call.uri.split('?').next(), &call.name)))
            .count();
        ensure!(listed.len() >= 3, "the audit log lacks the first lists");
        ensure!(
            fleet.cluster.approved_csrs().await?.len() == size,
            "the API server has other approvals"
        );
        drop(nodevet);
        fleet.delete_csrs().await?;
    }
    let limit = blind.median().mul_f64(1.5) + listing.median();
    let elapsed = elapsed.median();
    let cpu = time(cpu.median());
    Ok(Row {
        work: format!("Backlog of {} CSRs", count(size)),
        nodevet: format!(
            "{}, {repeated_lists} repeated LISTs ({cpu} of CPU, {peak:.0} MiB)",
            time(elapsed)
        ),
        floor: format!(
            "{} to approve, {} to list",
            time(blind.median()),
            time(listing.median())
        ),
        target: format!("{}, no repeated LIST", time(limit)),
        met: elapsed <= limit && repeated_lists == 0,
    })
}

/// One unpaged request for each kind, all at once, with nothing parsed.
async fn list_everything(fleet: &Fleet) -> Result<Duration> {
    let began = Instant::now();
    in_parallel(
        [NODES, CSRS, &Crd::MACHINE_API.collection()],
        async |path| {
            let answer = fleet.admin().fetch(path).await?;
            ensure!(answer.is_success(), "{answer}");
            Ok(())
        },
    )
    .await?;
    Ok(began.elapsed())
}

/// Approves a stored CSR with one PUT.
pub async fn approve_blindly(admin: &Actor, mut csr: Value) -> Result<()> {
    csr["status"] =
        json!({"conditions": [{"type": "Approved", "status": "True", "reason": "Blind"}]});
    let path = format!(
        "{CSRS}/{}/approval",
        csr["metadata"]["name"].as_str().unwrap_or_default()
    );
    let answer = admin.replace(&path, &csr).await?;
    ensure!(answer.is_success(), "{answer}");
    Ok(())
}

/// Polls seldom while much is left, since a scrape takes CPU from the work, and often near the end.
async fn all_approved(nodevet: &Nodevet, size: usize) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(240);
    let approved = async || {
        nodevet
            .metric("nodevet_decisions_total", &[("outcome", "approved")])
            .await
    };
    loop {
        let left = size as f64 - approved().await.unwrap_or_default();
        if left <= 0.0 {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "the backlog is not done\n{}",
            nodevet.process.tail()
        );
        tokio::time::sleep(Duration::from_millis(10) + Duration::from_micros(200).mul_f64(left))
            .await;
    }
}
