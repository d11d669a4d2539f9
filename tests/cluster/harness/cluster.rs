//! Boots etcd and kube-apiserver in a temporary folder.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tempfile::TempDir;

use super::{
    actor::Actor,
    control_plane::{self, EGRESS_SOCKET},
    crds::Crd,
    credentials::{Credential, kubeconfig},
    egress::Egress,
    pki::{Authority, new_key, random_hex},
    port::Port,
    process::{Process, Signal},
    tools::Tools,
};

/// Every cluster's Service network.
pub const SERVICE_NETWORK: &str = "10.96.0.0/24";
/// The user behind [`Cluster::admin`].
pub const ADMIN: &str = "admin";
/// A second all-powerful user, so that the audit log tells nodevet's requests from the test's.
pub const NODEVET: &str = "nodevet";

/// Options for a [`Cluster`].
#[derive(Default)]
pub struct Builder {
    crds: Vec<Crd>,
    controllers: Vec<&'static str>,
    api_server_args: Vec<String>,
    api_server_names: Vec<String>,
    without_audit_log: bool,
}

/// A running control plane. It has no scheduler and no kubelets.
pub struct Cluster {
    controller_manager: Option<Process>,
    api_server: Process,
    etcd: Process,
    etcd_ports: [Port; 2],
    port: Port,
    egress: Egress,
    admin: Actor,
    authority: Authority,
    tools: Tools,
    secret: String,
    folder: TempDir,
}

impl Builder {
    /// Installs these CRDs.
    pub fn crds(mut self, crds: impl IntoIterator<Item = Crd>) -> Self {
        self.crds.extend(crds);
        self
    }

    /// Runs kube-controller-manager to sign approved CSRs with [`Cluster::authority`].
    pub fn signing(self) -> Self {
        self.controller("csrsigning")
    }

    /// Runs one more of kube-controller-manager's controllers, such as its own approver, `csrapproving`.
    pub fn controller(mut self, name: &'static str) -> Self {
        self.controllers.push(name);
        self
    }

    /// Adds an argument for kube-apiserver. It runs in [`Cluster::folder`], where the authority is `ca.crt`.
    pub fn api_server_arg(mut self, arg: impl Into<String>) -> Self {
        self.api_server_args.push(arg.into());
        self
    }

    /// Adds a DNS name or IP to the API server's certificate.
    pub fn api_server_name(mut self, name: impl Into<String>) -> Self {
        self.api_server_names.push(name.into());
        self
    }

    /// Turns off the audit log, which slows each request down.
    pub fn without_audit_log(mut self) -> Self {
        self.without_audit_log = true;
        self
    }

    /// Boots the cluster and waits until it is ready.
    pub async fn start(mut self) -> Result<Cluster> {
        let tools = tokio::task::spawn_blocking(Tools::find).await??;
        let folder = TempDir::with_prefix("nodevet-")?;
        let path = folder.path();

        let authority = Authority::new("test-cluster")?;
        authority.identity().write(path, "ca")?;
        self.api_server_names
            .extend(["127.0.0.1", "localhost"].map(String::from));
        authority
            .serving(&self.api_server_names)?
            .write(path, "apiserver")?;
        let token_key = new_key()?;
        fs::write(path.join("service-account.key"), token_key.serialize_pem())?;
        fs::write(path.join("service-account.pub"), token_key.public_key_pem())?;
        let secret = random_hex(32)?;
        let tokens =
            [ADMIN, NODEVET].map(|user| format!("{user}-{secret},{user},{user},system:masters\n"));
        fs::write(path.join("tokens.csv"), tokens.concat())?;

        let port = Port::reserve()?;
        let etcd_ports = [Port::reserve()?, Port::reserve()?];
        let url = format!("https://{port}");
        let credential = Credential::Token(format!("{ADMIN}-{secret}"));
        fs::write(
            path.join("admin.kubeconfig"),
            kubeconfig(&url, &authority.pem(), &credential),
        )?;
        let admin = Actor::new(&url, &authority.pem(), &credential)?;

        let egress = Egress::listen(&path.join(EGRESS_SOCKET))?;
        let etcd = control_plane::etcd(&tools, path, &etcd_ports[0], &etcd_ports[1])?;
        let mut etcd = Process::spawn(etcd, &path.join("etcd.log"))?;
        let etcd_health = Actor::new(
            &format!("http://{}", etcd_ports[0]),
            &authority.pem(),
            &Credential::None,
        )?;
        etcd.wait_ready(async || etcd_health.get("/health").await.map(drop))
            .await?;

        let mut api_server = control_plane::api_server(&tools, path, &port, &etcd_ports[0])?;
        if !self.without_audit_log {
            api_server.args(control_plane::audit_args(path)?);
        }
        api_server.args(&self.api_server_args);
        let api_server = Process::spawn(api_server, &path.join("kube-apiserver.log"))?;

        let mut cluster = Cluster {
            controller_manager: None,
            api_server,
            etcd,
            etcd_ports,
            port,
            egress,
            admin,
            authority,
            tools,
            secret,
            folder,
        };
        cluster.wait_ready().await?;
        cluster.start_controllers(&self.controllers)?;
        cluster.install_crds(&self.crds).await?;
        cluster.allow_bootstrapping().await?;
        Ok(cluster)
    }
}

