//! The default route moves to the storage card, so the kubelet reports an address that the API server cannot reach.

use anyhow::{Result, ensure};

use crate::{
    e2e::{
        check,
        guest::{NODE, Nic, PRIMARY_IP, STORAGE_IP},
        history::State,
        observe::{REGISTRATION, STATUS, reported},
        scene::Scene,
    },
    harness::{metrics::Metrics, node::NODES},
};

/// More than the 50 s after which the node lifecycle controller gives up on a silent node.
const PERIODS: usize = 6;

fn is_unharmed(state: &State) -> bool {
    state.addresses == reported(PRIMARY_IP) && state.ready == "True" && !state.unreachable
}

pub async fn breaks_the_node_without_nodevet(scene: &mut Scene) -> Result<()> {
    scene
        .begin("Without nodevet, the kubelet picks the storage card")
        .await?;
    scene.uninstall().await?;
    scene.guest.route_through(Nic::Storage).await?;
    scene.is_lost_on_the_storage_network().await?;
    check::says(scene, "Unreachable").await?;

    scene
        .begin("nodevet is installed under enforce, on that Node")
        .await?;
    scene.install("enforce", "failurePolicy=Ignore").await?;
    scene.violations_become(1.0).await?;
    scene.stores_a_heartbeat().await?;
    scene.guest.route_through(Nic::Primary).await?;
    scene.works_at(PRIMARY_IP).await?;
    scene.violations_become(0.0).await?;
    scene
        .node_stayed("Ready", |state| state.ready == "True")
        .await
}

pub async fn is_denied_on_a_running_node(scene: &mut Scene) -> Result<()> {
    scene
        .begin("Under enforce, a running kubelet picks the storage card")
        .await?;
    scene.guest.route_through(Nic::Storage).await?;
    measure_resending(scene, 403).await
}

/// Letting such a CREATE through would store the bad address if the Node were deleted at that moment.
pub async fn gets_the_webhooks_own_conflict(scene: &mut Scene) -> Result<()> {
    let mark = scene.begin("Still denied, the kubelet restarts").await?;
    scene.guest.stop_kubelet().await?;
    scene.guest.start_kubelet().await?;
    scene.wrote(&mark, REGISTRATION, 409, 1).await?;
    let server = Metrics::scrape(scene.cluster.admin()).await?;
    let conflicts = server.sum(
        "apiserver_admission_webhook_rejection_count",
        &[("rejection_code", "409")],
    );
    ensure!(
        conflicts == 1.0,
        "the webhook answered 409 {conflicts} times"
    );

    // A kubelet posts no status until it has registered.
    scene.wrote(&scene.mark().await?, STATUS, 403, 2).await?;
    ensure!(
        scene.writes(&mark, REGISTRATION, 409).await? == 1,
        "the kubelet tried to register again"
    );
    println!(
        "  the webhook answers its CREATE with 409 AlreadyExists, and it goes on with the stored Node"
    );
    scene.works_at(PRIMARY_IP).await?;
    scene
        .node_stayed("at its address", |state| {
            state.addresses == reported(PRIMARY_IP)
        })
        .await
}

/// The kubelet sends its conditions and its addresses in one write, so a plain denial loses both.
pub async fn holds_back_conditions_if_told_to(scene: &mut Scene) -> Result<()> {
    let mark = scene
        .begin("With keepConditions off, the host is away until it is marked unreachable")
        .await?;
    scene.install("enforce", "keepConditions=false").await?;
    scene.guest.stop_kubelet().await?;
    scene
        .node_becomes("unreachable", |state| {
            state.ready == "Unknown" && state.unreachable
        })
        .await?;
    println!("  Unknown and tainted after {} s", mark.seconds());
    let mark = scene.mark().await?;
    scene.guest.start_kubelet().await?;
    scene.wrote(&mark, STATUS, 403, 1).await?;
    scene.history.take().await?;
    scene.periods(PERIODS).await?;
    scene
        .node_stayed("Unknown", |state| {
            state.ready == "Unknown" && state.unreachable
        })
        .await?;
    let held_back = scene
        .nodevet
        .metric("nodevet_status_held_back_total", &[])
        .await?;
    ensure!(held_back > 0.0, "no metric shows it");
    println!(
        "  still Unknown and tainted {} s later, with {held_back} writes counted as held back",
        mark.seconds()
    );
    Ok(())
}

