//! One process for 100 clusters, against one for each.

use anyhow::Result;

use super::{Testbed, tenant};
use crate::{
    harness::{Nodevet, tenant::kubeconfig_of, usage},
    table::Row,
};

pub const CLUSTERS: usize = 100;
const LIMIT: f64 = 64.0;

pub async fn against_single_processes(testbed: &Testbed) -> Result<Row> {
    testbed
        .add(0..CLUSTERS, &kubeconfig_of(&testbed.workload))
        .await?;
    let peak = usage::peak_mib(testbed.serve(CLUSTERS).await?.process.id())?;

    let mut singles = Vec::new();
    for tenant in (0..CLUSTERS).map(tenant) {
        let args = [
            format!(
                "--management-cluster-kubeconfig={}",
                testbed.management.kubeconfig().display()
            ),
            format!("--machine-namespace={}", tenant.namespace),
        ];
        singles.push(
            Nodevet::builder(&testbed.workload)
                .without_certificate()
                .args(args)
                .start()
                .await?,
        );
    }
    let sum = |of: fn(u32) -> Result<f64>| {
        singles
            .iter()
            .map(|single| of(single.process.id()))
            .sum::<Result<f64>>()
    };
    let resident = sum(usage::resident_mib)?;
    let proportional = sum(usage::proportional_mib)?;
    Ok(Row {
        work: format!(
            "Fleet: peak memory, {CLUSTERS} clusters of {} nodes",
            testbed.hosts
        ),
        nodevet: format!("{peak:.1} MiB"),
        floor: format!(
            "{CLUSTERS} processes: {resident:.0} MiB; {proportional:.0} MiB with the binary counted once"
        ),
        target: format!("under {LIMIT} MiB, and a tenth of the first"),
        met: peak < LIMIT && peak < resident / 10.0,
    })
}
