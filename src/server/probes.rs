//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{approver::Backlog, inventory::Inventory, telemetry::Metrics, tls::Certificate};

pub struct Probes {
    pub inventory: Arc<Inventory>,
    pub backlog: Arc<Backlog>,
    pub metrics: Arc<Metrics>,
    /// `None` with the webhook off.
    pub certificate: Option<Arc<Certificate>>,
    pub is_leader: watch::Receiver<bool>,
    pub leaving: CancellationToken,
}

impl Probes {
    pub fn router(self) -> Router {
        Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .with_state(Arc::new(self))
    }
}

async fn metrics(State(probes): State<Arc<Probes>>) -> Result<impl IntoResponse, StatusCode> {
    probes.metrics.leader.set((*probes.is_leader.borrow()).into());
    probes.inventory.measure();
    probes.backlog.measure(&probes.inventory.config());
    let text = probes.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// An outage after the first sync leaves a replica ready: it can still refuse what is wrong on its face.
async fn readiness(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    let obstacle = match &probes.certificate {
        _ if probes.leaving.is_cancelled() => "shutting down\n",
        _ if !probes.inventory.health().borrow().has_synced() => "the inventory is not synced\n",
        Some(certificate) if !certificate.is_ready() => "the webhook has no certificate yet\n",
        _ => return (StatusCode::OK, "ok\n"),
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle)
}
