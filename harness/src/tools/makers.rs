//! Helm and kube-controller-manager from their makers' releases, where neither the pins nor the
//! envtest archives have them.

use std::{io::Read, path::PathBuf};

use futures::future::BoxFuture;

use super::{
    Address, Component, Need, ToolError, Tools,
    cache::{Package, Transport},
    download::{Checksum, download},
    local,
};
use crate::{model::Minor, support::blocking};

pub(super) const HELM_URL: &str = "https://get.helm.sh";
pub(super) const KUBERNETES_URL: &str = "https://dl.k8s.io/release";

const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// A file of a release, with the checksum that is published beside it.
pub(super) struct Published {
    /// The name of its folder in the cache.
    pub entry: String,
    url: Address,
    checksum_url: Address,
    binaries: &'static [&'static str],
}

impl Tools {
    /// Why nobody has built it for this platform, unless the user has.
    pub fn lack_of(&self, need: Need) -> Option<String> {
        let settings = &self.settings;
        let mut folders = settings.folders.iter().chain(&settings.assets);
        let is_lacking = need.binary() == CONTROLLER_MANAGER
            && !settings.platform.starts_with("linux-")
            && !folders.any(|folder| folder.join(CONTROLLER_MANAGER).is_file());
        is_lacking.then(|| {
            format!(
                "Kubernetes releases no {CONTROLLER_MANAGER} for {}: use --backend kind, or your own with --bin-dir",
                settings.platform
            )
        })
    }

    /// Boxed, since looking for one tool asks for it.
    fn api_server_at_hand(&self, minor: Minor) -> BoxFuture<'_, Option<PathBuf>> {
        Box::pin(self.at_hand(Need::Server(Component::KubeApiserver, minor)))
    }

    /// `None` if its makers have no such file, or it is not known which release is meant.
    pub(super) async fn published(&self, need: Need) -> Option<Published> {
        let settings = &self.settings;
        let platform = &settings.platform;
        let (base, file, checksum, release, binaries): (_, _, _, _, &[&str]) = match need {
            Need::Helm(release) => {
                release.patch?;
                let file = format!("helm-v{release}-{platform}.tar.gz");
                (&settings.helm_url, file, "sha256sum", release, &["helm"])
            }
            Need::Server(Component::KubeControllerManager, minor) => {
                let architecture = platform.strip_prefix("linux-")?;
                // The same patch release as the API server that it is to run beside.
                let release = local::release_of(&self.api_server_at_hand(minor).await?).await?;
                let file = format!("v{release}/bin/linux/{architecture}/{CONTROLLER_MANAGER}");
                (
                    &settings.kubernetes_url,
                    file,
                    "sha256",
                    release,
                    &[CONTROLLER_MANAGER],
                )
            }
            _ => return None,
        };
        Some(Published {
            entry: format!("{}-v{release}-{platform}", need.binary()),
            url: base.join(&file),
            checksum_url: base.join(&format!("{file}.{checksum}")),
            binaries,
        })
    }
}

impl Published {
    pub async fn package(self) -> Result<Package, ToolError> {
        let failed = |cause: String| ToolError::Download {
            url: self.checksum_url.clone(),
            cause,
        };
        let file = blocking(tempfile::tempfile)
            .await
            .map_err(|error| failed(error.to_string()))?;
        let file = download(&self.checksum_url, None, file, |_, _| ()).await?;
        let text = blocking(move || std::io::read_to_string(file.take(1024))).await;
        let text = text.map_err(|error| failed(error.to_string()))?;
        // Helm's has the file's name after it.
        let digest = text.split_whitespace().next().unwrap_or_default();
        if !hex::decode(digest).is_ok_and(|bytes| bytes.len() == 32) {
            return Err(failed("it is no SHA-256 checksum".to_owned()));
        }
        Ok(Package {
            name: self.entry,
            url: self.url,
            checksum: Checksum::Sha256(digest.to_owned()),
            transport: Transport::Http,
            binaries: self.binaries,
        })
    }
}
