//! A node's Lease, which its kubelet renews every 10 seconds.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;

use super::client::{ApiError, Connection, get_named};
use crate::policy::NodeName;

pub const NAMESPACE: &str = "kube-node-lease";
/// The kubelet's default.
const DEFAULT_SECONDS: i32 = 40;

/// Whether a kubelet is running as this node.
pub async fn is_running(connection: &Connection, node: &NodeName) -> Result<bool, ApiError> {
    let api = Api::<Lease>::namespaced(connection.client(), NAMESPACE);
    let lease = get_named(&api, node).await?;
    Ok(lease.is_some_and(|lease| is_fresh(&lease, connection.now())))
}

/// Whether it has yet to run out.
pub fn is_fresh(lease: &Lease, now: Timestamp) -> bool {
    let seconds = lease
        .spec
        .as_ref()
        .and_then(|spec| spec.lease_duration_seconds)
        .unwrap_or(DEFAULT_SECONDS);
    renewed(lease)
        .is_some_and(|time| now.duration_since(time) < SignedDuration::from_secs(seconds.into()))
}

/// `renewTime` is by the node's clock, which may be ahead. So it counts as no later than the API server's own record.
pub fn renewed(lease: &Lease) -> Option<Timestamp> {
    let claimed = lease.spec.as_ref()?.renew_time.as_ref()?.0;
    let managers = lease.metadata.managed_fields.iter().flatten();
    let written = managers
        .filter_map(|manager| Some(manager.time.as_ref()?.0))
        .max();
    Some(written.map_or(claimed, |written| written.min(claimed)))
}
