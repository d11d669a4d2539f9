//! Writes one approval.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{api::PostParams, core::Request};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Csr, csr_source};
use crate::{
    api::{ApiError, Connection, within},
    inventory::{Inventory, Live},
    policy::{Gate, Verdict},
};

/// Why a CSR that looked good was not approved.
pub(super) enum Setback {
    /// The stored Node or Machine is not what the cache says.
    Refuted(Box<Verdict>),
    Failed(ApiError),
}

/// The only writer of approvals.
pub struct Approvals {
    connection: Connection,
    inventory: Arc<Inventory>,
    live: Arc<Live>,
}

impl Approvals {
    /// Approves CSRs in this cluster.
    pub fn new(connection: Connection, inventory: Arc<Inventory>, live: Arc<Live>) -> Self {
        Self { connection, inventory, live }
    }

    /// With `is_dry_run`, does all but the write.
    pub(super) async fn approve(&self, csr: &Csr, verdict: &Verdict, is_dry_run: bool) -> Result<(), Setback> {
        if csr.gate == Gate::Client {
            self.confirm(csr, verdict).await?;
        }
        if is_dry_run { Ok(()) } else { self.write(csr, verdict).await.map_err(Setback::Failed) }
    }

    /// A client certificate is an identity, so no cache is trusted with it.
    async fn confirm(&self, csr: &Csr, cached: &Verdict) -> Result<(), Setback> {
        let fresh = self.live.reread(cached, true).await.map_err(Setback::Failed)?;
        let verdict = self.inventory.read_with(&fresh, |view| csr.judge(view));
        match verdict.matched.machine() {
            _ if !verdict.is_clean() => Err(Setback::Refuted(verdict.into())),
            Some(machine) if fresh.covers(machine) => Ok(()),
            _ => Err(Setback::Failed(ApiError::Refused { code: 409, message: "its Machine has just changed".into() })),
        }
    }

    /// The uid and resourceVersion make sure that it lands on the very request that was judged.
    async fn write(&self, csr: &Csr, verdict: &Verdict) -> Result<(), ApiError> {
        let mut conditions = csr.conditions.clone();
        conditions.push(json!({
            "type": "Approved",
            "status": "True",
            "reason": "NodeCSRApprove",
            "message": format!("Approved by nodevet for {verdict}"),
            "lastUpdateTime": Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        }));
        let body = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": csr.meta,
            "status": {"conditions": conditions},
        });
        let params = PostParams { field_manager: Some("nodevet".into()), ..PostParams::default() };
        let request = Request::new(csr_source(&self.connection).path("v1"))
            .replace_subresource("approval", &csr.meta.name, &params, body.to_string().into())
            .map_err(kube::Error::BuildRequest)?;
        within(self.connection.client().request::<IgnoredAny>(request)).await.map(drop)
    }
}
