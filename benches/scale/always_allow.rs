//! The floor of the webhook: the same HTTP and TLS crates, in a process of its own, with no policy.

use std::{env, process::Command};

use anyhow::Result;
use axum::{Json, Router, routing::post};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::{
    Cluster,
    pki::{Identity, random_hex},
    port::Port,
    process::Process,
    tls_client::{Connection, connect_to},
    webhook::Webhook,
};

/// The argument that makes the benchmark's binary this server.
pub const MODE: &str = "--always-allow";

pub struct AlwaysAllow {
    pub process: Process,
    port: Port,
}

impl AlwaysAllow {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let (port, Identity { certificate, key }) = (
            Port::reserve()?,
            cluster.authority().serving(&["127.0.0.1"])?,
        );
        let mut command = Command::new(env::current_exe()?);
        command
            .args([MODE, &port.to_string()])
            .env("CERTIFICATE", certificate)
            .env("KEY", key);
        let mut process = Process::spawn(
            command,
            &cluster
                .folder()
                .join(format!("floor-{}.log", random_hex(6)?)),
        )?;
        process
            .wait_ready(async || {
                connect_to(port.address(), cluster.authority())
                    .await
                    .map(drop)
            })
            .await?;
        Ok(Self { process, port })
    }

    pub fn webhook(&self, cluster: &Cluster) -> Webhook {
        Webhook::new(
            &format!("https://{}", self.port),
            &cluster.authority().pem(),
        )
    }

    pub async fn connect(&self, cluster: &Cluster) -> Result<Connection> {
        Connection::over(connect_to(self.port.address(), cluster.authority()).await?).await
    }
}

/// The reply must repeat the uid, so that much has to be parsed.
#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
}

async fn allow(Json(review): Json<Review>) -> Json<Value> {
    let response = json!({"uid": review.request.uid, "allowed": true});
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}

#[tokio::main]
pub async fn serve(address: &str) -> Result<()> {
    let tls = Identity {
        certificate: env::var("CERTIFICATE")?,
        key: env::var("KEY")?,
    }
    .acceptor()?;
    let service = TowerToHyperService::new(Router::new().route("/validate", post(allow)));
    let listener = TcpListener::bind(address).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let handshake = tls.accept(stream);
        let service = service.clone();
        tokio::spawn(async move {
            anyhow::Ok(
                http1::Builder::new()
                    .serve_connection(TokioIo::new(handshake.await?), service)
                    .await?,
            )
        });
    }
}
