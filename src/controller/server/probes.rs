//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::{Arc, Weak};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::IntoResponse,
    routing::get,
};
use tokio::{runtime::Handle, sync::Mutex};

use super::{role::RunningServer, scrapers::Scrapers};

/// While this many renderings of the metrics are still being sent, further clients share the newest.
const MAX_PAGES: usize = 4;
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Probes {
    server: RunningServer,
    /// `None` lets everyone scrape.
    scrapers: Option<Scrapers>,
    pages: Mutex<Vec<Weak<String>>>,
    /// Where the clusters' work runs.
    main_runtime: Handle,
}

struct SharedText(Arc<String>);

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// Call it on the main runtime.
pub fn router(server: RunningServer, scrapers: Option<Scrapers>) -> Router {
    let probes = Probes {
        server,
        scrapers,
        pages: Mutex::default(),
        main_runtime: Handle::current(),
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(Arc::new(probes))
}

impl Probes {
    async fn page(&self) -> Option<Arc<String>> {
        let mut pages = self.pages.lock().await;
        pages.retain(|page| page.strong_count() > 0);
        if let Some(newest) = pages.get(MAX_PAGES - 1).and_then(Weak::upgrade) {
            return Some(newest);
        }
        self.server
            .metrics
            .leader
            .set((*self.server.is_leader.borrow()).into());
        // It may wait for a busy cluster's inventory, and the probes and the Lease share this thread.
        let role = self.server.role.clone();
        let rendered = self
            .main_runtime
            .spawn(async move { role.render_metrics() });
        let page = Arc::new(rendered.await.ok()?.ok()?);
        pages.push(Arc::downgrade(&page));
        Some(page)
    }
}

async fn metrics(
    State(probes): State<Arc<Probes>>,
    request: Parts,
) -> Result<impl IntoResponse, StatusCode> {
    if let Some(scrapers) = &probes.scrapers {
        scrapers.admit(&request).await?;
    }
    let page = probes
        .page()
        .await
        .ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        [(CONTENT_TYPE, OPENMETRICS)],
        Bytes::from_owner(SharedText(page)),
    ))
}

async fn readiness(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    if probes.server.leaving.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n");
    }
    match probes.server.role.obstacle() {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle),
        None => (StatusCode::OK, "ok\n"),
    }
}
