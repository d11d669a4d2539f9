//! What 1,000 small clusters cost: memory, processor time at rest, and connections.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Testbed;
use crate::{
    harness::{Relay, tenant::kubeconfig_at, usage},
    table::{Row, count},
};

const SIZES: [usize; 3] = [100, 400, 1000];
/// A whole round of the API server's bookmarks.
const REST: Duration = Duration::from_secs(60);
/// The relay sees connections later than they are opened, and in bursts.
const WINDOW: Duration = Duration::from_secs(5);

pub async fn of_a_thousand() -> Result<Vec<Row>> {
    usage::raise_open_file_limit()?;
    let testbed = Testbed::start(5).await?;
    let relay = Relay::start(testbed.workload.address()).await?;
    let mut peaks = Vec::new();
    let mut rows = Vec::new();
    let mut added = 0;
    for size in SIZES {
        testbed
            .add(
                std::mem::replace(&mut added, size)..size,
                &kubeconfig_at(&relay.url(), &testbed.workload),
            )
            .await?;
        let before = relay.accepted().len();
        let began = Instant::now();
        let nodevet = testbed.serve(size).await?;
        if size == SIZES[2] {
            rows.push(connections(&relay.accepted()[before..], began.elapsed()));
            rows.push(at_rest(nodevet.process.id()).await?);
        }
        peaks.push(usage::peak_mib(nodevet.process.id())?);
    }
    let each = |step: usize| {
        (peaks[step + 1] - peaks[step]) * 1024.0 / (SIZES[step + 1] - SIZES[step]) as f64
    };
    rows.push(Row {
        work: format!(
            "Fleet: peak memory, 100, 400 and 1,000 clusters of {} nodes",
            testbed.hosts
        ),
        nodevet: format!("{:.0}, {:.0} and {:.0} MiB", peaks[0], peaks[1], peaks[2]),
        floor: format!(
            "{:.0} KiB for each further cluster, then {:.0} KiB",
            each(0),
            each(1)
        ),
        target: "linear: the second at most 1.25 × the first".into(),
        met: each(1) <= 1.25 * each(0),
    });
    Ok(rows)
}

fn connections(accepted: &[Instant], took: Duration) -> Row {
    let within =
        |first: usize| accepted[first..].partition_point(|at| *at < accepted[first] + WINDOW);
    let rate =
        (0..accepted.len()).map(within).max().unwrap_or_default() as f64 / WINDOW.as_secs_f64();
    Row {
        work: "Fleet: connections opened for 1,000 clusters".into(),
        nodevet: format!(
            "{}, at most {rate:.0} a second; all served after {} s",
            count(accepted.len()),
            took.as_secs()
        ),
        floor: String::new(),
        target: "at most 120 a second".into(),
        met: rate <= 120.0,
    }
}

async fn at_rest(process: u32) -> Result<Row> {
    let before = usage::cpu_time(process)?;
    tokio::time::sleep(REST).await;
    let percent = 100.0 * (usage::cpu_time(process)? - before).as_secs_f64() / REST.as_secs_f64();
    Ok(Row {
        work: "Fleet: CPU at rest, 1,000 clusters".into(),
        nodevet: format!("{percent:.1} % of a core"),
        floor: String::new(),
        target: "under 5 %".into(),
        met: percent < 5.0,
    })
}
