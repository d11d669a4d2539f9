//! How memory grows with the fleet, by `nodevet audit` on files, which needs no API server of that size.

use std::{
    fs::File,
    io::{BufWriter, Read, Write},
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    fleet::Fleet,
    harness::{nodevet, usage},
    host::{FLEET_SIZES, Host},
    table::{Row, count, time},
};

pub async fn measure(fleet: &mut Fleet) -> Result<Vec<Row>> {
    fleet.grow_to(1).await?;
    let stored = fleet.stored_form().await?;
    let of_size = |size| {
        let folder = tempfile::tempdir_in(fleet.cluster.folder())?;
        write_list(&folder.path().join("nodes.json"), size, |host| {
            vec![stored(host, &[1])]
        })?;
        write_list(&folder.path().join("machines.json"), size, |host| {
            vec![host.machine()]
        })?;
        run(folder.path(), None, size, false)
    };
    let [_, usual, many] = FLEET_SIZES;
    let small = of_size(usual)?;
    let large = of_size(many)?;
    let show = |(peak, elapsed): (f64, Duration)| format!("{peak:.0} MiB, {}", time(elapsed));
    let growth = large.0 / small.0;
    Ok(vec![Row {
        work: format!("Peak memory of `audit -f`, {} hosts", count(many)),
        nodevet: format!("{} (memory {growth:.1} ×)", show(large)),
        floor: format!("at {}: {}", count(usual), show(small)),
        target: format!("linear: {} ×", many / usual),
        met: growth <= (many / usual) as f64,
    }])
}

/// One List, with its keys in kubectl's order.
pub fn write_list(path: &Path, size: usize, objects: impl Fn(Host) -> Vec<Value>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, r#"{{"apiVersion": "v1", "items": ["#)?;
    for (index, object) in (0..size).map(Host).flat_map(objects).enumerate() {
        file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut file, &object)?;
    }
    writeln!(file, r#"], "kind": "List"}}"#)?;
    Ok(file.flush()?)
}

/// The peak in MiB, and the time.
pub fn run(
    folder: &Path,
    config: Option<&Path>,
    size: usize,
    is_wrong: bool,
) -> Result<(f64, Duration)> {
    let began = Instant::now();
    let mut command = nodevet::command(folder)?;
    command
        .arg("audit")
        .args(config.map(|file| format!("--config={}", file.display())))
        .stderr(Stdio::null());
    let mut child = command
        .args(["-o", "json", "-f"])
        .arg(folder)
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = child.stdout.take().context("no output")?;
    // The peak can be read only while it runs, and it cannot end while the pipe is full.
    let mut report = Vec::new();
    let mut peak = None;
    while output.by_ref().take(16 << 10).read_to_end(&mut report)? > 0 {
        peak = usage::peak_mib(child.id()).ok().or(peak);
    }
    let status = child.wait()?;
    let elapsed = began.elapsed();
    ensure!(
        status.code() == Some(is_wrong.into()),
        "the audit ended with {status}"
    );
    let report: Value = serde_json::from_slice(&report)?;
    let matched = report["nodes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|node| !node["machine"].is_null())
        .count();
    ensure!(matched == size, "the audit matched {matched} Nodes");
    Ok((peak.context("its memory was never read")?, elapsed))
}
