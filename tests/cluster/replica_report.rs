//! What replicas say of themselves on the status Lease.

use anyhow::{Result, ensure};
use nodevet::{
    config_file::digest,
    k8s::replica_status::{self, Report},
};

use crate::harness::{Cluster, Crd, Nodevet, eventually, scene::add_host};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/nodevet-status";
const ELECTION: [&str; 4] = [
    "--leader-elect=true",
    "--leader-elect-resource-namespace=default",
    "--leader-elect-resource-name=nodevet",
    "--leader-elect-retry-period=500ms",
];

async fn reports(cluster: &Cluster, wanted: impl Fn(&[Report]) -> bool) -> Result<Vec<Report>> {
    eventually("the reports", async || {
        let reports =
            replica_status::read(&serde_json::from_value(cluster.admin().get(LEASE).await?)?);
        ensure!(wanted(&reports), "{reports:#?}");
        Ok(reports)
    })
    .await
}

#[tokio::test]
async fn each_replica_reports_itself_until_it_stops() -> Result<()> {
    let cluster = Cluster::builder().crds([Crd::MACHINE_API]).start().await?;
    add_host(&cluster, "w0", "10.0.0.1").await?;
    let start = |name| {
        Nodevet::builder(&cluster)
            .config("mode: warn")
            .args(ELECTION)
            .env("HOSTNAME", name)
            .start()
    };
    let mut first = start("a").await?;
    first.metric_becomes("nodevet_leader", &[], 1.0).await?;
    let second = start("b").await?;

    let both = reports(&cluster, |all| {
        all.len() == 2 && all.iter().all(|it| it.ready) && all[0].leader
    })
    .await?;
    assert_eq!(
        (&*both[1].name, both[1].leader, &*both[1].config.mode),
        ("b", false, "warn")
    );
    assert_eq!(both[1].config.digest, digest("mode: warn"));
    assert!(
        both[1]
            .certificate
            .as_ref()
            .is_some_and(|chain| chain.contains("BEGIN CERTIFICATE"))
    );
    let source = |name| {
        both[1]
            .sources
            .iter()
            .find(|it| it.name == name)
            .map(|it| (&*it.state, it.objects))
    };
    assert_eq!(source("nodes"), Some(("current", 1)));
    assert_eq!(source("machines.cluster.x-k8s.io"), Some(("absent", 0)));

    second.set_config("networks: {primary: [10.9.0.0/24]}")?;
    reports(&cluster, |all| {
        all[1]
            .problems
            .iter()
            .any(|problem| problem.contains("networks.primary"))
    })
    .await?;
    second.set_config("mode: strict")?;
    reports(&cluster, |all| {
        all[1]
            .config
            .error
            .as_ref()
            .is_some_and(|error| error.contains("strict"))
    })
    .await?;

    first.process.terminate().await?;
    reports(&cluster, |all| {
        all.len() == 1 && all[0].name == "b" && all[0].leader
    })
    .await
    .map(drop)
}
