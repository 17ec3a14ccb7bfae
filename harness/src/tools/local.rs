//! Binaries that the user already has: in a folder they name, or on the PATH.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{process::Command, time::timeout};

use super::{Component, Need};
use crate::{model::Release, support::blocking};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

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
    let Ok(Ok(output)) = timeout(VERSION_TIMEOUT, command.output()).await else {
        return None;
    };
    let text = String::from_utf8_lossy(&output.stdout);
    if let Some(rest) = text.strip_prefix("etcd Version: ") {
        return rest.split(['\n', '-']).next()?.parse().ok();
    }
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.'));
    words
        .filter(|word| word.starts_with('v'))
        .find_map(|word| word.parse().ok())
}

/// The binary in `folder`, if it is there and of the minor needed.
pub(super) async fn in_folder(need: Need, folder: &Path) -> Option<PathBuf> {
    let binary = std::path::absolute(folder.join(need.binary())).ok()?;
    if !binary.is_file() {
        return None;
    }
    let fits = match need {
        // etcd has its own version numbers, so the API server beside it decides.
        Need::Server(Component::Etcd, _) => {
            let api_server = release_of(&folder.join("kube-apiserver")).await?;
            need.release().same_minor(api_server)
        }
        Need::Helm(wanted) => wanted.major == release_of(&binary).await?.major,
        _ => need.release().same_minor(release_of(&binary).await?),
    };
    fits.then_some(binary)
}

/// A client on `path` that can stand in for the one needed.
pub(super) async fn on_path(need: Need, path: &OsStr) -> Option<(PathBuf, Release)> {
    if matches!(need, Need::Server(..)) {
        return None;
    }
    for binary in which_all(need.binary(), path).await {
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

/// Every executable of this name on `path`, in order.
async fn which_all(name: &'static str, path: &OsStr) -> Vec<PathBuf> {
    let path = path.to_owned();
    blocking(move || match which::which_in_all(name, Some(path), ".") {
        Ok(binaries) => binaries.collect(),
        Err(_) => Vec::new(),
    })
    .await
}
