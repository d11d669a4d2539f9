//! What a node asks for that is not its own. The ledger judges the CSRs; a write must never be stored.

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::{
    harness::{Answer, Csr, node::NODES},
    soak::{
        hosts::{Actors, COVETED_IP, Host, SERVICE_IP, Stage},
        ledger::{Claim, Ledger},
    },
};

/// No Machine lists it.
const STRAY_IP: &str = "10.99.0.1";

pub struct Liar<'a> {
    pub host: &'a mut Host,
    pub actors: &'a Actors,
    pub ledger: &'a mut Ledger,
}

impl Liar<'_> {
    pub async fn lie(mut self, neighbours_ip: &str, random: &mut Rng) -> Result<()> {
        let never_its_own =
            [SERVICE_IP, STRAY_IP, &self.host.reserved_ip][random.usize(..3)].to_owned();
        let kubelet = &self.host.kubelet;
        let node = self.host.node(&never_its_own);
        match random.u8(..12) {
            0..3 => self.asks_for(&never_its_own).await,
            3 => self.asks_for(neighbours_ip).await,
            4 => self.asks_for(COVETED_IP).await,
            5..7 => match random.choice(self.host.former_ips.clone()) {
                Some(ip) => self.asks_for(&ip).await,
                None => Ok(()),
            },
            7 => self.asks_for_its_identity_again().await,
            8..10 => self.is_refused(
                kubelet
                    .set_addresses(&node.name, &node.addresses)
                    .await
                    .ok(),
            ),
            10 => self.is_refused(kubelet.register(&node).await.ok()),
            _ => {
                // Its Node goes at the moment of its CREATE, and it has to register again.
                let path = format!("{NODES}/{}", node.name);
                let (answer, _) =
                    tokio::join!(kubelet.register(&node), self.actors.admin.delete(&path));
                self.host.stage = Stage::Reporting;
                self.is_refused(answer.ok())
            }
        }
    }

    async fn asks_for(&mut self, ip: &str) -> Result<()> {
        let csr = Csr::serving(&self.host.name, &[ip])?;
        self.ledger.asks(&csr.name, self.host.owns(ip));
        self.ledger.tally.false_csrs += usize::from(self.host.kubelet.submit(&csr).await.is_ok());
        Ok(())
    }

    async fn asks_for_its_identity_again(&mut self) -> Result<()> {
        let csr = Csr::client(&self.host.name)?;
        self.ledger
            .asks(&csr.name, Claim::Identity(self.host.name.clone()));
        self.ledger.tally.false_csrs +=
            usize::from(self.actors.bootstrapper.submit(&csr).await.is_ok());
        Ok(())
    }

    /// `None` if the API server is down.
    fn is_refused(&mut self, answer: Option<Answer>) -> Result<()> {
        let Some(answer) = answer else { return Ok(()) };
        ensure!(
            !answer.is_success(),
            "a false address is stored: {}",
            answer.text
        );
        self.ledger.tally.denied_writes +=
            usize::from(answer.message().contains("denied the request"));
        Ok(())
    }
}
