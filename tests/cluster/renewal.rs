//! The renewal rule: a kubelet that already serves a valid certificate may get the same names again.
//!
//! nodevet dials a Node's first InternalIP, so every Node here has 127.0.0.1 and the port of a listener of this test.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    checks::checks,
    cma_rbac::{self, USER, rule},
    harness::{
        Cluster, Crd, Node, Nodevet,
        csr::Outcome,
        pki::{Authority, Identity, kubelet_params},
        process::{Task, background},
        until,
    },
    scene::{Scene, ask_serving, machine_of},
};

#[tokio::test]
async fn a_serving_certificate_is_renewed_on_its_own_evidence() -> Result<()> {
    let cluster = Cluster::builder()
        .crds([Crd::MACHINE_API, Crd::NETWORK, Crd::HOST_SUBNET])
        .start()
        .await?;
    cluster.namespace("openshift-config-managed").await?;
    let bundle = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "openshift-config-managed", "name": "csr-controller-ca"},
        "data": {"ca-bundle.crt": Authority::new("retired")?.pem() + &cluster.authority().pem()},
    });
    let network = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "Network",
        "metadata": {"name": "cluster"},
        "spec": {},
        "status": {"networkType": "OpenShiftSDN"},
    });
    cluster.admin().put(&bundle).await?;
    cluster.admin().put(&network).await?;
    let kubeconfig = cma_rbac::grant(&cluster, &["machine.openshift.io"]).await?;
    cluster
        .grant(
            USER,
            Some("default"),
            json!([rule("", "events", &["create"])]),
        )
        .await?;
    let args = [
        "--api-group-version=machine.openshift.io",
        "--max-concurrent-reconciles=1",
    ];
    let nodevet = Nodevet::builder(&cluster)
        .kubeconfig(kubeconfig)
        .args(args)
        .start()
        .await?;
    let scene = Scene { nodevet, cluster };
    checks!(&scene;
        the_same_names_are_renewed_with_no_machine,
        a_new_name_is_not,
        a_foreign_expired_or_borrowed_certificate_proves_nothing,
        a_reserved_name_is_never_renewed,
        an_address_that_is_now_another_hosts_is_never_renewed,
        sdn_egress_ips_may_be_added,
        a_kubelet_is_not_dialled_when_its_machine_is_enough,
        silent_kubelets_do_not_hold_up_a_good_csr,
    )
}

/// A TLS listener in a kubelet's place.
struct Kubelet {
    port: u16,
    dials: Arc<AtomicUsize>,
    _server: Task,
}

impl Kubelet {
    /// With no identity, it accepts connections and says nothing.
    async fn listen(identity: Option<Identity>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let dials = Arc::<AtomicUsize>::default();
        let tls = identity.as_ref().map(Identity::acceptor).transpose()?;
        let counter = dials.clone();
        let server = background(async move {
            let mut held = Vec::new();
            while let Ok((stream, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::Relaxed);
                match &tls {
                    Some(tls) => drop(tls.accept(stream).await),
                    None => held.push(stream),
                }
            }
        });
        Ok(Self {
            port,
            dials,
            _server: server,
        })
    }

    fn node(&self, name: &str) -> Node {
        Node::new(name, "InternalIP=127.0.0.1").kubelet_port(self.port)
    }

    fn dials(&self) -> usize {
        self.dials.load(Ordering::Relaxed)
    }
}

/// Stores `node` with a kubelet that serves `identity`.
async fn serve(scene: &Scene, node: &str, identity: Identity) -> Result<Kubelet> {
    let kubelet = Kubelet::listen(Some(identity)).await?;
    scene.admin().put(&kubelet.node(node)).await?;
    scene.caught_up().await?;
    Ok(kubelet)
}

async fn serve_valid(scene: &Scene, node: &str, sans: &[&str]) -> Result<Kubelet> {
    serve(
        scene,
        node,
        scene
            .cluster
            .authority()
            .issue(&kubelet_params(node, sans)?)?,
    )
    .await
}

async fn renewed(scene: &Scene, node: &str, sans: &[&str]) -> Result<()> {
    scene
        .admin()
        .approved(&ask_serving(&scene.cluster, node, sans).await?)
        .await
}

/// The Event may come before the rule is tried, so this also waits for a later renewal that does succeed.
async fn not_renewed(scene: &Scene, node: &str, sans: &[&str]) -> Result<()> {
    let csr = ask_serving(&scene.cluster, node, sans).await?;
    scene.admin().outcome(&csr).await?;
    let witness = format!("witness-{}", csr.name);
    let _kubelet = serve_valid(scene, &witness, &[&witness]).await?;
    renewed(scene, &witness, &[&witness]).await?;
    ensure!(
        matches!(scene.admin().outcome(&csr).await?, Outcome::Pending(_)),
        "{node} was renewed for {sans:?}"
    );
    Ok(())
}

