//! One node's credential files CSRs that are as large as etcd allows.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{
    harness::{Cluster, Crd, Csr, Nodevet, scene::add_host, usage},
    table::{Row, Samples, count, time},
};

const CSRS: usize = 800;
const SANS: usize = 4096;
const LIMIT: f64 = 64.0;
const TARGET: Duration = Duration::from_secs(1);

pub async fn measure() -> Result<Vec<Row>> {
    let cluster = Cluster::builder()
        .crds([Crd::MACHINE_API])
        .without_audit_log()
        .start()
        .await?;
    let noisy = add_host(&cluster, "noisy", "10.0.0.1").await?;
    let quiet = add_host(&cluster, "quiet", "10.0.0.2").await?;
    let mut nodevet = Nodevet::builder(&cluster).start().await?;
    let label = "a".repeat(55);
    let sans = Vec::from_iter(
        (0..SANS).map(|index| format!("host-{index}.{label}.{label}.{label}.{label}.example")),
    );
    let request = Some(Csr::serving("noisy", &sans)?.pem()?);
    let is_done = Cell::new(false);

    let flood = async {
        for _ in 0..CSRS {
            noisy
                .submit(&Csr {
                    request: request.clone(),
                    ..Csr::serving("noisy", &["noisy"])?
                })
                .await?;
        }
        is_done.set(true);
        anyhow::Ok(())
    };
    let good = async {
        let mut samples = Samples::default();
        while !is_done.get() {
            let csr = Csr::serving("quiet", &["10.0.0.2"])?;
            let began = Instant::now();
            quiet.submit(&csr).await?;
            cluster.admin().approved(&csr).await?;
            samples.0.push(began.elapsed());
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(samples)
    };
    let ((), samples) = tokio::try_join!(flood, good)?;
    nodevet
        .metric_becomes("mapi_current_pending_csr", &[], CSRS as f64)
        .await?;
    let during = usage::peak_mib(nodevet.process.id())?;

    let began = Instant::now();
    nodevet.restart().await?;
    nodevet
        .metric_becomes("mapi_current_pending_csr", &[], CSRS as f64)
        .await?;
    let listed = began.elapsed();
    let after = usage::peak_mib(nodevet.process.id())?;
    Ok(vec![Row {
        work: format!(
            "A good CSR, while one node files {CSRS} of {} long names",
            count(SANS)
        ),
        nodevet: format!(
            "median {}, longest {}; {during:.0} MiB",
            time(samples.median()),
            time(samples.percentile(100))
        ),
        floor: format!("a restart lists them in {}; {after:.0} MiB", time(listed)),
        target: format!("under {}, and {LIMIT} MiB", time(TARGET)),
        met: samples.percentile(100) < TARGET && during.max(after) < LIMIT,
    }])
}
