//! Binaries that the user already has: in a folder they name, or on the PATH.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::process::Command;

use super::{Component, Need};
use crate::model::Release;

/// Asks a binary for its version.
pub(super) async fn release_of(binary: &Path) -> Option<Release> {
    let arguments: &[&str] = match binary.file_name()?.to_str()? {
        "kubectl" => &["version", "--client", "--output=json"],
        "helm" => &["version", "--short"],
        _ => &["--version"],
    };
    let mut command = Command::new(binary);
    command
        .args(arguments)
        .env("KUBECONFIG", "/dev/null")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(Duration::from_secs(30), command.output())
        .await
        .ok()?
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.'));
    words
        .filter(|word| word.starts_with('v'))
        .find_map(|word| word.parse().ok())
}

/// The binary in `folder`, if it is there and of the minor needed.
pub(super) async fn in_folder(need: Need, folder: &Path) -> Option<PathBuf> {
    let binary = std::path::absolute(folder.join(need.binary()))
        .ok()
        .filter(|path| path.is_file())?;
    let fits = match need {
        // etcd has its own numbering, and belongs with the API server beside it.
        Need::Server(Component::Etcd, _) => need
            .release()
            .same_minor(release_of(&folder.join("kube-apiserver")).await?),
        Need::Helm(wanted) => wanted.major == release_of(&binary).await?.major,
        _ => need.release().same_minor(release_of(&binary).await?),
    };
    fits.then_some(binary)
}

/// A client on `path` that can stand in for the one needed.
pub(super) async fn on_path(need: Need, path: &std::ffi::OsStr) -> Option<(PathBuf, Release)> {
    if matches!(need, Need::Server(..)) {
        return None;
    }
    for binary in which::which_in_all(need.binary(), Some(path), ".")
        .ok()?
        .collect::<Vec<_>>()
    {
        let Some(found) = release_of(&binary).await else {
            continue;
        };
        let fits = match need {
            Need::Kubectl {
                release,
                asked_by_step: true,
            } => release.same_minor(found),
            _ => need.release().major == found.major,
        };
        if fits {
            return Some((std::path::absolute(binary).ok()?, found));
        }
    }
    None
}
