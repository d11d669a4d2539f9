//! What hosts share must not make an address cost more: in `audit`, in the server, or in a review.

mod server;
mod shape;
mod stage;

use std::{array, time::Duration};

use anyhow::Result;
use shape::Shape;
use stage::{Costs, Stage};
use strum::VariantArray;

use crate::{
    host::FLEET_SIZES,
    table::{Row, count, time},
};

const SIZES: [usize; 2] = [FLEET_SIZES[1], FLEET_SIZES[2]];
const TARGET: f64 = 2.0;

pub async fn measure() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for size in SIZES {
        let plain = Stage::set(Shape::Plain, size).await?;
        let [costs] = lowest_costs([&plain]).await?;
        rows.push(row(&plain, costs, [1.0; 5]));
        for shape in Shape::VARIANTS
            .iter()
            .copied()
            .filter(|shape| *shape != Shape::Plain)
        {
            rows.push(compare(&Stage::set(shape, size).await?, &plain).await?);
        }
    }
    Ok(rows)
}

async fn compare(stage: &Stage, plain: &Stage) -> Result<Row> {
    let [costs, plain_costs] = lowest_costs([stage, plain]).await?;
    let own = stage.for_an_address(costs);
    let floor = plain.for_an_address(plain_costs);
    Ok(row(stage, costs, array::from_fn(|it| own[it] / floor[it])))
}

/// The stages take turns, because shared cores change their pace from one minute to the next.
async fn lowest_costs<const N: usize>(stages: [&Stage; N]) -> Result<[Costs; N]> {
    let mut lowest = [[f64::MAX; 5]; N];
    for _ in 0..turns(stages[0]) {
        for (lowest, stage) in lowest.iter_mut().zip(stages) {
            let costs = stage.play().await?;
            *lowest = array::from_fn(|it| lowest[it].min(costs[it]));
        }
    }
    Ok(lowest)
}

/// A run of under a second is more often slowed down as a whole, so it needs more turns.
fn turns(stage: &Stage) -> usize {
    match stage.shape {
        // Its audit takes minutes.
        Shape::ManyAddresses => 1,
        _ if stage.size == SIZES[0] => 9,
        _ => 3,
    }
}

fn row(stage: &Stage, [audit, audit_peak, cpu, peak, review]: Costs, ratios: [f64; 5]) -> Row {
    let show = |[audit, audit_peak, cpu, peak, review]: [String; 5]| {
        format!("audit {audit}, {audit_peak}; server {cpu}, {peak}; review {review}")
    };
    let seconds = |seconds| time(Duration::from_secs_f64(seconds));
    let mib = |mib| format!("{mib:.0} MiB");
    Row {
        work: format!("{} hosts: {}", count(stage.size), stage.shape),
        nodevet: show([
            seconds(audit),
            mib(audit_peak),
            seconds(cpu),
            mib(peak),
            seconds(review),
        ]),
        floor: show(ratios.map(|ratio| format!("{ratio:.2} ×"))),
        target: format!("{TARGET} × plain, for each address"),
        met: ratios.iter().all(|ratio| *ratio <= TARGET),
    }
}
