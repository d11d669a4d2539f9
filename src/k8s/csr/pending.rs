//! A request to one of the two kubelet signers.

use std::{sync::Arc, time::Duration};

use data_encoding::HEXLOWER;
use serde_json::Value;

use super::pkcs10::BadRequest;
use crate::{
    k8s::client::{ApiSource, Connection, Meta},
    policy::{Config, Entry, Evidence, Gate, Identity, Need, NodeName, Request, Verdict, View},
    text,
};

/// How many SANs are kept of a CSR that is too large to keep.
const SAMPLE_SIZE: usize = 8;

/// All CSRs of a cluster.
pub fn csr_source(connection: &Connection) -> ApiSource {
    ApiSource::v1(
        connection,
        "certificates.k8s.io",
        "certificatesigningrequests",
    )
    .vital()
}

/// A request to one of the two kubelet signers.
pub struct Csr {
    /// Its metadata, which an approval must send back.
    pub meta: Meta,
    /// [`Gate::Serving`] or [`Gate::Client`].
    pub gate: Gate,
    /// The node that it is for, as far as that can be told.
    pub node: NodeName,
    pub(super) conditions: Vec<Value>,
    pub(super) sans: Result<Vec<Entry>, BadRequest>,
    pub(super) lifetime: Option<Duration>,
    pub(super) key: Option<Box<[u8]>>,
    pub(super) username: Arc<str>,
    pub(super) groups: Vec<String>,
    pub(super) is_whole: bool,
}

impl Csr {
    /// False for a client CSR that is somebody else's to approve, such as a renewal.
    pub fn is_covered(&self, config: &Config) -> bool {
        self.gate == Gate::Serving || config.node_client_cert.covers(&self.username, &self.groups)
    }

    /// False if parts are left out. It can then be refused, but never approved.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The policy's verdict, short of the renewal rule and DNS.
    pub fn verdict(&self, view: &View<'_>) -> Verdict {
        self.decide(view, &Evidence::default()).0
    }

    /// The policy's verdict so far, and what it needs to make that final.
    pub fn decide(&self, view: &View<'_>, evidence: &Evidence) -> (Verdict, Option<Need>) {
        let sans = match &self.sans {
            Ok(sans) => sans,
            Err(bad) => {
                return (
                    Verdict::bad_request(self.gate, self.node.clone(), bad.to_string()),
                    None,
                );
            }
        };
        let request = Request {
            gate: self.gate,
            node: &self.node,
            sans,
            created: self.meta.creation_timestamp,
            lifetime: self.lifetime,
        };
        view.review_csr(request, evidence)
    }

    /// Who asked.
    pub fn username(&self) -> &str {
        &self.username
    }

    /// The groups of who asked.
    pub fn groups(&self) -> &[String] {
        &self.groups
    }

    /// `sha256:` and the digest of its public key in DER. `None` if the request cannot be read.
    pub fn key_fingerprint(&self) -> Option<String> {
        Some(format!("sha256:{}", HEXLOWER.encode(self.key.as_ref()?)))
    }

    /// The lifetime that it asks for, in words.
    pub fn lifetime_text(&self) -> String {
        self.lifetime
            .map_or_else(|| "the signer's default".into(), text::duration)
    }

    /// Why no kubelet would have made it.
    pub fn bad_request(&self) -> Option<&BadRequest> {
        self.sans.as_ref().err()
    }

    /// A copy with only the SANs that tell why it waits. While they are refused, so is the whole.
    pub fn sample(&self, verdict: &Verdict) -> Self {
        let refused = verdict
            .violations
            .iter()
            .flat_map(|violation| &violation.entry);
        let sample = refused
            .chain(verdict.unchecked())
            .take(SAMPLE_SIZE)
            .cloned();
        Self {
            meta: self.meta.bare(),
            node: self.node.clone(),
            conditions: Vec::new(),
            sans: self
                .sans
                .as_ref()
                .map(|_| sample.collect())
                .map_err(Clone::clone),
            key: None,
            username: self.username.clone(),
            groups: Vec::new(),
            is_whole: false,
            ..*self
        }
    }

    /// The identity that approving it would give, under this key.
    pub fn identity(&self, key: &str, verdict: &Verdict) -> Option<Identity> {
        if self.gate != Gate::Client {
            return None;
        }
        Some(Identity {
            key: key.into(),
            node: self.node.clone(),
            machine: Some(verdict.matched.machine()?.to_string().into()),
            machine_uid: Some(verdict.matched.uid.clone()),
            created: self.meta.creation_timestamp,
        })
    }
}
