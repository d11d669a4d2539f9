//! Asks the system's resolver, for `nodesWithoutMachine.resolve`.

use std::{
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use dns_lookup::{AddrInfoHints, LookupErrorKind, SockType, getaddrinfo};
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

use crate::{
    limits::{Budget, Rate},
    policy::{DnsAnswers, DnsName, NodeName},
};

/// For all the names of one CSR.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_NAMES: usize = 32;
const MAX_THREADS: usize = 64;
const LOOKUPS_PER_NODE: Rate = Rate {
    burst: 8,
    refill: Duration::from_secs(2),
};
const LOOKUPS: Rate = Rate {
    burst: 5000,
    refill: Duration::from_millis(10),
};

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("cannot resolve {0}: {1}")]
    Failed(DnsName, io::Error),
    #[error("the resolver did not answer in time")]
    Timeout,
    #[error("it has more than the limit of {MAX_NAMES} names to resolve")]
    TooManyNames,
    #[error("too many lookups are under way")]
    Busy,
}

pub struct Resolver {
    threads: Arc<Semaphore>,
    budget: Budget,
}

impl Default for Resolver {
    fn default() -> Self {
        Self {
            threads: Arc::new(Semaphore::new(MAX_THREADS)),
            budget: Budget::new(LOOKUPS_PER_NODE, LOOKUPS),
        }
    }
}

impl Resolver {
    pub async fn resolve(
        &self,
        node: &NodeName,
        names: Vec<DnsName>,
    ) -> Result<DnsAnswers, LookupError> {
        if names.len() > MAX_NAMES {
            return Err(LookupError::TooManyNames);
        }
        if !self.budget.spend(node) {
            return Err(LookupError::Busy);
        }
        let lookup = async {
            let turn = self.threads.clone().acquire_owned().await;
            let (sender, answers) = oneshot::channel();
            // A lookup cannot be cancelled, and on tokio's threads one that hangs would hold up a shutdown.
            let thread =
                thread::Builder::new().spawn(move || drop((sender.send(look_up(names)), turn)));
            thread.map_err(|_| LookupError::Busy)?;
            answers.await.map_err(|_| LookupError::Busy)?
        };
        timeout(TIMEOUT, lookup)
            .await
            .map_err(|_| LookupError::Timeout)?
    }
}

fn look_up(names: Vec<DnsName>) -> Result<DnsAnswers, LookupError> {
    let began = Instant::now();
    let hints = AddrInfoHints {
        socktype: SockType::Stream.into(),
        ..AddrInfoHints::default()
    };
    let one = |name: DnsName| {
        if began.elapsed() > TIMEOUT {
            return Err(LookupError::Timeout);
        }
        match getaddrinfo(Some(name.as_str()), None, Some(hints)) {
            Ok(answers) => Ok((
                name,
                answers
                    .flatten()
                    .map(|answer| answer.sockaddr.ip())
                    .collect(),
            )),
            Err(error)
                if matches!(
                    error.kind(),
                    LookupErrorKind::NoName | LookupErrorKind::NoData
                ) =>
            {
                Ok((name, Vec::new()))
            }
            Err(error) => Err(LookupError::Failed(name, io::Error::from(error))),
        }
    };
    names.into_iter().map(one).collect()
}
