//! One of the two nodevets, with a proxy of its own in front of the API server.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::harness::{
    Cluster, FaultProxy, Nodevet, Relay, clock, pki::Authority, webhook::Webhook,
};

/// The defaults, and so any beginning of this text, would approve an IP of that network.
pub const CONFIG: &str =
    "nodesWithoutMachine: {admit: false}\nnetworks: {service: [10.7.0.0/16]}\n";
pub const DNS_NAME: &str = "soak.default.svc";

const ELECTION: [&str; 6] = [
    "--leader-elect=true",
    "--leader-elect-resource-namespace=default",
    "--leader-elect-resource-name=nodevet",
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=1s",
];

pub struct Replica {
    pub nodevet: Nodevet,
    pub proxy: FaultProxy,
    pub relay: Relay,
    /// The kubeconfigs for those two.
    pub through_proxy: PathBuf,
    pub through_relay: PathBuf,
    /// Holds the plain files `config.yaml`, `kubeconfig`, `tls.crt` and `tls.key`.
    pub folder: PathBuf,
    pub authority: Authority,
}

impl Replica {
    /// Both serve one webhook that fails closed, so that no lie may ever be stored.
    pub async fn start_both(cluster: &Cluster) -> Result<[Self; 2]> {
        let replicas = [
            Self::start(cluster, "survivor", 0).await?,
            Self::start(cluster, "mortal", -30).await?,
        ];
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": "default", "name": "soak"},
            "spec": {"ports": [{"port": 443}]},
        });
        let service = cluster.admin().put(&service).await?;
        let ip = service["spec"]["clusterIP"]
            .as_str()
            .context("the Service has no IP")?;
        cluster.egress().route(
            &format!("{ip}:443"),
            &replicas
                .each_ref()
                .map(|it| it.nodevet.webhook_port.address()),
        );
        let authorities = replicas
            .each_ref()
            .map(|replica| replica.authority.pem())
            .concat();
        Webhook::behind_service("soak", &authorities)
            .register(cluster)
            .await?;
        Ok(replicas)
    }

    /// Its clock is `days` ahead.
    async fn start(cluster: &Cluster, name: &str, days: i32) -> Result<Self> {
        let folder = cluster.folder().join(name);
        let authority = Authority::new(name)?;
        fs::create_dir(&folder)?;
        fs::write(folder.join("config.yaml"), CONFIG)?;
        authority
            .serving(&[DNS_NAME, "127.0.0.1"])?
            .write(&folder, "tls")?;
        let files = [
            ("config", "config.yaml"),
            ("tls-cert-file", "tls.crt"),
            ("tls-private-key-file", "tls.key"),
        ];
        let files = files.map(|(flag, file)| format!("--{flag}={}", folder.join(file).display()));
        let proxy = FaultProxy::start(cluster).await?;
        let relay = Relay::start(cluster.address()).await?;
        let through_proxy = proxy.kubeconfig(cluster)?;
        let through_relay = relay.kubeconfig(cluster)?;
        fs::copy(&through_proxy, folder.join("kubeconfig"))?;
        let mut nodevet = Nodevet::builder(cluster)
            .kubeconfig(folder.join("kubeconfig"))
            .env("HOSTNAME", name);
        if days != 0 {
            nodevet = nodevet.env("LD_PRELOAD", clock::shifted(&folder, days).await?);
        }
        let nodevet = nodevet.args(ELECTION).args(files).start().await?;
        Ok(Self {
            nodevet,
            proxy,
            relay,
            through_proxy,
            through_relay,
            folder,
            authority,
        })
    }

    pub fn use_kubeconfig(&self, kubeconfig: &Path) -> Result<()> {
        let staged = self.folder.join("kubeconfig.new");
        fs::copy(kubeconfig, &staged)?;
        Ok(fs::rename(staged, self.folder.join("kubeconfig"))?)
    }

    /// Waits until it reads everything again, with nothing done to help it.
    pub async fn recovers(&mut self) -> Result<()> {
        self.nodevet.ready().await?;
        for source in ["nodes", "csrs", "machine.openshift.io"] {
            self.nodevet
                .metric_becomes("nodevet_inventory_synced", &[("source", source)], 1.0)
                .await?;
        }
        self.nodevet
            .metric_becomes("nodevet_config_valid", &[], 1.0)
            .await?;
        ensure!(
            !self.nodevet.log().contains("panicked"),
            "a task has panicked"
        );
        Ok(())
    }
}
