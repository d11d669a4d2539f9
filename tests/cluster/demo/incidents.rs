//! Wrong addresses, as kubelets and cloud controllers have written them.

use anyhow::{Result, ensure};

use crate::{
    demo::show,
    harness::{
        Actor, Answer, Cluster, Node,
        scene::{ask_serving, machine_of},
    },
};

/// The network on which the API server reaches nodes.
pub const PRIMARY: &str = "172.16.0.0/24";

const BOTH_NICS: &str = "InternalIP=172.17.5.21 InternalIP=172.16.0.21";

/// Four healthy nodes. Each Machine lists every NIC of its host, usable or not, and no kubelet has a `--node-ip`.
pub async fn store_hosts(cluster: &Cluster) -> Result<()> {
    for (number, other_nics) in [
        (1, "InternalIP=172.17.5.21"),
        (2, "InternalIP=192.168.7.2 InternalIP=192.168.8.2"),
        (3, ""),
        (4, ""),
    ] {
        let name = format!("worker-{number}");
        let ip = format!("172.16.0.2{number}");
        cluster
            .admin()
            .put(&machine_of(&name, &format!("{other_nics} InternalIP={ip}")))
            .await?;
        let node = Node::new(&name, &format!("InternalIP={ip} Hostname={name}"));
        cluster.admin().put(&node).await?;
    }
    Ok(())
}

pub async fn the_storage_nic_comes_first(cluster: &Cluster) -> Result<()> {
    show::heading("The storage NIC comes first, so `kubectl exec` would hang");
    let kubelet = Writer::kubelet(cluster, "worker-1")?;
    kubelet.is_denied(BOTH_NICS, "NotPrimary").await?;
    let answer = kubelet
        .write("InternalIP=172.16.0.21 InternalIP=172.17.5.21")
        .await?;
    answer.ok().map(drop)
}

pub async fn unconfigured_nics_come_first(cluster: &Cluster) -> Result<()> {
    show::heading("The cloud lists NICs that the host never brought up");
    let cloud = Writer {
        role: "cloud controller",
        actor: cluster.cloud_controller()?,
        node: "worker-2",
        cluster,
    };
    cloud
        .is_denied(
            "InternalIP=192.168.7.2 InternalIP=192.168.8.2 InternalIP=172.16.0.22",
            "NotPrimary",
        )
        .await
}

pub async fn a_service_ip_becomes_the_address(cluster: &Cluster) -> Result<()> {
    show::heading("The kubelet picks a Service's IP off an interface");
    Writer::kubelet(cluster, "worker-3")?
        .is_denied("InternalIP=10.96.0.1 Hostname=worker-3", "Reserved")
        .await
}

pub async fn none_becomes_the_host_name(cluster: &Cluster) -> Result<()> {
    show::heading("A script prints a missing value, and `None` becomes the host name");
    Writer::kubelet(cluster, "worker-4")?
        .is_denied("InternalIP=172.16.0.24 Hostname=None", "Malformed")
        .await
}

pub async fn a_node_asks_for_anothers_certificate(cluster: &Cluster) -> Result<()> {
    show::heading("A node asks for a certificate with its neighbour's IP");
    show::request(
        "kubelet",
        "serving CSR of worker-4 for worker-4, 172.16.0.23",
    );
    let csr = ask_serving(cluster, "worker-4", &["worker-4", "172.16.0.23"]).await?;
    show::pending(format!(
        "Event: {}",
        cluster.admin().event(&csr.name, "Taken").await?.message
    ));
    ensure!(
        !cluster.admin().is_approved(&csr).await?,
        "the CSR was approved"
    );
    Ok(())
}

pub async fn the_list_is_repaired(cluster: &Cluster) -> Result<()> {
    let answer = Writer::kubelet(cluster, "worker-1")?
        .write(&format!("{BOTH_NICS} Hostname=None"))
        .await?;
    let stored = cluster.admin().stored_addresses("worker-1").await?;
    show::note(format!("worker-1 now has {stored}"));
    ensure!(
        answer.is_success() && !answer.warnings.is_empty(),
        "expected a warning, not {answer}"
    );
    ensure!(
        stored == "InternalIP=172.16.0.21 InternalIP=172.17.5.21",
        "the list was not repaired"
    );
    Ok(())
}

/// Someone who writes one node's addresses.
struct Writer<'a> {
    cluster: &'a Cluster,
    role: &'static str,
    actor: Actor,
    node: &'static str,
}

impl<'a> Writer<'a> {
    fn kubelet(cluster: &'a Cluster, node: &'static str) -> Result<Self> {
        Ok(Self {
            cluster,
            role: "kubelet",
            actor: cluster.kubelet(node)?,
            node,
        })
    }

    async fn write(&self, addresses: &str) -> Result<Answer> {
        show::request(
            self.role,
            format!("PATCH nodes/{}/status {addresses}", self.node),
        );
        self.actor
            .set_addresses(self.node, addresses)
            .await
            .inspect(show::answer)
    }

    async fn is_denied(&self, addresses: &str, reason: &str) -> Result<()> {
        let before = self.cluster.admin().stored_addresses(self.node).await?;
        let answer = self.write(addresses).await?;
        ensure!(
            answer.code == 403 && answer.message().contains(reason),
            "expected {reason}, not {answer}"
        );
        ensure!(
            self.cluster.admin().stored_addresses(self.node).await? == before,
            "the Node was changed"
        );
        Ok(())
    }
}
