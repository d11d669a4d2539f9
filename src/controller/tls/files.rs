//! A certificate in two files that someone else keeps: cert-manager, OpenShift's service CA, or the operator.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;
use tracing::warn;

use super::certificate::{Certificate, Pair, PairError};
use crate::{reload::Files, text::printable};

/// Why the files cannot be served.
#[derive(Debug, thiserror::Error)]
#[error("{flag} {}: {problem}", path.display())]
pub struct TlsFileError {
    flag: &'static str,
    path: PathBuf,
    problem: PairError,
}

/// A file, and the flag that names it.
type PemFile = (&'static str, PathBuf);

/// Takes the chain's file and the key's. Fills `certificate` at once, unless the pair is not valid yet. The returned future follows the files for ever, and
/// keeps the last good pair.
pub(crate) fn load(
    files: [(&'static str, &PathBuf); 2],
    certificate: Arc<Certificate>,
) -> Result<impl Future<Output = ()> + use<>, TlsFileError> {
    let [chain, key] = files.map(|(flag, path)| (flag, path.clone()));
    let mut files = Files::new([&chain.1, &key.1]);
    let mut held = offer(chain.0, read(&chain, &key)?, &certificate);
    Ok(async move {
        loop {
            let pair = tokio::select! {
                () = files.changed() => read(&chain, &key),
                pair = once_valid(held.clone()) => Ok(pair),
            };
            match pair {
                Ok(pair) => held = offer(chain.0, pair, &certificate),
                Err(error) => warn!(
                    "keeping the last good certificate: {}",
                    printable(&error.to_string())
                ),
            }
        }
    })
}

/// Serves `pair` unless that would do harm. Gives it back if its time is still to come.
fn offer(flag: &str, pair: Pair, certificate: &Certificate) -> Option<Pair> {
    let now = Timestamp::now();
    let begins = pair.validity.start;
    let expires = pair.validity.end;
    if now < begins {
        warn!(
            "{flag} is not yet valid, and is served from {begins}: if that is a surprise, check the clocks"
        );
        return Some(pair);
    }
    if expires <= now {
        if certificate.is_valid(now) {
            warn!("keeping the last good certificate: {flag} expired at {expires}");
            return None;
        }
        warn!("{flag} expired at {expires}, so no client can connect");
    }
    certificate.serve(&pair);
    None
}

/// It polls, because a timer does not follow a clock that is set.
async fn once_valid(held: Option<Pair>) -> Pair {
    let Some(pair) = held else {
        return std::future::pending().await;
    };
    while Timestamp::now() < pair.validity.start {
        sleep(Duration::from_millis(500)).await;
    }
    pair
}

fn read(chain: &PemFile, key: &PemFile) -> Result<Pair, TlsFileError> {
    let blame = |file: &PemFile, problem| TlsFileError {
        flag: file.0,
        path: file.1.clone(),
        problem,
    };
    let text = |file: &PemFile| fs::read(&file.1).map_err(|error| blame(file, error.into()));
    Pair::from_pem(&text(chain)?, &text(key)?).map_err(|error| match error {
        PairError::NoCertificate => blame(chain, error),
        _ => blame(key, error),
    })
}
