//! Clients that are slow, silent, broken or greedy, against a nodevet that is held to the chart's memory limit.

mod bodies;
mod connections;
mod scrapers;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;
use tokio::{runtime, task::block_in_place};
use tokio_util::sync::CancellationToken;

use self::{bodies::*, connections::*, scrapers::*};
use crate::harness::{
    Cluster, Crd, Node, Nodevet,
    checks::checks,
    review,
    scene::Scene,
    tls_client::{Connection, connect},
    usage,
};

const HEAD: &str = "POST /validate HTTP/1.1\r\nHost: nodevet\r\nContent-Type: application/json\r\n";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn bad_clients_do_not_keep_good_ones_out() -> Result<()> {
    usage::raise_open_file_limit()?;

    let cluster = Cluster::builder().crds([Crd::MACHINE_API]).start().await?;
    // The cap also counts the unused part of each thread's stack.
    let nodevet = Nodevet::builder(&cluster)
        .env("TOKIO_WORKER_THREADS", "2")
        .start()
        .await?;
    nodevet.webhook().register(&cluster).await?;
    let cap = Some(memory_limit_mib()? << 20);
    let process = Pid::from_raw(nodevet.process.id().try_into()?);
    prlimit(
        Some(process.context("no process id")?),
        Resource::Data,
        Rlimit {
            current: cap,
            maximum: cap,
        },
    )?;

    let scene = Scene { nodevet, cluster };
    scene.host("steady", "10.0.0.1").await?;
    checks!(&scene;
        scrapers_that_never_read_share_one_answer,
        slow_and_silent_connections_are_closed,
        half_open_connections_are_released,
        failed_handshakes_are_counted_and_barely_logged,
        idle_connections_make_room_for_new_ones,
        deep_json_is_answered,
        many_8_mib_bodies_fit_under_the_cap,
        bodies_that_swell_when_parsed_fit_under_the_cap,
        an_unfinished_body_on_every_connection_fits_under_the_cap,
        a_host_with_256_addresses_is_ordinary,
        more_addresses_than_the_limit_are_refused,
    )
}

fn memory_limit_mib() -> Result<u64> {
    let values: Value =
        serde_saphyr::from_str(include_str!("../../../../charts/nodevet/values.yaml"))?;
    let limit = values["resources"]["limits"]["memory"]
        .as_str()
        .and_then(|limit| limit.strip_suffix("Mi"));
    Ok(limit
        .context("the chart has no memory limit in Mi")?
        .parse()?)
}

fn good_review() -> Value {
    review::of_status_update(
        &Node::new("steady", ""),
        &Node::new("steady", "InternalIP=10.0.0.1"),
    )
}

/// A good review on a new connection is allowed, and the process has stayed within its limit.
async fn still_serves(scene: &Scene) -> Result<()> {
    let mut connection = Connection::over(connect(&scene.nodevet).await?).await?;
    let reply = connection.validate(good_review().to_string()).await?.ok()?;
    ensure!(reply["response"]["allowed"] == true, "{reply}");
    let peak = usage::peak_mib(scene.nodevet.process.id())?;
    ensure!(peak < memory_limit_mib()? as f64, "it has used {peak} MiB");
    Ok(())
}

/// Runs `attack`, and sends good reviews for as long as it lasts.
///
/// The good client has its own thread. Behind a hundred busy ones it would be late enough to count as silent itself.
async fn serves_during<T>(scene: &Scene, attack: impl Future<Output = Result<T>>) -> Result<T> {
    let is_over = CancellationToken::new();
    let keep_asking = || {
        runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async {
                while !is_over.is_cancelled() {
                    still_serves(scene).await.context("a good review failed")?;
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                }
                anyhow::Ok(())
            })
    };
    let outcome = block_in_place(|| {
        std::thread::scope(|threads| {
            let good = threads.spawn(keep_asking);
            let end = is_over.clone().drop_guard();
            let outcome = runtime::Handle::current().block_on(attack);
            drop(end);
            good.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .and(outcome)
        })
    });
    still_serves(scene).await.and(outcome)
}
