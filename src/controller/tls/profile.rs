//! The versions, cipher suites and curves that the webhook accepts.

use std::sync::Arc;

use rustls::{
    ServerConfig, crypto::CryptoProvider, server::danger::ClientCertVerifier, version::TLS13,
};
use tokio_rustls::TlsAcceptor;

use super::{
    Certificate,
    go_names::{self, WireId},
};

/// The TLS flags. Each one only narrows what rustls offers, so an algorithm that it lacks is passed over.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Profile {
    /// The oldest TLS version, VersionTLS12 or VersionTLS13. Older ones are never served
    #[arg(long, value_name = "VERSION", value_parser = go_names::version)]
    tls_min_version: Option<WireId>,

    /// TLS 1.2 cipher suites, by Go's names, with commas
    #[arg(long, value_name = "SUITES", value_delimiter = ',', value_parser = go_names::cipher_suite)]
    tls_cipher_suites: Vec<WireId>,

    /// Key exchange curves, by Go's names or numbers, with commas
    #[arg(long, value_name = "CURVES", value_delimiter = ',', value_parser = go_names::curve)]
    tls_curve_preferences: Vec<WireId>,
}

/// Why the flags allow no connection at all.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(
        "--tls-curve-preferences names no curve that nodevet has: add X25519, CurveP256 or CurveP384"
    )]
    NoCurve,
    #[error("--tls-min-version and --tls-cipher-suites leave nothing to serve: {0}")]
    Unusable(rustls::Error),
}

impl Profile {
    /// It serves whatever `certificate` holds at each handshake.
    pub(crate) fn acceptor(
        &self,
        certificate: Arc<Certificate>,
        clients: Arc<dyn ClientCertVerifier>,
    ) -> Result<TlsAcceptor, ProfileError> {
        let mut config = ServerConfig::builder_with_provider(self.narrowed()?.into())
            .with_safe_default_protocol_versions()
            .map_err(ProfileError::Unusable)?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(certificate);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }

    fn narrowed(&self) -> Result<CryptoProvider, ProfileError> {
        let speaks_tls12 = self.tls_min_version.flatten() < Some(TLS13.version.into());
        let mut provider = super::provider();
        // As in Go, the list of suites has no say in TLS 1.3.
        provider.cipher_suites.retain(|suite| {
            suite.tls13().is_some()
                || (speaks_tls12 && allows(&self.tls_cipher_suites, suite.suite().into()))
        });
        provider
            .kx_groups
            .retain(|group| allows(&self.tls_curve_preferences, group.name().into()));
        if provider.kx_groups.is_empty() {
            Err(ProfileError::NoCurve)
        } else {
            Ok(provider)
        }
    }
}

fn allows(list: &[WireId], id: u16) -> bool {
    list.contains(&Some(id)) || list.iter().all(Option::is_none)
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};
    use rustls::{CipherSuite, NamedGroup};

    use super::*;

    fn parse(args: &[&str]) -> Result<Profile, clap::Error> {
        let command = Profile::augment_args(Command::new("nodevet").no_binary_name(true));
        Profile::from_arg_matches(&command.try_get_matches_from(args)?)
    }

    fn tls12_suites(args: &[&str]) -> Vec<CipherSuite> {
        let suites = parse(args).unwrap().narrowed().unwrap().cipher_suites;
        assert_eq!(
            suites
                .iter()
                .filter(|suite| suite.tls13().is_some())
                .count(),
            3
        );
        suites
            .iter()
            .filter(|suite| suite.tls13().is_none())
            .map(|suite| suite.suite())
            .collect()
    }

    #[test]
    fn empty_values_narrow_nothing() {
        let empty = [
            "--tls-min-version=",
            "--tls-cipher-suites=",
            "--tls-curve-preferences=",
        ];
        assert_eq!(tls12_suites(&empty).len(), 6);
        assert_eq!(
            parse(&empty).unwrap().narrowed().unwrap().kx_groups.len(),
            3
        );
    }

    #[test]
    fn only_the_newest_minimum_turns_tls12_off() {
        assert_eq!(tls12_suites(&["--tls-min-version=VersionTLS10"]).len(), 6);
        assert_eq!(tls12_suites(&["--tls-min-version=VersionTLS13"]), []);
    }

    #[test]
    fn every_tls12_suite_of_rustls_is_chosen_by_its_name() {
        for suite in tls12_suites(&[]) {
            let flag = format!("--tls-cipher-suites=TLS_RSA_WITH_AES_128_CBC_SHA,{suite:?}");
            assert_eq!(tls12_suites(&[&flag]), [suite]);
        }
    }

    #[test]
    fn curves_go_by_name_or_number() {
        let groups = parse(&["--tls-curve-preferences=X25519MLKEM768,29,CurveP384"])
            .unwrap()
            .narrowed()
            .unwrap();
        let names: Vec<_> = groups.kx_groups.iter().map(|group| group.name()).collect();
        assert!(
            names.len() == 2
                && names.contains(&NamedGroup::X25519)
                && names.contains(&NamedGroup::secp384r1)
        );
        let none = parse(&["--tls-curve-preferences=CurveP521"]).unwrap();
        assert!(matches!(none.narrowed(), Err(ProfileError::NoCurve)));
    }

    #[test]
    fn rejects_an_unknown_name_and_names_the_flag() {
        for flag in [
            "--tls-min-version",
            "--tls-cipher-suites",
            "--tls-curve-preferences",
        ] {
            assert!(
                parse(&[&format!("{flag}=modern")])
                    .unwrap_err()
                    .to_string()
                    .contains(flag)
            );
        }
    }
}
