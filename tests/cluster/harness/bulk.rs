//! Makes objects by the hundred.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, header};

use super::{
    cluster::Cluster,
    csr::{CSRS, Csr, approval},
    node::Node,
};

/// How many requests are in flight at once. Each has its own connection.
pub const CONNECTIONS: usize = 16;

/// Runs `work` on every item, [`CONNECTIONS`] at a time, and returns the results in no particular order.
pub async fn in_parallel<I: IntoIterator, T>(
    items: I,
    work: impl AsyncFn(I::Item) -> Result<T>,
) -> Result<Vec<T>> {
    stream::iter(items)
        .map(|item| work(item))
        .buffer_unordered(CONNECTIONS)
        .try_collect()
        .await
}

impl Cluster {
    /// Submits a CSR as the node's kubelet, on the admin's connections: a client for each node would cost a handshake.
    pub async fn submit_as(&self, node: &str, csr: &Csr) -> Result<()> {
        let request = Request::post(CSRS)
            .header(header::CONTENT_TYPE, "application/json")
            .header("Impersonate-User", format!("system:node:{node}"))
            .header("Impersonate-Group", "system:nodes")
            .body(csr.object()?.to_string().into_bytes())?;
        self.admin().client().request_text(request).await?;
        Ok(())
    }

    /// The names of all approved CSRs.
    pub async fn approved_csrs(&self) -> Result<Vec<String>> {
        let csrs = self.admin().list(CSRS).await?;
        let approved = csrs.iter().filter(|csr| approval(csr).is_some());
        Ok(approved
            .filter_map(|csr| csr["metadata"]["name"].as_str().map(String::from))
            .collect())
    }
}

/// Gives the cluster 20 Nodes of 4,000 addresses. Returns a config of 5,000 grants to every node.
pub async fn make_heavy(cluster: &Cluster) -> Result<String> {
    let ip =
        |subnet: usize, index: usize| format!("10.{subnet}.{}.{}", index / 200, 1 + index % 200);
    in_parallel(0..20, async |node| {
        let ips: String = (0..4000)
            .map(|index| format!("InternalIP={} ", ip(100 + node, index)))
            .collect();
        let node = Node::new(&format!("heavy-{node}"), &ips);
        cluster.admin().register(&node).await?.ok()
    })
    .await?;
    let grants = (0..5000).map(|index| format!("- {{nodes: '*', networks: [{}]}}\n", ip(2, index)));
    Ok(format!("extraAddresses:\n{}", String::from_iter(grants)))
}
