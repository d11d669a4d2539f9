//! An honest host's life, one step at a time. A step that fails is simply taken again.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    harness::{
        Actor, Csr, Machine, Node,
        actor::path_of,
        csr::{CSRS, approval},
        node::NODES,
    },
    soak::ledger::{Claim, Ledger},
};

pub const SERVICE_IP: &str = "10.96.0.1";
/// The first host's IP. That host only ever reboots, and every other Machine lists its IP too.
pub const COVETED_IP: &str = "10.0.0.1";

pub struct Host {
    pub name: String,
    pub ip: String,
    /// Its Machine lists it, but only the config says that its network is reserved.
    pub reserved_ip: String,
    /// Those that it had before.
    pub former_ips: Vec<String>,
    pub kubelet: Actor,
    pub stage: Stage,
}

pub enum Stage {
    Provisioning,
    Bootstrapping(Csr),
    Registering,
    /// Its Machine gets the nodeRef and the present IP.
    Binding,
    Reporting,
    Certifying(Csr),
    Running,
    ShuttingDown,
    Booting,
    Leaving,
    Gone,
}

/// Those who act for a host besides its kubelet.
pub struct Actors {
    pub admin: Actor,
    pub bootstrapper: Actor,
}

impl Host {
    pub fn owns(&self, ip: &str) -> Claim {
        Claim::Address(self.name.clone(), ip.to_owned())
    }

    pub fn node(&self, ip: &str) -> Node {
        Node::new(
            &self.name,
            &format!("InternalIP={ip} Hostname={}", self.name),
        )
    }

    fn machine(&self) -> Machine {
        let Self {
            name,
            ip,
            reserved_ip,
            ..
        } = self;
        // It lists IPs of others too, as a Machine does that copies what its guest reports.
        let addresses = format!(
            "InternalIP={ip} InternalIP={reserved_ip} InternalIP={SERVICE_IP} InternalIP={COVETED_IP} InternalDNS={name}"
        );
        Machine::new(name, &addresses)
    }

    /// Takes every step that it can.
    pub async fn finish(&mut self, actors: &Actors, ledger: &mut Ledger) -> Result<()> {
        while !matches!(self.stage, Stage::Running | Stage::Gone) {
            self.advance(actors, ledger)
                .await
                .with_context(|| self.name.clone())?;
        }
        Ok(())
    }

    pub async fn advance(&mut self, actors: &Actors, ledger: &mut Ledger) -> Result<()> {
        let admin = &actors.admin;
        let identity = Claim::Identity(self.name.clone());
        self.stage = match &self.stage {
            Stage::Provisioning => {
                ledger.begins(identity);
                ledger.begins(self.owns(&self.ip));
                admin.put(&self.machine()).await?;
                Stage::Bootstrapping(Csr::client(&self.name)?)
            }
            Stage::Bootstrapping(csr) => {
                ledger.asks(&csr.name, identity);
                is_signed(csr, &actors.bootstrapper, admin).await?;
                Stage::Registering
            }
            Stage::Registering => {
                let answer = self.kubelet.register(&self.node(&self.ip)).await?;
                ensure!(answer.is_success() || answer.code == 409, "{answer}");
                ledger.ends(&identity);
                ledger.tally.joined += 1;
                Stage::Binding
            }
            Stage::Binding => {
                ledger.begins(self.owns(&self.ip));
                admin.put(&self.machine().node(&self.name)).await?;
                self.former_ips
                    .iter()
                    .filter(|ip| **ip != self.ip)
                    .for_each(|ip| ledger.ends(&self.owns(ip)));
                Stage::Reporting
            }
            Stage::Reporting => {
                let node = self.node(&self.ip);
                match self
                    .kubelet
                    .set_addresses(&self.name, &node.addresses)
                    .await?
                {
                    deleted if deleted.code == 404 => self.kubelet.register(&node).await?.ok()?,
                    answer => answer.ok()?,
                };
                Stage::Certifying(Csr::serving(&self.name, &[&self.name, &self.ip])?)
            }
            Stage::Certifying(csr) => {
                ledger.asks(&csr.name, self.owns(&self.ip));
                is_signed(csr, &self.kubelet, admin).await?;
                Stage::Running
            }
            Stage::ShuttingDown => {
                let ready = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
                let status = json!({"status": {"conditions": [ready]}});
                let path = format!("{NODES}/{}/status", self.name);
                admin.patch(&path, &status).await?.ok()?;
                Stage::Booting
            }
            Stage::Booting => {
                self.kubelet.heartbeat(&self.name).await?.ok()?;
                ledger.tally.rebooted += 1;
                Stage::Reporting
            }
            Stage::Leaving => {
                admin.delete(&format!("{NODES}/{}", self.name)).await?;
                admin.delete(&path_of(&self.machine())?).await?;
                ledger.ends(&self.owns(&self.ip));
                ledger.tally.left += 1;
                Stage::Gone
            }
            Stage::Running | Stage::Gone => return Ok(()),
        };
        Ok(())
    }
}

/// Submits the CSR unless it is stored, and fails until it has its certificate.
async fn is_signed(csr: &Csr, requester: &Actor, admin: &Actor) -> Result<()> {
    let stored = admin.fetch(&format!("{CSRS}/{}", csr.name)).await?;
    if stored.code == 404 {
        requester.submit(csr).await?;
    }
    let stored = stored.ok()?;
    ensure!(
        approval(&stored).is_some(),
        "{} is pending: {:?}",
        csr.name,
        admin.events_on(&csr.name).await
    );
    ensure!(
        stored["status"]["certificate"].is_string(),
        "{} is not signed",
        csr.name
    );
    Ok(())
}
