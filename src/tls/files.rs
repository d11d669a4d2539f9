//! A certificate in two files that someone else keeps: cert-manager, OpenShift's service CA, or the operator.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tracing::warn;

use super::certificate::{Certificate, Pair, PairError};
use crate::{reload::Files, text::printable};

/// Why the files cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--tls-cert-file {}: {problem}", path.display())]
    Certificate { path: PathBuf, problem: Problem },
    #[error("--tls-private-key-file {}: {problem}", path.display())]
    Key { path: PathBuf, problem: Problem },
}

/// What is wrong with one of the files.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Unusable(#[from] PairError),
}

/// Fills `certificate` at once. The returned future follows the files for ever, and keeps the last good pair.
pub fn load(
    cert_path: PathBuf,
    key_path: PathBuf,
    certificate: Arc<Certificate>,
) -> Result<impl Future<Output = ()>, Error> {
    let mut files = Files::new([&cert_path, &key_path]);
    certificate.serve(&read(&cert_path, &key_path)?);
    Ok(async move {
        loop {
            files.changed().await;
            match read(&cert_path, &key_path) {
                Ok(pair) => certificate.serve(&pair),
                Err(error) => warn!("keeping the last good certificate: {}", printable(&error.to_string())),
            }
        }
    })
}

fn read(cert_path: &Path, key_path: &Path) -> Result<Pair, Error> {
    let in_certificate = |problem| Error::Certificate { path: cert_path.into(), problem };
    let in_key = |problem| Error::Key { path: key_path.into(), problem };
    let chain = fs::read(cert_path).map_err(|error| in_certificate(error.into()))?;
    let key = fs::read(key_path).map_err(|error| in_key(error.into()))?;
    Pair::from_pem(&chain, &key).map_err(|error| match error {
        PairError::NoCertificate => in_certificate(error.into()),
        PairError::NoKey | PairError::Unusable(_) => in_key(error.into()),
    })
}
