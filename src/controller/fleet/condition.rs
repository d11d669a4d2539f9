//! A cluster's condition. An error that lasts goes into the log, and into an Event on its Cluster.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tracing::{info, warn};

use super::{context::FleetContext, publisher::PublishStatus};
use crate::{controller::server::Controllers, k8s::fleet::ClusterError};

/// A new list, or a Secret that comes a moment after its Cluster, is nobody's concern.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(30);

/// How a cluster that is not paused is doing.
#[derive(Clone)]
pub struct ClusterCondition {
    /// Why it is not served.
    pub outage: Option<ClusterError>,
    pub config_error: Option<ClusterError>,
    pub publishing: PublishStatus,
    pub controllers: Option<Controllers>,
}

impl ClusterCondition {
    pub fn without_session(error: ClusterError) -> Self {
        let config_error = matches!(error, ClusterError::InvalidConfig(_)).then(|| error.clone());
        Self {
            outage: Some(error),
            config_error,
            controllers: None,
            publishing: None,
        }
    }

    pub fn worst(&self) -> Option<&ClusterError> {
        let unpublished = self
            .publishing
            .as_ref()
            .and_then(|status| status.as_ref().err());
        self.outage
            .as_ref()
            .or(unpublished)
            .or(self.config_error.as_ref())
    }
}

pub struct ConditionReporter<'a> {
    cluster: &'a ObjectReference,
    context: &'a FleetContext,
    is_leader: watch::Receiver<bool>,
    /// The error, and when it is next to be reported.
    pending: Option<(ClusterError, Instant)>,
    has_reported: bool,
}

impl<'a> ConditionReporter<'a> {
    pub fn new(cluster: &'a ObjectReference, context: &'a FleetContext) -> Self {
        Self {
            cluster,
            context,
            is_leader: context.controllers.is_leader.clone(),
            pending: None,
            has_reported: false,
        }
    }

    pub fn set(&mut self, error: Option<ClusterError>) {
        let Some(error) = error else {
            self.pending = None;
            if std::mem::take(&mut self.has_reported) {
                info!("the cluster works again");
            }
            return;
        };
        let due = match &self.pending {
            Some((before, due)) if is_same(before, &error) => *due,
            _ => Instant::now() + grace_period(&error),
        };
        self.pending = Some((error, due));
    }

    /// Reports the error whenever that is due. It never returns, and nothing is lost if it is cancelled.
    pub async fn run(&mut self) {
        while let Some((error, due)) = &mut self.pending {
            tokio::select! {
                // A new leader cannot know what the last one wrote.
                Ok(()) = self.is_leader.changed() => *due = (Instant::now() + grace_period(error)).min(*due),
                () = sleep_until(*due) => {
                    warn!(reason = error.reason(), "{error}");
                    self.has_reported = true;
                    let events = &self.context.events;
                    let is_done = !*self.is_leader.borrow()
                        || events.post(self.cluster, &*error, error.reason(), &error.to_string());
                    *due = Instant::now() + if is_done { events.period } else { RETRY };
                }
            }
        }
        std::future::pending().await
    }
}

fn is_same(before: &ClusterError, now: &ClusterError) -> bool {
    // The cause of an outage changes from one attempt to the next.
    before == now
        || matches!(
            (before, now),
            (ClusterError::Unreachable(_), ClusterError::Unreachable(_))
                | (ClusterError::NotPublished(_), ClusterError::NotPublished(_))
        )
}

fn grace_period(error: &ClusterError) -> Duration {
    match error {
        // A connection that hangs gives a cause by then.
        ClusterError::Connecting => Duration::from_secs(20),
        // It strikes every cluster at once, and a new list of all Machines takes a while.
        ClusterError::MachinesUnreadable => Duration::from_secs(120),
        _ => GRACE_PERIOD,
    }
}
