//! Builds the guest, and the container images that it runs.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::harness::{nodevet::binary, tools::Tools};

/// Nothing is ever pulled from there: the guest reaches only the API server.
pub const REPOSITORY: &str = "registry.test/nodevet";
/// The files that [`build`] makes, which the guest gets as disks.
pub const ARCHIVES: [&str; 2] = ["pause.tar", "nodevet.tar"];

/// Builds the guest unless it is up to date, and returns its folder. The [`ARCHIVES`] go into `folder`.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let guest = root.join(".tools/guest");
    let tools = Tools::find()?;
    let mut build = Command::new(root.join("tests/cluster/e2e/guest/build.sh"));
    build.args([
        &tools.program("kubelet")?,
        &tools.program("kube-proxy")?,
        &guest,
    ]);
    ensure!(build.status()?.success(), "the guest could not be built");

    let mut build = Command::new(root.join("tests/cluster/e2e/images.sh"));
    build
        .arg(binary()?)
        .arg(format!("{REPOSITORY}:{}", env!("CARGO_PKG_VERSION")));
    ensure!(
        build
            .arg(guest.join("busybox"))
            .arg(folder)
            .status()?
            .success(),
        "the images could not be built"
    );
    Ok(guest)
}