pub async fn keeps_conditions_by_default(scene: &mut Scene) -> Result<()> {
    scene
        .begin("Still under enforce, keepConditions is back at its default")
        .await?;
    scene.install("enforce", "failurePolicy=Ignore").await?;
    let mark = scene.mark().await?;
    scene.node_becomes("Ready", is_unharmed).await?;
    println!("  Ready and untainted after {} s", mark.seconds());

    let mark = scene.mark().await?;
    scene.guest.stop_runtime().await?;
    scene
        .node_becomes("NotReady", |state| state.ready == "False")
        .await?;
    println!(
        "  it loses its container runtime, and is NotReady after {} s",
        mark.seconds()
    );
    scene.guest.start_runtime().await?;
    scene.works_at(PRIMARY_IP).await?;
    scene
        .node_stayed("at its address", |state| {
            state.addresses == reported(PRIMARY_IP)
        })
        .await
}

pub async fn is_repaired_on_a_running_node(scene: &mut Scene) -> Result<()> {
    scene
        .begin("Under repair, the kubelet still picks the storage card")
        .await?;
    scene.install("repair", "failurePolicy=Ignore").await?;
    measure_resending(scene, 200).await
}

/// Counts what a kubelet that keeps sending the storage address causes, and checks that the Node is none the worse.
async fn measure_resending(scene: &Scene, code: u16) -> Result<()> {
    let admin = scene.cluster.admin();
    let events = async || {
        anyhow::Ok(
            admin
                .events_on(NODE)
                .await?
                .iter()
                .filter(|it| it.reason == "NotPrimary")
                .count(),
        )
    };
    let csrs = scene.csrs().await?.len();
    let events_before = events().await?;
    scene.wrote(&scene.mark().await?, STATUS, code, 1).await?;
    scene.periods(1).await?;

    let mark = scene.mark().await?;
    let log_lines = scene.nodevet.log().lines().count();
    scene.periods(PERIODS).await?;
    let writes = scene.writes(&mark, STATUS, code).await?;
    let log_lines = scene.nodevet.log().lines().count() - log_lines;
    let csrs = scene.csrs().await?.len() - csrs;
    let events = events().await? - events_before;
    let versions = scene.history.take().await?;
    println!(
        "  in {} s: {writes} status writes answered with {code}",
        mark.seconds()
    );
    println!(
        "  new versions of the Node: {}, CSRs: {csrs}, Events: {events}, log lines: {log_lines}",
        versions.len() - 1
    );

    ensure!(writes > 1, "the kubelet stopped sending the address");
    ensure!(
        versions.iter().all(is_unharmed),
        "the Node did not stay Ready at its address: {versions:#?}"
    );
    ensure!(csrs == 0, "the kubelet asked for a certificate");
    ensure!(
        events <= 1 && log_lines <= 1,
        "one fault is reported again and again"
    );
    scene.works_at(PRIMARY_IP).await
}

pub async fn is_kept_off_a_new_node(scene: &mut Scene) -> Result<()> {
    scene
        .begin("Under enforce, a kubelet with no Node yet picks the storage card")
        .await?;
    scene.install("enforce", "failurePolicy=Ignore").await?;
    scene.guest.stop_kubelet().await?;
    let path = format!("{NODES}/{NODE}");
    scene.cluster.admin().delete(&path).await?;
    let mark = scene.mark().await?;
    let csrs = scene.csrs().await?.len();
    scene.guest.start_kubelet().await?;
    scene.wrote(&mark, REGISTRATION, 403, 3).await?;
    ensure!(
        scene.cluster.admin().fetch(&path).await?.code == 404,
        "the Node was created"
    );
    println!("  its CREATE is denied and tried again; there is no Node");

    println!("\nUnder repair, it registers");
    scene.install("repair", "failurePolicy=Ignore").await?;
    let name_only = format!("Hostname={NODE}");
    scene
        .node_becomes("Ready with no IP", |state| {
            state.ready == "True" && state.addresses == name_only
        })
        .await?;
    scene.periods(2).await?;
    let answer = scene.call_kubelet().await?;
    ensure!(
        !answer.is_success(),
        "the API server reached a Node that has no IP"
    );
    ensure!(
        scene.csrs().await?.len() == csrs,
        "the kubelet asked for a certificate"
    );
    println!(
        "  Ready with only {name_only}, no new CSR, and nodes/{NODE}/proxy/healthz fails: {answer}"
    );

    scene.guest.route_through(Nic::Primary).await?;
    scene.works_at(PRIMARY_IP).await?;
    scene
        .node_stayed("off the storage network", |state| {
            !state.addresses.contains(STORAGE_IP)
        })
        .await
}
