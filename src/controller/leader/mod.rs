//! Leader election with a Lease. A replica that loses it steps down and goes on serving the webhook.

mod lease;

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub use self::lease::ElectionOptions;
pub(super) use self::lease::host_name;
use self::lease::{LeaseCandidate, LeaseStatus};
use crate::{k8s::client::Connection, text::causes};

/// The longest time between two attempts while the Lease may be about to change hands.
const HANDOVER_PERIOD: Duration = Duration::from_secs(2);
/// A Lease that cannot be released in this time is left to run out, so that stopping is never held up.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// Competes for the Lease while `wanted` is true, and keeps `is_leader` up to date.
///
/// The Lease is released when `wanted` turns false or `stop` is cancelled. Only the latter makes this return.
pub async fn campaign(
    options: ElectionOptions,
    connection: Connection,
    mut wanted: watch::Receiver<bool>,
    is_leader: watch::Sender<bool>,
    is_healthy: impl Fn() -> bool,
    stop: CancellationToken,
) {
    let mut candidate = LeaseCandidate::new(options.clone(), connection);
    while stop
        .run_until_cancelled(becomes(&mut wanted, true))
        .await
        .is_some()
    {
        info!(
            "competing for the Lease {}/{} as {}",
            options.namespace, options.name, candidate.identity
        );
        tokio::select! {
            () = compete(&mut candidate, &is_leader, &is_healthy) => {}
            () = becomes(&mut wanted, false) => {}
            () = stop.cancelled() => {}
        }
        announce(&is_leader, false);
        release(&mut candidate).await;
    }
}

async fn release(candidate: &mut LeaseCandidate) {
    match timeout(RELEASE_TIMEOUT, candidate.release()).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => warn!("cannot release the Lease: {}", causes(&error)),
        Err(_) => warn!("cannot release the Lease in time"),
    }
}

async fn compete(
    candidate: &mut LeaseCandidate,
    is_leader: &watch::Sender<bool>,
    is_healthy: &impl Fn() -> bool,
) {
    let ElectionOptions {
        retry_period,
        renew_deadline,
        ..
    } = candidate.options;
    let mut renewed = Instant::now();
    let mut last_problem = None;
    loop {
        let asked = Instant::now();
        let is_healthy = is_healthy();
        let mut period = retry_period;
        match leading_until(
            renewed + renew_deadline,
            is_leader,
            candidate.claim(is_healthy),
        )
        .await
        {
            Ok(status) => {
                renewed = asked;
                last_problem = None;
                let holds = status == LeaseStatus::Ours;
                announce(is_leader, holds && asked.elapsed() < renew_deadline);
                if status == LeaseStatus::Wanted {
                    warn!(
                        "giving the Lease to a standby, because this replica cannot read all that it needs"
                    );
                    release(candidate).await;
                }
                if status == LeaseStatus::Promised || !is_healthy && status != LeaseStatus::Theirs {
                    period = period.min(HANDOVER_PERIOD);
                }
            }
            Err(error) => {
                let problem = causes(&error);
                if last_problem.as_ref() != Some(&problem) {
                    warn!("cannot take or renew the Lease: {problem}");
                }
                last_problem = Some(problem);
            }
        }
        leading_until(renewed + renew_deadline, is_leader, sleep(period)).await;
    }
}

/// Runs `work` to its end, and steps down on the way if `deadline` passes.
async fn leading_until<T>(
    deadline: Instant,
    is_leader: &watch::Sender<bool>,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        biased;
        () = sleep_until(deadline) => announce(is_leader, false),
        result = &mut work => return result,
    }
    work.await
}

fn announce(is_leader: &watch::Sender<bool>, leads: bool) {
    if is_leader.send_if_modified(|led| std::mem::replace(led, leads) != leads) {
        if leads {
            info!("became the leader");
        } else {
            info!("no longer the leader");
        }
    }
}

/// Waits until `flag` is `value`, which is for ever if it is not and its sender is gone.
pub(crate) async fn becomes(flag: &mut watch::Receiver<bool>, value: bool) {
    if flag.wait_for(|now| *now == value).await.is_err() {
        std::future::pending().await
    }
}
