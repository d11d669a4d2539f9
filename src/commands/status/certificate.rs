//! Whether the API server would accept the certificate that each replica serves.

use std::{collections::BTreeMap, error::Error, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::{
    line::{Component, StatusLine},
    server::Replicas,
    webhook::RegisteredWebhooks,
};
use crate::commands::terminal::{age, first_few};

const CERTIFICATE: Component = Component("certificate");

pub fn lines(replicas: &Replicas<'_>, webhooks: &RegisteredWebhooks) -> Vec<StatusLine> {
    let advice = &match &replicas.installation.flags.webhook.tls_secret {
        Some((namespace, name)) => format!(
            "nodevet keeps it itself: check that it may write Secret {namespace}/{name} and the \
             webhook configurations"
        ),
        None => "check what issues the certificate and injects its caBundle, as \
                 certificates.mode says"
            .into(),
    };
    for (name, client) in &webhooks.all {
        if ca_bundle(client).is_empty() {
            return vec![CERTIFICATE.bad(format!("{name} has no caBundle"), advice)];
        }
    }
    if let Some(why) = replicas.why_no_reports() {
        return vec![CERTIFICATE.unknown(why)];
    }
    let mut served: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for report in &replicas.reports {
        let chain = report.certificate.as_deref().unwrap_or_default();
        served.entry(chain).or_default().push(&report.name);
    }
    let judge = |(chain, names)| match verify(chain, webhooks, replicas.now) {
        Ok([from, until]) => {
            let left = until.duration_since(replicas.now);
            // Issuers renew with a third or a fifth of the time left.
            if left > until.duration_since(from) / 10 {
                return CERTIFICATE.ok(format!("valid until {until}, and the caBundle trusts it"));
            }
            let left = age(left.as_secs());
            CERTIFICATE.warning(
                format!("it expires in {left}, and is overdue for renewal"),
                advice,
            )
        }
        Err(problem) => CERTIFICATE.bad(format!("on {}: {problem}", first_few(names)), advice),
    };
    served.into_iter().map(judge).collect()
}

/// Returns when it begins and ends to be valid.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and no key is exchanged here"
)]
fn verify(
    chain: &str,
    webhooks: &RegisteredWebhooks,
    now: Timestamp,
) -> Result<[Timestamp; 2], Box<dyn Error>> {
    let chain = certificates(chain.as_bytes());
    let (leaf, issuers) = chain
        .split_first()
        .ok_or("there is no certificate to serve")?;
    let (_, x509) = x509_parser::parse_x509_certificate(leaf)?;
    let [from, until] = [x509.validity.not_before, x509.validity.not_after]
        .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
    if now < from {
        return Err(format!("it is not valid before {from}").into());
    }
    if now > until {
        return Err(format!("it expired at {until}").into());
    }
    let parsed = ParsedCertificate::try_from(leaf)?;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
    let algorithms = rustls::crypto::ring::default_provider()
        .signature_verification_algorithms
        .all;
    for (name, client) in &webhooks.all {
        let authorities = certificates(ca_bundle(client));
        // Go also trusts a certificate that is its own authority.
        if !authorities.contains(leaf) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities);
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, issuers, now, algorithms)
                .map_err(|error| format!("the caBundle of {name} does not trust it ({error})"))?;
        }
        let host = host(client).unwrap_or_default();
        if !ServerName::try_from(&*host).is_ok_and(|it| verify_server_name(&parsed, &it).is_ok()) {
            return Err(format!("it is not valid for {host}").into());
        }
    }
    Ok([from, until])
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn ca_bundle(client: &WebhookClientConfig) -> &[u8] {
    client.ca_bundle.as_ref().map_or(&[], |bundle| &bundle.0)
}

/// The name that the API server expects in the certificate.
fn host(client: &WebhookClientConfig) -> Option<String> {
    if let Some(service) = &client.service {
        return Some(format!("{}.{}.svc", service.name, service.namespace));
    }
    let url: http::Uri = client.url.as_ref()?.parse().ok()?;
    url.host().map(String::from)
}
