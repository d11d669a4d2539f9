//! Reports a clock that differs from the API server's.

use std::time::Duration;

use jiff::SignedDuration;
use tracing::{info, warn};

use super::role::RunningServer;
use crate::k8s::client::Connection;

/// Less than this may be a slow answer, and harms nothing.
const THRESHOLD: SignedDuration = SignedDuration::from_mins(1);
const INTERVAL: Duration = Duration::from_secs(1);

/// Keeps `nodevet_clock_skew_seconds` and the log up to date for ever.
pub async fn report(server: RunningServer) {
    let mut was_wrong = false;
    loop {
        server
            .metrics
            .clock_skew
            .set(server.home.clock_skew().as_secs());
        let problem = problem(&server.home);
        match &problem {
            Some(problem) if !was_wrong => warn!("{problem}"),
            None if was_wrong => info!("the clock agrees with the API server's again"),
            _ => {}
        }
        was_wrong = problem.is_some();
        tokio::time::sleep(INTERVAL).await;
    }
}

/// In whole minutes, so that the replica's report does not change with each answer.
pub fn problem(connection: &Connection) -> Option<String> {
    let skew = connection.clock_skew();
    if skew.abs() < THRESHOLD {
        return None;
    }
    let size = SignedDuration::from_mins((skew.as_secs().abs() + 30) / 60);
    let direction = if skew.is_positive() {
        "ahead of"
    } else {
        "behind"
    };
    Some(format!(
        "this replica's clock is {size:#} {direction} the API server's: set the clock of its node"
    ))
}
