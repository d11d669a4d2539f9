//! Reaches a cluster as its nodevet does, with the same config and the same Machines.

mod config;
mod flags;
mod fleet;
mod installation;
mod kubectl;
mod workload;

pub use self::{
    config::LoadedConfig,
    flags::{ClusterFlags, FleetScope, node_name},
    fleet::{FleetCluster, Management, OnBadConfig},
    installation::{Installation, Installations},
    kubectl::KubectlFlags,
    workload::{Workload, read_notes},
};
use super::error::CommandError;

/// The one cluster that the flags name.
pub async fn workload(flags: &ClusterFlags) -> Result<Workload, CommandError> {
    if let Some(key) = &flags.workload_cluster {
        let management = Management::find(flags, &FleetScope::default(), OnBadConfig::Fail).await?;
        return management.named_workload(flags, key).await;
    }
    let given = flags.given_config()?;
    let connection = flags.connect_workload().await?;
    if let Some(given) = given {
        return Workload::new(flags, connection, None, given).await;
    }
    let installations =
        Installations::find(&connection, &flags.kubectl, Installation::is_local).await?;
    let installation = installations.only()?;
    let loaded = match installation {
        Some(installation) => installation.config().await?,
        None => installations.default_config(&flags.kubectl)?,
    };
    Workload::new(flags, connection, installation, loaded).await
}
