//! Writes a CSR's approval, with what an auditor needs to know of it, and reads that record back.

use kube::api::PostParams;
use serde::de::IgnoredAny;
use serde_json::json;
use tracing::info;

use super::{APPROVAL_REASON, Csr, csr_source};
use crate::{
    k8s::client::{ApiError, Connection, within},
    policy::{Gate, Source, Verdict},
    text,
};

const OPENING: &str = "Approved by nodevet for ";
/// The last field of a client CSR's record. It holds `NAMESPACE/NAME/UID`, and is read back after a restart.
const MACHINE_FIELD: &str = "; machine: ";
/// Room for some 500 names.
const MAX_NAMES_LENGTH: usize = 32 << 10;

/// Approves a CSR as the approver. The record goes into the CSR's condition and into the log, as printable text.
pub async fn approve_with_record(
    connection: &Connection,
    csr: &Csr,
    verdict: &Verdict,
) -> Result<(), ApiError> {
    let sans = verdict
        .accepted
        .iter()
        .map(|(san, source)| format!("{} ({source})", san.text()));
    let names = match csr.gate {
        Gate::Client => format!("system:node:{} ({})", csr.node, Source::Machine),
        _ => text::list(sans),
    };
    let names = text::clip(&names, MAX_NAMES_LENGTH);
    let requester = text::excerpt(&csr.username);
    let lifetime = csr.lifetime_text();
    let key = csr.key_fingerprint().unwrap_or_default();
    let mut message = format!(
        "{OPENING}{verdict}; requester: {requester}; lifetime: {lifetime}; key: {key}; names: {names}"
    );
    if let (Gate::Client, Some(machine)) = (csr.gate, verdict.matched.machine()) {
        message += &format!(
            "{MACHINE_FIELD}{machine}/{}",
            text::excerpt(&verdict.matched.uid)
        );
    }
    write_approval(connection, csr, APPROVAL_REASON, &message).await?;
    let name = text::excerpt(&csr.meta.name);
    info!(node = %csr.node, csr = name, requester, lifetime, key, names, "approved {} CSR {name} for {verdict}", csr.gate);
    Ok(())
}

/// The uid and resourceVersion make sure that the approval lands on the very request that was judged.
pub async fn write_approval(
    connection: &Connection,
    csr: &Csr,
    reason: &str,
    message: &str,
) -> Result<(), ApiError> {
    let mut conditions = csr.conditions.clone();
    conditions.push(json!({
        "type": "Approved",
        "status": "True",
        "reason": reason,
        "message": message,
        "lastUpdateTime": format!("{:.0}", connection.now()),
    }));
    let body = json!({
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": csr.meta,
        "status": {"conditions": conditions},
    });
    let params = PostParams {
        field_manager: Some("nodevet".into()),
        dry_run: false,
    };
    let request = csr_source(connection).request("v1");
    let request = request.replace_subresource(
        "approval",
        &csr.meta.name,
        &params,
        body.to_string().into(),
    )?;
    within(connection.client().request::<IgnoredAny>(request))
        .await
        .map(drop)
}

/// Whether the server or `nodevet recover` wrote this message.
pub fn is_by_nodevet(message: &str) -> bool {
    message.starts_with(OPENING) || message.starts_with("Approved with nodevet recover")
}

/// The Machine that an approval's message names, and that Machine's uid.
pub fn machine_in(message: &str) -> Option<(&str, Option<&str>)> {
    let record = message.strip_prefix(OPENING)?;
    if let Some((_, field)) = record.rsplit_once(MACHINE_FIELD)
        && !field.contains(' ')
    {
        let (machine, uid) = field.rsplit_once('/')?;
        return Some((machine, Some(uid)));
    }
    // Version 1 of the record names the Machine only in its first sentence.
    let (_node, rest) = record.strip_prefix("node ")?.split_once(' ')?;
    let (machine, _step) = rest.strip_prefix("(Machine ")?.split_once(", by ")?;
    Some((machine, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = "Approved by nodevet for node w0 (Machine machines/m0, by name); requester: me; \
        lifetime: the signer's default; key: sha256:00; names: system:node:w0 (listed on the Machine)";

    #[test]
    fn reads_both_versions_of_the_record() {
        assert_eq!(machine_in(VERSION_1), Some(("machines/m0", None)));
        let version_2 = format!("{VERSION_1}; machine: machines/m1/u-1");
        assert_eq!(machine_in(&version_2), Some(("machines/m1", Some("u-1"))));
    }

    #[test]
    fn a_requesters_name_is_no_field() {
        let forged = VERSION_1.replace(
            "requester: me",
            "requester: me; machine: machines/other/u-2",
        );
        assert_eq!(machine_in(&forged), Some(("machines/m0", None)));
        assert_eq!(
            machine_in("Approved by hand; machine: machines/m0/u-1"),
            None
        );
    }
}
