//! The time from one write to the approval that it should cause, as a watch sees it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::{TryStreamExt, stream::LocalBoxStream};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};
use serde_json::json;

use crate::{
    backlog::approve_blindly,
    fleet::{Fleet, HOSTS},
    harness::{Actor, Csr, Nodevet, actor::path_of, csr::CSRS, node::addresses},
    host::Host,
    table::{Row, Samples, count, time},
};

const SAMPLES: usize = 100;
const TARGET: Duration = Duration::from_millis(100);
const PENDING: &str = "mapi_current_pending_csr";

pub async fn measure(fleet: &mut Fleet) -> Result<Vec<Row>> {
    fleet.grow_to(HOSTS).await?;
    let floor = machine_changes(fleet, 3, None).await?;
    let nodevet = Nodevet::builder(&fleet.cluster).start().await?;
    let first = row(
        "Machine changes, waiting CSR approved",
        machine_changes(fleet, 4, Some(&nodevet)).await?,
        floor,
    );
    drop(nodevet);

    fleet.submit_csrs(0..HOSTS, 9).await?;
    let floor = good_csrs(fleet, None).await?;
    let nodevet = Nodevet::builder(&fleet.cluster).start().await?;
    nodevet.metric_becomes(PENDING, &[], HOSTS as f64).await?;
    let second = row(
        &format!("Good CSR behind {} bad ones", count(HOSTS)),
        good_csrs(fleet, Some(&nodevet)).await?,
        floor,
    );
    drop(nodevet);
    fleet.delete_csrs().await?;
    Ok(vec![first, second])
}

fn row(work: &str, samples: Samples, floor: Samples) -> Row {
    let show = |samples: &Samples| {
        format!(
            "median {}, p99 {}",
            time(samples.median()),
            time(samples.percentile(99))
        )
    };
    Row {
        work: work.into(),
        nodevet: show(&samples),
        floor: show(&floor),
        target: format!("median under {}", time(TARGET)),
        met: samples.median() < TARGET,
    }
}

/// Each Machine gains the IP in `network`, for which a CSR waits. With no nodevet, the writer approves it itself.
async fn machine_changes(fleet: &Fleet, network: u8, nodevet: Option<&Nodevet>) -> Result<Samples> {
    let mut approvals = Approvals::watch(fleet.admin()).await?;
    let mut samples = Samples::default();
    for host in (0..SAMPLES).map(Host) {
        let csr = host.csr(network)?;
        let stored = fleet
            .cluster
            .kubelet(&host.name())?
            .post(CSRS, &csr.object()?)
            .await?
            .ok()?;
        if let Some(nodevet) = nodevet {
            nodevet.metric_becomes(PENDING, &[], 1.0).await?;
        }
        let path = format!("{}/status", path_of(&host.machine())?);
        let patch = json!({"status": {"addresses": addresses(&host.addresses(&[1, 2, network]))}});
        let began = Instant::now();
        fleet.admin().patch(&path, &patch).await?.ok()?;
        if nodevet.is_none() {
            approve_blindly(fleet.admin(), stored).await?;
        }
        approvals.of(&csr).await?;
        samples.0.push(began.elapsed());
        if let Some(nodevet) = nodevet {
            nodevet.metric_becomes(PENDING, &[], 0.0).await?;
        }
    }
    Ok(samples)
}

async fn good_csrs(fleet: &Fleet, nodevet: Option<&Nodevet>) -> Result<Samples> {
    let mut approvals = Approvals::watch(fleet.admin()).await?;
    let mut samples = Samples::default();
    for host in (0..SAMPLES).map(Host) {
        let csr = host.csr(1)?;
        let kubelet = fleet.cluster.kubelet(&host.name())?;
        let object = csr.object()?;
        kubelet
            .get("/healthz")
            .await
            .context("connecting before the clock starts")?;
        let began = Instant::now();
        let stored = kubelet.post(CSRS, &object).await?.ok()?;
        if nodevet.is_none() {
            approve_blindly(fleet.admin(), stored).await?;
        }
        approvals.of(&csr).await?;
        samples.0.push(began.elapsed());
    }
    Ok(samples)
}

pub struct Approvals(LocalBoxStream<'static, kube::Result<WatchEvent<CertificateSigningRequest>>>);

impl Approvals {
    pub async fn watch(admin: &Actor) -> Result<Self> {
        let csrs = Api::<CertificateSigningRequest>::all(admin.client());
        let now = csrs
            .list(&ListParams::default().limit(1))
            .await?
            .metadata
            .resource_version
            .context("no version")?;
        Ok(Self(Box::pin(
            csrs.watch(&WatchParams::default(), &now).await?,
        )))
    }

    /// Nothing but an approval modifies a CSR here.
    pub async fn of(&mut self, csr: &Csr) -> Result<()> {
        while let Some(event) = self.0.try_next().await? {
            if matches!(event, WatchEvent::Modified(stored) if stored.metadata.name.as_ref() == Some(&csr.name))
            {
                return Ok(());
            }
        }
        bail!("{} was never approved", csr.name)
    }
}
