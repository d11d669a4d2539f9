//! One authority and the one certificate that it signs. The authority's key is never kept.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use time::OffsetDateTime;
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use super::trust::Trust;
use crate::controller::tls::certificate::Pair;

/// An API server whose clock is behind must accept a new certificate too.
const BACKDATING: Duration = Duration::from_hours(1);

/// The three PEM texts in the Secret.
#[derive(Clone, Default)]
pub struct Contents {
    /// The certificate's authority, and older ones while a replica may still depend on them.
    pub trust: Trust,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// [`Contents`] that can be served.
pub struct Generation {
    pub pair: Pair,
    pub authority: Trust,
    pub names: BTreeSet<String>,
    /// Two thirds through its own life, so that replicas with different `--tls-validity` agree.
    pub renew_at: Timestamp,
}

impl Contents {
    /// A new authority, and its certificate for `names`.
    pub fn issue(
        names: BTreeSet<String>,
        validity: Duration,
        now: Timestamp,
    ) -> Result<Self, rcgen::Error> {
        let issued =
            OffsetDateTime::from_unix_timestamp(now.as_second()).map_err(|_| rcgen::Error::Time)?;
        let expires = validity
            .try_into()
            .ok()
            .and_then(|validity| issued.checked_add(validity));
        let life = (issued - BACKDATING, expires.ok_or(rcgen::Error::Time)?);

        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(
            DnType::CommonName,
            format!("nodevet-ca@{}", now.as_millisecond()),
        );
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        (authority.not_before, authority.not_after) = life;
        let authority = CertifiedIssuer::self_signed(
            authority,
            KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
        )?;

        let mut leaf = CertificateParams::new(Vec::from_iter(names))?;
        leaf.distinguished_name.push(DnType::CommonName, "nodevet");
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        (leaf.not_before, leaf.not_after) = life;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(Self {
            trust: Trust::from_pem(authority.pem().as_bytes()),
            certificate: leaf.signed_by(&key, &authority)?.pem().into(),
            key: key.serialize_pem().into(),
        })
    }

    /// `None` unless the key fits the certificate and its authority is there.
    pub fn generation(&self) -> Option<Generation> {
        let pair = Pair::from_pem(&self.certificate, &self.key).ok()?;
        let (_, leaf) = parse_x509_certificate(pair.key.cert.first()?).ok()?;
        let authority = self.trust.issuer_of(&leaf)?;
        let names = leaf
            .subject_alternative_name()
            .ok()??
            .value
            .general_names
            .iter()
            .filter_map(name_of)
            .collect();
        let life = leaf.validity().not_after.timestamp() - leaf.validity().not_before.timestamp();
        let life = Duration::from_secs(life.try_into().ok()?).saturating_sub(BACKDATING);
        let renew_at = pair.validity.end.checked_sub(life / 3).ok()?;
        Some(Generation {
            pair,
            authority,
            names,
            renew_at,
        })
    }
}

impl Generation {
    /// Whether an API server whose clock says `now` accepts it.
    pub fn is_valid(&self, now: Timestamp) -> bool {
        self.pair.validity.contains(&now) && self.authority.is_valid(now)
    }

    /// Whether the certificate is for `name`, which may be an IP in any spelling.
    pub fn covers(&self, name: &str) -> bool {
        self.names.contains(
            &name
                .parse()
                .map_or_else(|_| name.to_owned(), |ip: IpAddr| ip.to_string()),
        )
    }
}

fn name_of(name: &GeneralName<'_>) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        GeneralName::IPAddress(bytes) => {
            let ip = <[u8; 4]>::try_from(*bytes)
                .map(IpAddr::from)
                .or(<[u8; 16]>::try_from(*bytes).map(IpAddr::from));
            Some(ip.ok()?.to_string())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_hours(24);
    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn issued() -> Contents {
        Contents::issue(["nodevet.nodevet.svc".to_owned()].into(), 90 * DAY, NOW).unwrap()
    }

    #[test]
    fn is_due_after_two_thirds_of_its_life() {
        let generation = issued().generation().unwrap();
        assert_eq!(
            (generation.renew_at, generation.pair.validity.end),
            (NOW + 60 * DAY, NOW + 90 * DAY)
        );
        assert_eq!(Vec::from_iter(generation.names), ["nodevet.nodevet.svc"]);
    }

    #[test]
    fn covers_the_names_that_it_was_issued_for() {
        let names = ["Nodevet.example", "10.0.0.5", "FD00:0::5"];
        let generation = Contents::issue(names.map(String::from).into(), DAY, NOW)
            .unwrap()
            .generation()
            .unwrap();
        assert!(
            names.iter().all(|name| generation.covers(name)) && !generation.covers("other.example")
        );
    }

    #[test]
    fn finds_its_authority_among_older_ones() {
        let new = issued();
        let overlapping = Contents {
            trust: issued().trust.with(&new.trust, NOW),
            ..new.clone()
        };
        assert_eq!(overlapping.generation().unwrap().authority, new.trust);
        assert_eq!(
            Trust::from_pem(&overlapping.trust.to_pem()),
            overlapping.trust
        );
    }

    #[test]
    fn an_expired_authority_is_not_carried_over() {
        let new = issued().trust;
        assert_eq!(new.clone().with(&issued().trust, NOW + 91 * DAY), new);
    }

    #[test]
    fn one_from_the_future_is_neither_valid_nor_carried_over() {
        let generation = issued().generation().unwrap();
        assert!(generation.is_valid(NOW - BACKDATING) && !generation.is_valid(NOW - DAY));
        assert_eq!(
            Trust::default().with(&generation.authority, NOW - DAY),
            Trust::default()
        );
    }

    #[test]
    fn rejects_parts_that_do_not_belong_together() {
        let broken = [
            Contents::default(),
            Contents {
                key: issued().key,
                ..issued()
            },
            Contents {
                trust: issued().trust,
                ..issued()
            },
            Contents {
                certificate: b"prose".into(),
                ..issued()
            },
        ];
        for (number, contents) in broken.iter().enumerate() {
            assert!(contents.generation().is_none(), "{number}");
        }
    }

    #[test]
    fn rejects_a_validity_beyond_the_calendar() {
        assert!(Contents::issue(BTreeSet::new(), Duration::MAX, NOW).is_err());
    }
}
