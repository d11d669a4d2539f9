//! The admission webhook: an AdmissionReview comes in, and the policy's answer goes out.
//!
//! `body` and `request` read the review, `nodes` or `joins` asks the policy, and `reply` writes the response.

mod body;
mod error;
mod joins;
mod nodes;
mod reply;
mod request;

use std::{sync::Arc, time::Instant};

use axum::{Json, Router, body::Body, routing::post};

use self::{
    body::BodyReader,
    error::WebhookError,
    joins::JoinGuard,
    nodes::NodeGate,
    reply::{Reply, ReplyEnvelope},
    request::Subject,
};
use crate::{controller::context::ClusterContext, policy::Route};

struct Webhook {
    context: Arc<ClusterContext>,
    bodies: BodyReader,
    nodes: NodeGate,
    joins: JoinGuard,
}

/// `POST` on `/validate`, `/mutate` and `/keep`.
pub fn router(context: &Arc<ClusterContext>) -> Router {
    let webhook = Arc::new(Webhook {
        context: context.clone(),
        bodies: BodyReader::default(),
        nodes: NodeGate::new(context.clone()),
        joins: JoinGuard::new(context.clone()),
    });
    let handler = |route| {
        let webhook = webhook.clone();
        post(move |body| webhook.answer(route, body))
    };
    Router::new()
        .route("/validate", handler(Route::Validate))
        .route("/mutate", handler(Route::Mutate))
        .route("/keep", handler(Route::Keep))
}

impl Webhook {
    async fn answer(
        self: Arc<Self>,
        route: Route,
        body: Body,
    ) -> Result<Json<ReplyEnvelope>, WebhookError> {
        let began = Instant::now();
        let metrics = &self.context.metrics;
        let review = match self.bodies.read(body).await {
            Ok(review) => review,
            Err(error) => {
                metrics.refused((&error).into());
                return Err(error);
            }
        };
        let reply = match &review.subject {
            Subject::Node(write) => self.nodes.review(route, &review, write).await,
            Subject::Join(join) if route == Route::Validate => {
                self.joins.review(&review, join).await
            }
            Subject::Join(_) | Subject::Other => Ok(Reply::allow(&[])),
        };
        metrics
            .admission_duration
            .observe(began.elapsed().as_secs_f64());
        Ok(Json(reply?.addressed_to(review.uid)))
    }
}
