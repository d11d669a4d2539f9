//! What a process uses, as Linux tells it in `/proc`.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};

/// The resident memory now, in MiB.
pub fn resident_mib(process: u32) -> Result<f64> {
    status_mib(process, "VmRSS:")
}

/// The most resident memory so far, in MiB.
pub fn peak_mib(process: u32) -> Result<f64> {
    status_mib(process, "VmHWM:")
}

/// The resident memory now, in MiB, with each shared page divided among those who share it.
pub fn proportional_mib(process: u32) -> Result<f64> {
    mib_in(&format!("/proc/{process}/smaps_rollup"), "Pss:")
}

fn status_mib(process: u32, key: &str) -> Result<f64> {
    mib_in(&format!("/proc/{process}/status"), key)
}

fn mib_in(file: &str, key: &str) -> Result<f64> {
    let status = fs::read_to_string(file)?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_suffix("kB"))
        .context("it has exited")?;
    Ok(kib.trim().parse::<f64>()? / 1024.0)
}

/// The processor time so far, user and system.
pub fn cpu_time(process: u32) -> Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("no process name")?;
    after_name
        .split_whitespace()
        .skip(11)
        .take(2)
        .map(|ticks| Ok(TICK * ticks.parse()?))
        .sum()
}

/// How many files and sockets it has open.
pub fn open_files(process: u32) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{process}/fd"))?.count())
}

/// Lets this process, and those that it starts, open as many files as the system allows.
pub fn raise_open_file_limit() -> Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    Ok(setrlimit(Resource::Nofile, limit)?)
}
