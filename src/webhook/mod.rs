//! The admission gate: an AdmissionReview comes in, and a verdict goes out.

mod body;
mod decision;
mod gate;
mod reply;
mod review;

use std::{sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
pub use gate::Webhook;

use crate::{api::ApiError, text};

/// Which webhook was called.
#[derive(Clone, Copy, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Route {
    Validate,
    Mutate,
    Keep,
}

/// Why a request gets no verdict. The API server's `failurePolicy` then decides.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Refusal {
    #[error("the body is not an AdmissionReview: {}", text::excerpt(.0))]
    BadRequest(String),
    #[error("the body is larger than the limit of {} MiB", body::LIMIT >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    SlowBody,
    #[error("too many large requests are under way")]
    Busy,
    #[error("cannot decide: the inventory is not synced")]
    NotSynced,
    #[error("cannot decide: {0}")]
    Unconfirmed(ApiError),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::SlowBody => StatusCode::REQUEST_TIMEOUT,
            Self::Busy | Self::NotSynced | Self::Unconfirmed(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, format!("{self}\n")).into_response()
    }
}

/// `POST` on `/validate`, `/mutate` and `/keep`.
pub fn router(webhook: Webhook) -> Router {
    let route = |route: Route| post(move |State(webhook), request| answer(webhook, route, request));
    Router::new()
        .route("/validate", route(Route::Validate))
        .route("/mutate", route(Route::Mutate))
        .route("/keep", route(Route::Keep))
        .with_state(Arc::new(webhook))
}

async fn answer(webhook: Arc<Webhook>, route: Route, request: Request) -> Result<Json<reply::Review>, Refusal> {
    let began = Instant::now();
    let read = webhook.bodies.read(request.into_body(), review::Request::parse).await;
    let request = read.inspect_err(|refusal| webhook.metrics.refused(refusal.into()))?;
    let reply = webhook.decide(route, &request).await;
    webhook.metrics.admission_duration.observe(began.elapsed().as_secs_f64());
    Ok(Json(reply?.to(request.uid)))
}
