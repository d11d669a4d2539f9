//! Lets a long run end in order when it is told to.

use anyhow::{Result, bail};
use rustix::process::{Signal, set_parent_process_death_signal};
use tokio::signal::unix::{SignalKind, signal};

/// Runs `work`, but drops it, and so ends its processes, on SIGTERM, SIGINT or SIGHUP, or when cargo is gone.
pub async fn unless_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    set_parent_process_death_signal(Some(Signal::TERM))?;
    tokio::select! {
        biased;
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        _ = hangup.recv() => {}
        outcome = work => return outcome,
    }
    bail!("stopped by a signal")
}
