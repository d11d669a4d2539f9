//! `nodesWithoutMachine.resolve`, with the system's own resolver.

use anyhow::Result;

use crate::{
    harness::{Cluster, Crd, Node, Nodevet, resolver::Resolver, until},
    scene::{add_host, ask_serving},
};

const CONFIG: &str = "nodesWithoutMachine: {approveIn: [10.0.0.0/24], resolve: true}";

#[tokio::test]
async fn a_failed_lookup_is_no_verdict_and_every_lookup_is_tried_again() -> Result<()> {
    let cluster = Cluster::builder().crds(Crd::MACHINES).start().await?;
    let admin = cluster.admin();
    let resolver = Resolver::new(cluster.folder())?.with_dead_server()?;
    admin.put(&Node::new("edge", "InternalIP=10.0.0.1")).await?;
    add_host(&cluster, "w0", "10.0.0.2").await?;
    let nodevet = Nodevet::builder(&cluster)
        .config(CONFIG)
        .resolver(&resolver)
        .start()
        .await?;

    let csr = ask_serving(&cluster, "edge", &["edge", "10.0.0.1"]).await?;
    let errors = [("gate", "serving"), ("outcome", "error")];
    until("an error", async || {
        Ok(nodevet.metric("nodevet_decisions_total", &errors).await? > 0.0)
    })
    .await?;
    nodevet.process.logged("cannot resolve edge").await?;
    admin
        .approved(&ask_serving(&cluster, "w0", &["w0", "10.0.0.2"]).await?)
        .await?;
    assert!(admin.events_on(&csr.name).await?.is_empty() && !admin.is_approved(&csr).await?);

    resolver.set_hosts("10.0.0.9 edge\n")?;
    admin.event(&csr.name, "NotInDNS").await?;
    resolver.set_hosts("10.0.0.1 edge\n")?;
    admin.approved(&csr).await
}