async fn the_same_names_are_renewed_with_no_machine(scene: &Scene) -> Result<()> {
    let _kubelet = serve_valid(scene, "upi", &["upi", "upi.lab.example", "10.0.0.1"]).await?;
    renewed(scene, "upi", &["10.0.0.1", "upi.lab.example", "upi"]).await
}

async fn a_new_name_is_not(scene: &Scene) -> Result<()> {
    let _kubelet = serve_valid(scene, "greedy", &["greedy", "10.0.1.1"]).await?;
    not_renewed(scene, "greedy", &["greedy", "10.0.1.1", "10.0.1.2"]).await?;
    not_renewed(scene, "greedy", &["greedy", "www.shop.example", "10.0.1.1"]).await
}

async fn a_foreign_expired_or_borrowed_certificate_proves_nothing(scene: &Scene) -> Result<()> {
    let authority = scene.cluster.authority();
    let sans = ["10.0.2.1"];
    let mut expired = kubelet_params("expired", &sans)?;
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    for (node, identity) in [
        (
            "foreign",
            Authority::new("test-cluster")?.issue(&kubelet_params("foreign", &sans)?)?,
        ),
        ("expired", authority.issue(&expired)?),
        (
            "borrowed",
            authority.issue(&kubelet_params("neighbour", &sans)?)?,
        ),
    ] {
        let kubelet = serve(scene, node, identity).await?;
        not_renewed(scene, node, &sans).await?;
        assert!(kubelet.dials() > 0, "{node} was never asked");
    }
    Ok(())
}

async fn a_reserved_name_is_never_renewed(scene: &Scene) -> Result<()> {
    let sans = ["kubernetes.default.svc", "10.0.3.1"];
    let _kubelet = serve_valid(scene, "impostor", &sans).await?;
    not_renewed(scene, "impostor", &sans).await
}

async fn an_address_that_is_now_another_hosts_is_never_renewed(scene: &Scene) -> Result<()> {
    scene
        .admin()
        .put(&machine_of("successor", "InternalIP=10.0.4.1"))
        .await?;
    let _kubelet = serve_valid(scene, "predecessor", &["10.0.4.1"]).await?;
    not_renewed(scene, "predecessor", &["10.0.4.1"]).await
}

async fn sdn_egress_ips_may_be_added(scene: &Scene) -> Result<()> {
    let subnet = json!({
        "apiVersion": "network.openshift.io/v1",
        "kind": "HostSubnet",
        "metadata": {"name": "sdn"},
        "host": "sdn",
        "hostIP": "10.0.5.1",
        "subnet": "10.128.0.0/23",
        "egressIPs": ["10.0.5.60"],
        "egressCIDRs": ["10.0.6.0/24"],
    });
    scene.admin().put(&subnet).await?;
    let _kubelet = serve_valid(scene, "sdn", &["sdn", "10.0.5.1"]).await?;
    renewed(scene, "sdn", &["sdn", "10.0.5.1", "10.0.5.60", "10.0.6.7"]).await?;
    not_renewed(scene, "sdn", &["sdn", "10.0.5.1", "10.0.5.61"]).await
}

async fn a_kubelet_is_not_dialled_when_its_machine_is_enough(scene: &Scene) -> Result<()> {
    scene
        .admin()
        .put(&machine_of("known", "InternalIP=10.0.7.1"))
        .await?;
    let kubelet = serve_valid(scene, "known", &["10.0.7.1"]).await?;
    renewed(scene, "known", &["10.0.7.1"]).await?;
    assert_eq!(kubelet.dials(), 0);
    Ok(())
}

async fn silent_kubelets_do_not_hold_up_a_good_csr(scene: &Scene) -> Result<()> {
    const SILENT: usize = 100;
    let kubelet = Kubelet::listen(None).await?;
    scene
        .admin()
        .put(&machine_of("prompt", "InternalIP=10.0.8.1"))
        .await?;
    let names: Vec<_> = (0..SILENT).map(|index| format!("silent-{index}")).collect();
    for name in names.iter().map(String::as_str).chain(["prompt"]) {
        scene.admin().register(&kubelet.node(name)).await?.ok()?;
    }
    scene.caught_up().await?;
    for name in &names {
        ask_serving(&scene.cluster, name, &[name]).await?;
    }
    until("the first dial", async || Ok(kubelet.dials() > 0)).await?;

    renewed(scene, "prompt", &["10.0.8.1"]).await?;
    assert!(
        kubelet.dials() < SILENT,
        "the good CSR waited for every dial"
    );
    Ok(())
}
