//! Whether a node's kubelet is alive, by its Lease.

use std::collections::HashMap;

use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, api::ListParams};

use crate::{
    commands::error::CommandError,
    k8s::{
        client::{Connection, get_named, within},
        node_lease::NAMESPACE,
    },
    policy::NodeName,
};

/// The kubelet's default, and the least that counts, because it writes the duration itself.
const SHORTEST_SECONDS: i32 = 40;

pub struct NodeLease {
    /// Since the last renewal. Negative if the node's clock is ahead.
    pub age_seconds: i64,
    pub is_fresh: bool,
}

/// By the node's name.
pub type NodeLeases = HashMap<String, NodeLease>;

/// Those of the named nodes, or else all.
pub async fn read(
    connection: &Connection,
    names: Option<&[NodeName]>,
) -> Result<NodeLeases, CommandError> {
    let api = Api::<Lease>::namespaced(connection.client(), NAMESPACE);
    let leases = match names {
        Some(names) => {
            let gets = names.iter().map(|name| get_named(&api, name));
            try_join_all(gets)
                .await
                .map(|found| found.into_iter().flatten().collect())
        }
        None => within(api.list(&ListParams::default()))
            .await
            .map(|list| list.items),
    };
    // A Lease that cannot be read may be fresh, so that is an error.
    let leases = leases.map_err(CommandError::call("read the nodes' Leases"))?;
    let judge = |lease: Lease| {
        let spec = lease.spec?;
        let age_seconds = connection
            .earliest_now()
            .duration_since(spec.renew_time?.0)
            .as_secs();
        let duration = spec.lease_duration_seconds.unwrap_or(0);
        let is_fresh = age_seconds < duration.max(SHORTEST_SECONDS).into();
        Some((
            lease.metadata.name?,
            NodeLease {
                age_seconds,
                is_fresh,
            },
        ))
    };
    Ok(leases.into_iter().filter_map(judge).collect())
}
