//! The host `worker-0`: a QEMU guest with two network cards, containerd and a kubelet.
//!
//! It reaches the API server and nothing else, and only its kubelet's port can be reached, from loopback.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::harness::{
    Cluster, Credential,
    credentials::{base64, kubeconfig},
    eventually,
    port::Port,
    process::Process,
    tools::Tools,
};

pub const NODE: &str = "worker-0";
/// The name under which the guest knows the API server.
pub const API_NAME: &str = "api.ostest.test";
pub const PRIMARY_NETWORK: &str = "172.16.0.0/24";
pub const PRIMARY_IP: &str = "172.16.0.23";
/// Another address that the primary card can be given.
pub const MOVED_IP: &str = "172.16.0.24";
/// The API server has no route to this one.
pub const STORAGE_IP: &str = "172.17.5.23";
pub const KUBELET_PORT: u16 = 10250;

const STORAGE_NETWORK: &str = "172.17.5.0/24";
const API_IP: &str = "172.16.0.10";

/// One of the guest's network cards.
#[derive(Clone, Copy)]
pub enum Nic {
    Primary,
    Storage,
}

/// The running guest. Dropping it ends QEMU.
pub struct Guest {
    qemu: Process,
    shell: BufReader<UnixStream>,
    _forwards: [Port; 2],
}

/// Builds the guest's kernel and file system unless they are up to date, and returns their folder.
pub fn build_image() -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let image = root.join(".tools/guest");
    let kubelet = Tools::find()?.program("kubelet")?;
    let status = Command::new(root.join("tests/e2e/guest/build.sh")).arg(kubelet).arg(&image).status()?;
    ensure!(status.success(), "the guest could not be built");
    Ok(image)
}

impl Guest {
    /// Boots it, starts containerd, and gives the API server a route to the kubelet's port on the primary network.
    pub async fn boot(image: &Path, cluster: &Cluster) -> Result<Self> {
        let forwards = [Port::reserve()?, Port::reserve()?];
        let mut primary = format!("net={PRIMARY_NETWORK}");
        for (ip, port) in [PRIMARY_IP, MOVED_IP].iter().zip(&forwards) {
            primary += &format!(",hostfwd=tcp:{port}-{ip}:{KUBELET_PORT}");
            cluster.egress().route(&format!("{ip}:{KUBELET_PORT}"), &[port.address()]);
        }
        // A forward to a socket would carry only one connection; a command is run for each.
        primary += &format!(",guestfwd=tcp:{API_IP}:6443-cmd:./busybox nc 127.0.0.1 {}", cluster.address().port());

        let socket = cluster.folder().join("guest.sock");
        let qemu = qemu(image, &socket, &[primary, format!("net={STORAGE_NETWORK}")]);
        let qemu = Process::spawn(qemu, &cluster.folder().join("guest.log"))?;
        let shell = eventually("QEMU to listen", async || Ok(UnixStream::connect(&socket).await?)).await;
        let mut guest = Self { shell: BufReader::new(shell.with_context(|| qemu.tail())?), qemu, _forwards: forwards };
        guest.answer().await.context("the guest did not boot")?;

        guest.run(&format!("hostname {NODE}; echo {API_IP} {API_NAME} >/etc/hosts")).await?;
        guest.run(&format!("ip link set eth0 up; ip link set eth1 up; ip addr add {STORAGE_IP}/24 dev eth1")).await?;
        guest.set_primary_ip(PRIMARY_IP).await?;
        guest.start_runtime().await?;
        Ok(guest)
    }

    /// Gives the kubelet its bootstrap token, and the authority whose clients it lets in.
    pub async fn provision(&mut self, cluster: &Cluster, token: String, client_ca: &str) -> Result<()> {
        let url = format!("https://{API_NAME}:6443");
        let bootstrap = kubeconfig(&url, &cluster.authority().pem(), &Credential::Token(token));
        for (name, text) in [("bootstrap.conf", bootstrap.as_str()), ("client-ca.crt", client_ca)] {
            self.run(&format!("echo {} | base64 -d >/etc/kubernetes/{name}", base64(text))).await?;
        }
        Ok(())
    }

    /// Moves the default route. With no `--node-ip`, the kubelet reports the address of the card that has it.
    pub async fn route_through(&mut self, nic: Nic) -> Result<()> {
        let gateway = match nic {
            Nic::Primary => "172.16.0.2",
            Nic::Storage => "172.17.5.2",
        };
        self.run(&format!("ip route replace default via {gateway}")).await
    }

    /// Replaces the primary card's address, and gives that card the default route.
    pub async fn set_primary_ip(&mut self, ip: &str) -> Result<()> {
        self.run(&format!("ip -4 addr flush dev eth0; ip addr add {ip}/24 dev eth0")).await?;
        self.route_through(Nic::Primary).await
    }

    pub async fn start_kubelet(&mut self) -> Result<()> {
        self.run(
            "daemon start kubelet --config /etc/kubernetes/kubelet.yaml \
             --bootstrap-kubeconfig /etc/kubernetes/bootstrap.conf --kubeconfig /var/lib/kubelet/kubeconfig",
        )
        .await
    }

    pub async fn stop_kubelet(&mut self) -> Result<()> {
        self.run("daemon stop kubelet").await
    }

    pub async fn start_runtime(&mut self) -> Result<()> {
        self.run("daemon start containerd; until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done").await
    }

    pub async fn stop_runtime(&mut self) -> Result<()> {
        self.run("daemon stop containerd").await
    }

    /// The last lines from the kernel, containerd and the kubelet.
    pub fn log_tail(&self) -> String {
        self.qemu.tail()
    }

    async fn run(&mut self, command: &str) -> Result<()> {
        self.shell.write_all(format!("{command}\n").as_bytes()).await?;
        self.answer().await.with_context(|| format!("in the guest: {command}"))
    }

    /// Reads up to the line with which `guest/init` ends a command's output.
    async fn answer(&mut self) -> Result<()> {
        let mut output = String::new();
        loop {
            let read = tokio::time::timeout(crate::observe::PATIENCE, self.shell.read_line(&mut output)).await;
            ensure!(matches!(read, Ok(Ok(1..))), "no answer\n{}", self.qemu.tail());
            match output.lines().last().and_then(|line| line.strip_prefix("#exit ")) {
                Some("0") => return Ok(()),
                Some(_) => bail!("{output}"),
                None => {}
            }
        }
    }
}

fn qemu(image: &Path, shell: &Path, networks: &[String]) -> Command {
    let mut qemu = Command::new("nice");
    qemu.current_dir(image)
        .args(["qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "512"])
        .args(["-nodefaults", "-no-reboot", "-display", "none", "-kernel", "vmlinuz", "-initrd", "initramfs"])
        .args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off"])
        .args(["-serial", "stdio", "-serial", &format!("unix:{},server=on", shell.display())]);
    for (index, network) in networks.iter().enumerate() {
        qemu.args(["-netdev", &format!("user,id=nic{index},restrict=on,ipv6=off,{network}")]);
        qemu.args(["-device", &format!("virtio-net-pci,netdev=nic{index},romfile=")]);
    }
    qemu
}
