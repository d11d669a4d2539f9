//! A new host joins with no human step.

use anyhow::{Result, ensure};

use crate::{
    e2e::{
        guest::{NODE, PRIMARY_IP},
        scene::{FQDN, Scene, machine},
    },
    harness::{
        cluster::NODEVET,
        csr::{CLIENT_SIGNER, SERVING_SIGNER},
        node::NODES,
    },
};

pub async fn joins_under_its_short_name(scene: &mut Scene) -> Result<()> {
    println!("{NODE} joins, though its Machine has no nodeRef and knows it only as {FQDN}");
    scene.install("enforce", "failurePolicy=Fail").await?;
    let mark = scene.mark().await?;
    scene.guest.start_kubelet().await?;
    scene.works_at(PRIMARY_IP).await?;
    let node = scene
        .cluster
        .admin()
        .get(&format!("{NODES}/{NODE}"))
        .await?;
    println!(
        "  kubelet {} took {} s",
        node["status"]["nodeInfo"]["kubeletVersion"],
        mark.seconds()
    );

    let csrs = scene.csrs().await?;
    let calls = scene.cluster.calls_by(NODEVET).await?;
    for signer in [CLIENT_SIGNER, SERVING_SIGNER] {
        let requests: Vec<_> = csrs
            .iter()
            .filter(|csr| csr["spec"]["signerName"] == signer)
            .collect();
        ensure!(
            requests.len() == 1,
            "the kubelet made {} requests to {signer}",
            requests.len()
        );
        let name = &requests[0]["metadata"]["name"];
        let spec = &requests[0]["spec"];
        let mut approvals = calls
            .iter()
            .filter(|call| call.resource.ends_with("/approval") && call.code == 200);
        ensure!(
            approvals.any(|call| *name == call.name),
            "nodevet did not approve {name}"
        );
        println!(
            "  nodevet approved {signer} for {}, usages {}",
            spec["username"], spec["usages"]
        );
    }

    // What the Machine API's own controller does once the Node exists.
    scene
        .cluster
        .admin()
        .put(&machine(PRIMARY_IP).node(NODE))
        .await
        .map(drop)
}