impl Cluster {
    /// A cluster with no CRDs and no controller manager, unless asked for.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A member of `system:masters`.
    pub fn admin(&self) -> &Actor {
        &self.admin
    }

    /// The bearer token of [`ADMIN`] or [`NODEVET`].
    pub fn token_of(&self, user: &str) -> Credential {
        Credential::Token(format!("{user}-{}", self.secret))
    }

    /// The admin's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("admin.kubeconfig")
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("https://{}", self.port)
    }

    /// A client for etcd's JSON gateway.
    pub fn etcd(&self) -> Result<Actor> {
        Actor::new(
            &format!("http://{}", self.etcd_ports[0]),
            &self.authority.pem(),
            &Credential::None,
        )
    }

    /// Signs the API server's certificate, client certificates and approved CSRs.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The routes by which the API server reaches Services and kubelets.
    pub fn egress(&self) -> &Egress {
        &self.egress
    }

    /// The programs that this cluster runs.
    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// A temporary folder that goes with the cluster.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Whether clients can read the whole Service network, as they can from Kubernetes 1.33.
    pub async fn serves_service_cidrs(&self) -> Result<bool> {
        Ok(self
            .admin
            .fetch("/apis/networking.k8s.io/v1/servicecidrs")
            .await?
            .is_success())
    }

    /// The kube-apiserver process, to kill it or read its log.
    pub fn api_server(&mut self) -> &mut Process {
        &mut self.api_server
    }

    /// Kills the API server if it still runs, and starts it again on the same port and data.
    pub async fn restart_api_server(&mut self) -> Result<()> {
        self.api_server.respawn()?;
        self.wait_ready().await
    }

    /// Copies etcd's data as it is now, and returns the copy's folder.
    pub async fn back_up_etcd(&mut self) -> Result<PathBuf> {
        let backup = self.folder().join(format!("backup-{}", random_hex(6)?));
        self.etcd.signal(Signal::STOP)?;
        let copied = copy(&self.folder().join("etcd"), &backup).await;
        self.etcd.signal(Signal::CONT)?;
        copied.map(|()| backup)
    }

    /// Stops the control plane and starts it again on that copy, so that resource versions go back.
    pub async fn restore_etcd(&mut self, backup: &Path) -> Result<()> {
        self.api_server.kill();
        self.etcd.kill();
        fs::remove_dir_all(self.folder().join("etcd"))?;
        copy(backup, &self.folder().join("etcd")).await?;
        self.etcd.respawn()?;
        let health = self.etcd()?;
        self.etcd
            .wait_ready(async || health.get("/health").await.map(drop))
            .await?;
        self.restart_api_server().await?;
        self.controller_manager
            .as_mut()
            .map_or(Ok(()), Process::respawn)
    }

    async fn wait_ready(&mut self) -> Result<()> {
        let ready = async || {
            self.admin.get("/readyz").await?;
            self.admin
                .get("/api/v1/namespaces/default/services/kubernetes")
                .await
                .map(drop)
        };
        self.api_server.wait_ready(ready).await
    }

    fn start_controllers(&mut self, controllers: &[&str]) -> Result<()> {
        if !controllers.is_empty() {
            let command = control_plane::controller_manager(
                &self.tools,
                self.folder(),
                &self.kubeconfig(),
                controllers,
            )?;
            self.controller_manager = Some(Process::spawn(
                command,
                &self.folder().join("kube-controller-manager.log"),
            )?);
        }
        Ok(())
    }
}

async fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut command = std::process::Command::new("cp");
    command.arg("-Rp").arg(from).arg(to);
    super::command::run(command, "").await?.ok().map(drop)
}
