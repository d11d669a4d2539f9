//! One shape at one size, as a dump and in an API server.

use std::fs;

use anyhow::Result;
use tempfile::{NamedTempFile, TempDir};

use super::{server, shape::Shape};
use crate::{audit, harness::Cluster, host::Host};

/// 50,000 hosts of 256 addresses are more than etcd's quota.
const SERVER_SHARE_OF_LARGE_HOSTS: usize = 10;

/// In seconds and MiB: the time and memory of `audit`, the server's processor time and memory, and a review's time.
pub type Costs = [f64; 5];

pub struct Stage {
    pub shape: Shape,
    pub size: usize,
    dump: TempDir,
    config: NamedTempFile,
    cluster: Cluster,
    stored: usize,
}

impl Stage {
    pub async fn set(shape: Shape, size: usize) -> Result<Self> {
        let dump = tempfile::tempdir()?;
        let config = NamedTempFile::new()?;
        let cluster = server::start().await?;
        fs::write(&config, shape.config())?;
        audit::write_list(&dump.path().join("nodes.json"), size, |host| {
            vec![shape.node(host, "")]
        })?;
        audit::write_list(&dump.path().join("machines.json"), size, |host| {
            shape.machines(host)
        })?;
        let stored = if shape == Shape::ManyAddresses {
            size / SERVER_SHARE_OF_LARGE_HOSTS
        } else {
            size
        };
        server::add(&cluster, shape, stored).await?;
        Ok(Self {
            shape,
            size,
            dump,
            config,
            cluster,
            stored,
        })
    }

    /// One audit, and one start of the server.
    pub async fn play(&self) -> Result<Costs> {
        let (audit_peak, audit) = audit::run(
            self.dump.path(),
            Some(self.config.path()),
            self.size,
            self.shape.is_wrong(),
        )?;
        let server::Figures { cpu, peak, review } =
            server::measure(&self.cluster, self.shape, self.stored).await?;
        Ok([
            audit.as_secs_f64(),
            audit_peak,
            cpu.as_secs_f64(),
            peak,
            review.as_secs_f64(),
        ])
    }

    pub fn for_an_address(&self, costs: Costs) -> Costs {
        let [audited, served] =
            [self.size, self.stored].map(|hosts| hosts * self.shape.addresses());
        let reviewed = self.shape.node(Host(0), "")["status"]["addresses"]
            .as_array()
            .map_or(0, Vec::len);
        let addresses = [audited, audited, served, served, reviewed];
        std::array::from_fn(|it| costs[it] / addresses[it] as f64)
    }
}
