//! Finds etcd and the Kubernetes programs, and installs them from conda-forge on first use.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

const DEFAULT_MINOR: &str = "1.34";
const PROGRAMS: [&str; 6] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubeadm",
    "kubectl",
    "helm",
];

/// The folder that holds the control plane's programs.
#[derive(Clone, Debug)]
pub struct Tools {
    bin: PathBuf,
}

impl Tools {
    /// `$KUBEBUILDER_ASSETS` if set, else `.tools/<minor>/bin`, where `$NODEVET_KUBERNETES` picks the minor version.
    ///
    /// Blocks while it installs, or while another process does.
    pub fn find() -> Result<Self> {
        if let Some(assets) = env::var_os("KUBEBUILDER_ASSETS").filter(|assets| !assets.is_empty())
        {
            return Ok(Self {
                bin: std::path::absolute(assets)?,
            });
        }
        let minor = env::var("NODEVET_KUBERNETES")
            .ok()
            .filter(|minor| !minor.is_empty());
        let minor = minor.as_deref().unwrap_or(DEFAULT_MINOR);
        ensure!(
            minor
                .strip_prefix("1.")
                .is_some_and(|number| number.parse::<u8>().is_ok()),
            "NODEVET_KUBERNETES={minor} is not a minor version such as {DEFAULT_MINOR}"
        );
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools");
        if !is_complete(&root.join(minor)) {
            install(&root, minor)?;
        }
        Ok(Self {
            bin: root.join(minor).join("bin"),
        })
    }

    /// The full path of a program. Only helm and kubeadm, which kubebuilder's assets lack, may come from `PATH`.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        match self.bin.join(name) {
            path if path.is_file() => Ok(path),
            _ if ["helm", "kubeadm"].contains(&name) => on_path(name)
                .with_context(|| format!("no {name} in {} or PATH", self.bin.display())),
            _ => bail!(
                "no {name} in {}: add it, or unset KUBEBUILDER_ASSETS to use conda-forge",
                self.bin.display()
            ),
        }
    }
}

fn is_complete(prefix: &Path) -> bool {
    PROGRAMS
        .iter()
        .all(|program| prefix.join("bin").join(program).is_file())
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// Installs beside the final folder and renames, so that an interrupted install is never taken for a whole one.
fn install(root: &Path, minor: &str) -> Result<()> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path).context(
        "etcd and the Kubernetes programs are missing: put micromamba, mamba or conda on PATH to get them from \
         conda-forge, or set KUBEBUILDER_ASSETS to a folder that holds them",
    )?;
    fs::create_dir_all(root)?;
    let lock = File::create(root.join(format!("{minor}.lock")))?;
    lock.lock()?;
    let prefix = root.join(minor);
    let partial = root.join(format!("{minor}.partial"));
    if is_complete(&prefix) {
        return Ok(());
    }
    for leftover in [&prefix, &partial]
        .into_iter()
        .filter(|folder| folder.exists())
    {
        fs::remove_dir_all(leftover)?;
    }
    eprintln!(
        "Installing Kubernetes {minor} from conda-forge into {}",
        prefix.display()
    );
    let output = Command::new(&client)
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(&partial)
        .args(["etcd", "kubernetes-helm"])
        .args(["server", "node", "client"].map(|part| format!("kubernetes-{part}={minor}")))
        .output()?;
    ensure!(
        output.status.success() && is_complete(&partial),
        "{} could not install Kubernetes {minor}:\n{}",
        client.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(fs::rename(partial, prefix)?)
}
