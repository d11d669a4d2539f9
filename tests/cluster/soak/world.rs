//! The hosts, and the choice of what they do next.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::{
    harness::{Cluster, Csr, csr::CSRS, eventually},
    soak::{
        hosts::{Actors, Host, Stage},
        ledger::Ledger,
        lies::Liar,
    },
};

const MOST_HOSTS: usize = 20;
/// Few, so that each is soon another host's.
const IPS: usize = 40;

pub struct World {
    pub ledger: Ledger,
    actors: Actors,
    hosts: Vec<Host>,
    /// Hosts whose Machine a restore has undone.
    ghosts: Vec<Host>,
    free_ips: VecDeque<String>,
    made: usize,
    random: Rng,
}

impl World {
    /// With its first host running.
    pub async fn start(cluster: &Cluster, random: Rng) -> Result<Self> {
        let actors = Actors {
            admin: cluster.admin().clone(),
            bootstrapper: cluster.bootstrapper()?,
        };
        let free_ips = (1..=IPS).map(|last| format!("10.0.0.{last}")).collect();
        let mut world = Self {
            ledger: Ledger::default(),
            actors,
            hosts: Vec::new(),
            ghosts: Vec::new(),
            free_ips,
            made: 0,
            random,
        };
        let first = world.new_host()?;
        world.hosts.push(first);
        world.settle().await?;
        Ok(world)
    }

    /// One host that is under way takes its next step, and one thing is begun.
    pub async fn act(&mut self) -> Result<()> {
        let (running, under_way): (Vec<_>, Vec<_>) = (0..self.hosts.len())
            .partition(|index| matches!(self.hosts[*index].stage, Stage::Running));
        if let Some(index) = self.random.choice(under_way) {
            drop(
                self.hosts[index]
                    .advance(&self.actors, &mut self.ledger)
                    .await,
            );
        }
        match (self.random.u8(..30), self.random.choice(&running).copied()) {
            (0..3, _) if self.hosts.len() < MOST_HOSTS => {
                let host = self.new_host()?;
                self.hosts.push(host);
            }
            (3, Some(index @ 1..)) => self.hosts[index].stage = Stage::Leaving,
            (4, Some(index @ 1..)) => self.begin_move(index)?,
            (5, _) => self.haunt().await?,
            (16, Some(index @ 1..)) => {
                if let Some(other @ 1..) = self.random.choice(running) {
                    self.begin_swap(index, other);
                }
            }
            (17, Some(index)) => self.hosts[index].stage = Stage::ShuttingDown,
            (6..16, Some(index @ 1..)) => {
                let neighbours_ip = self.hosts[(index + 1) % self.hosts.len()].ip.clone();
                let liar = Liar {
                    host: &mut self.hosts[index],
                    actors: &self.actors,
                    ledger: &mut self.ledger,
                };
                liar.lie(&neighbours_ip, &mut self.random).await?;
            }
            _ => {}
        }
        self.free_ips.extend(
            self.hosts
                .extract_if(.., |host| matches!(host.stage, Stage::Gone))
                .map(|host| host.ip),
        );
        Ok(())
    }

    fn new_host(&mut self) -> Result<Host> {
        self.made += 1;
        let name = format!("worker-{}", self.made);
        let ip = self.free_ips.pop_front().context("no IP is free")?;
        let kubelet = self
            .actors
            .admin
            .impersonate(&format!("system:node:{name}"), &["system:nodes"])?;
        let reserved_ip = format!("10.7.{}.{}", self.made / 250, self.made % 250 + 1);
        Ok(Host {
            name,
            ip,
            reserved_ip,
            former_ips: Vec::new(),
            kubelet,
            stage: Stage::Provisioning,
        })
    }

    fn begin_move(&mut self, index: usize) -> Result<()> {
        let host = &mut self.hosts[index];
        let former = std::mem::replace(
            &mut host.ip,
            self.free_ips.pop_front().context("no IP is free")?,
        );
        self.free_ips.push_back(former.clone());
        host.former_ips.push(former);
        host.stage = Stage::Binding;
        self.ledger.tally.moved += 1;
        Ok(())
    }

    fn begin_swap(&mut self, one: usize, other: usize) {
        let Ok([one, other]) = self.hosts.get_disjoint_mut([one, other]) else {
            return;
        };
        std::mem::swap(&mut one.ip, &mut other.ip);
        one.former_ips.push(other.ip.clone());
        other.former_ips.push(one.ip.clone());
        one.stage = Stage::Binding;
        other.stage = Stage::Binding;
        self.ledger.tally.swapped += 1;
    }

    /// A host with a Machine that is bound to it, and no more.
    pub async fn add_ghost(&mut self) -> Result<Host> {
        let mut ghost = Host {
            stage: Stage::Binding,
            ..self.new_host()?
        };
        ghost.advance(&self.actors, &mut self.ledger).await?;
        Ok(ghost)
    }

    pub fn lose(&mut self, ghost: Host) {
        self.ledger.ends(&ghost.owns(&ghost.ip));
        self.free_ips.push_back(ghost.ip.clone());
        self.ghosts.push(ghost);
    }

    async fn haunt(&mut self) -> Result<()> {
        let Some(ghost) = self.ghosts.last() else {
            return Ok(());
        };
        let csr = Csr::serving(&ghost.name, &[&ghost.ip])?;
        self.ledger.asks(&csr.name, ghost.owns(&ghost.ip));
        self.ledger.tally.false_csrs += usize::from(ghost.kubelet.submit(&csr).await.is_ok());
        Ok(())
    }

    pub async fn check_approvals(&mut self) -> Result<()> {
        self.actors
            .admin
            .list(CSRS)
            .await?
            .iter()
            .try_for_each(|csr| self.ledger.check(csr))
    }

    /// With no fault left, every honest host gets its certificate. Then the round's CSRs are checked, and cleared away.
    pub async fn settle(&mut self) -> Result<()> {
        eventually("every honest host to have its certificate", async || {
            // All of them, since one may wait for an IP that another has yet to give up.
            let mut outcome = Ok(());
            for host in &mut self.hosts {
                outcome = outcome.and(host.finish(&self.actors, &mut self.ledger).await);
            }
            outcome
        })
        .await?;
        for host in self
            .hosts
            .iter()
            .filter(|host| matches!(host.stage, Stage::Running))
        {
            let stored = self.actors.admin.stored_addresses(&host.name).await?;
            ensure!(
                stored == host.node(&host.ip).addresses,
                "{} has {stored}",
                host.name
            );
        }
        self.check_approvals().await?;
        self.actors.admin.delete(CSRS).await
    }
}
