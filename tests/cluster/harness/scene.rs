//! A cluster with nodevet at both gates, and ways to know that nodevet has caught up.

use anyhow::Result;

use super::{
    Actor, Cluster, Crd, Csr, Machine, Node, Nodevet,
    actor::{Manifest, path_of},
    csr::CSRS,
    node::NODES,
    pki::random_hex,
};

/// What most checks share.
pub struct Scene {
    pub nodevet: Nodevet,
    pub cluster: Cluster,
}

impl Scene {
    /// Both Machine APIs, and nodevet with `config` behind both webhooks.
    pub async fn start(config: &str) -> Result<Self> {
        let cluster = Cluster::builder().crds(Crd::MACHINES).start().await?;
        let nodevet = Nodevet::builder(&cluster).config(config).start().await?;
        nodevet.webhook().mutating().register(&cluster).await?;
        Ok(Self { nodevet, cluster })
    }

    pub fn admin(&self) -> &Actor {
        self.cluster.admin()
    }

    /// Like [`add_host`], and waits until nodevet knows of it.
    pub async fn host(&self, name: &str, ip: &str) -> Result<Actor> {
        let kubelet = add_host(&self.cluster, name, ip).await?;
        self.caught_up().await?;
        Ok(kubelet)
    }

    /// Waits until nodevet has seen every Node and Machine API write so far.
    ///
    /// A watch keeps its order, so it is enough to see a marker come and go.
    pub async fn caught_up(&self) -> Result<()> {
        let sources = [
            (
                "machine.openshift.io",
                Crd::MACHINE_API.collection(),
                Machine::new("marker", "").manifest(),
            ),
            ("nodes", NODES.into(), Node::new("marker", "").manifest()),
        ];
        for (source, collection, marker) in sources {
            let count = self.admin().list(&collection).await?.len() as f64;
            let labels = [("source", source)];
            self.admin().put(&marker).await?;
            self.nodevet
                .metric_becomes("nodevet_inventory_objects", &labels, count + 1.0)
                .await?;
            self.admin().delete(&path_of(&marker)?).await?;
            self.nodevet
                .metric_becomes("nodevet_inventory_objects", &labels, count)
                .await?;
        }
        Ok(())
    }
}

/// Stores a Node with one IP and the Machine `NAME-machine` that is bound to it, and returns its kubelet.
pub async fn add_host(cluster: &Cluster, name: &str, ip: &str) -> Result<Actor> {
    let addresses = format!("InternalIP={ip}");
    cluster.admin().put(&machine_of(name, &addresses)).await?;
    cluster.admin().put(&Node::new(name, &addresses)).await?;
    cluster.kubelet(name)
}

/// The Machine that [`add_host`] stores, with other addresses.
pub fn machine_of(node: &str, addresses: &str) -> Machine {
    Machine::new(&format!("{node}-machine"), addresses).node(node)
}

/// Submits a serving CSR as the node's kubelet.
pub async fn ask_serving(cluster: &Cluster, node: &str, sans: &[&str]) -> Result<Csr> {
    let csr = Csr::serving(node, sans)?;
    cluster.kubelet(node)?.submit(&csr).await?;
    Ok(csr)
}

/// Submits a client CSR as OpenShift's bootstrapper.
pub async fn ask_client(cluster: &Cluster, node: &str) -> Result<Csr> {
    let csr = Csr::client(node)?;
    cluster.bootstrapper()?.submit(&csr).await?;
    Ok(csr)
}

/// Waits until the approver has dealt with a CSR that is newer than all others. This stands in for a sleep
/// wherever a test shows that nothing happens.
pub async fn approver_caught_up(cluster: &Cluster) -> Result<()> {
    let marker = ask_serving(
        cluster,
        &format!("marker-{}", random_hex(6)?),
        &["localhost"],
    )
    .await?;
    cluster.admin().outcome(&marker).await?;
    cluster
        .admin()
        .delete(&format!("{CSRS}/{}", marker.name))
        .await
}
