//! Confirms and writes one approval.

use crate::{
    controller::context::ClusterContext,
    k8s::{
        client::ApiError,
        csr::{Csr, approve_with_record},
    },
    policy::{Evidence, Need, Reread, Verdict, config::ApproverMode},
};

/// Why a CSR that looked good was not approved.
pub enum ApproveError {
    /// The stored Node or Machine is not what the cache says.
    Refused(Box<Verdict>),
    /// The CSR or its Machine has just changed, which the watch will report.
    Changed,
    Api(ApiError),
}

/// Takes a clean verdict, and first reads again what it rests on if the policy asks for that. A dry run stops there.
pub async fn approve(
    context: &ClusterContext,
    csr: &Csr,
    mut verdict: Verdict,
    needs: Option<Need>,
    mode: ApproverMode,
) -> Result<Verdict, ApproveError> {
    if needs == Some(Need::Reread) {
        let fresh = context
            .live
            .reread(&verdict, true)
            .await
            .map_err(ApproveError::Api)?;
        let evidence = Evidence {
            reread: Some(Reread::Done),
            ..Evidence::default()
        };
        let (confirmed, _) = context
            .inventory
            .read_with(&fresh, |view| csr.decide(view, &evidence));
        if !confirmed.is_clean() {
            return Err(ApproveError::Refused(confirmed.into()));
        }
        if confirmed.matched != verdict.matched {
            return Err(ApproveError::Changed);
        }
        verdict = confirmed;
    }
    if mode == ApproverMode::Active {
        match approve_with_record(&context.connection, csr, &verdict).await {
            Ok(()) => {}
            Err(ApiError::NotFound { .. } | ApiError::Refused { code: 409, .. }) => {
                return Err(ApproveError::Changed);
            }
            Err(error) => return Err(ApproveError::Api(error)),
        }
    }
    Ok(verdict)
}
