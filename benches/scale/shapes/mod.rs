//! What hosts share must not make an address cost more: in `audit`, in the server, or in a review.

mod server;
mod shape;

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use shape::Shape;
use strum::VariantArray;

use crate::{
    audit,
    host::FLEET_SIZES,
    table::{Row, count, time},
};

const SIZES: [usize; 2] = [FLEET_SIZES[1], FLEET_SIZES[2]];
const TARGET: f64 = 2.0;
/// 50,000 hosts of 256 addresses are more than etcd's quota.
const SERVER_SHARE_OF_LARGE_HOSTS: usize = 10;

/// The time and memory of `audit`, the server's processor time and memory, and a review's time.
struct Costs {
    shown: [String; 5],
    for_an_address: [f64; 5],
}

pub async fn measure() -> Result<Vec<Row>> {
    let (mut rows, mut plain) = (Vec::new(), Vec::new());
    for shape in Shape::VARIANTS.iter().copied() {
        for (index, costs) in costs_of(shape).await?.into_iter().enumerate() {
            plain.extend((shape == Shape::Plain).then_some(costs.for_an_address));
            let ratios: [f64; 5] = std::array::from_fn(|it| costs.for_an_address[it] / plain[index][it]);
            let show = |[audit, audit_peak, cpu, peak, review]: [String; 5]| {
                format!("audit {audit}, {audit_peak}; server {cpu}, {peak}; review {review}")
            };
            rows.push(Row {
                work: format!("{} hosts: {shape}", count(SIZES[index])),
                nodevet: show(costs.shown),
                floor: show(ratios.map(|ratio| format!("{ratio:.2} ×"))),
                target: format!("{TARGET} × plain, for each address"),
                met: ratios.iter().all(|ratio| *ratio <= TARGET),
            });
        }
    }
    Ok(rows)
}

async fn costs_of(shape: Shape) -> Result<Vec<Costs>> {
    let (cluster, mut stored, mut costs) = (server::start().await?, 0, Vec::new());
    let share = if shape == Shape::ManyAddresses { SERVER_SHARE_OF_LARGE_HOSTS } else { 1 };
    for size in SIZES {
        let (audit_peak, audit) = audit_of(shape, size)?;
        server::add(&cluster, shape, std::mem::replace(&mut stored, size / share)..size / share).await?;
        let server::Figures { cpu, peak, review } = server::measure(&cluster, shape, stored).await?;
        let [audited, served] = [size, stored].map(|hosts| (hosts * shape.addresses()) as f64);
        let reviewed = shape.node(crate::host::Host(0), "")["status"]["addresses"].as_array().context("no list")?.len();
        costs.push(Costs {
            shown: [time(audit), format!("{audit_peak:.0} MiB"), time(cpu), format!("{peak:.0} MiB"), time(review)],
            for_an_address: [
                audit.as_secs_f64() / audited,
                audit_peak / audited,
                cpu.as_secs_f64() / served,
                peak / served,
                review.as_secs_f64() / reviewed as f64,
            ],
        });
    }
    Ok(costs)
}

/// The best of three runs, or one run if it is long.
fn audit_of(shape: Shape, size: usize) -> Result<(f64, Duration)> {
    let (folder, config) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
    fs::write(&config, shape.config())?;
    audit::write_list(&folder.path().join("nodes.json"), size, |host| vec![shape.node(host, "")])?;
    audit::write_list(&folder.path().join("machines.json"), size, |host| shape.machines(host))?;
    let runs = if shape == Shape::ManyAddresses { 1 } else { 3 };
    let runs = (0..runs).map(|_| audit::run(folder.path(), Some(config.path()), size, shape.is_wrong()));
    runs.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|run| run.1).context("no run")
}
