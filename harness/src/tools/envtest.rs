//! The controller-tools envtest release index, for versions and platforms that have no pin.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    Address, ToolError,
    cache::{Package, Transport},
    download::{Checksum, download},
};
use crate::{model::Release, support::blocking};

pub(super) const INDEX_URL: &str =
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";
pub(super) const BINARIES: &[&str] = &["etcd", "kube-apiserver", "kubectl"];

#[derive(Deserialize)]
pub(super) struct Index {
    releases: BTreeMap<String, BTreeMap<String, Archive>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Archive {
    hash: String,
    self_link: Address,
}

pub(super) fn entry_name(release: Release, platform: &str) -> String {
    format!("envtest-v{release}-{platform}")
}

/// The release in a name that [`entry_name`] made.
pub(super) fn release_of(entry: &str, platform: &str) -> Option<Release> {
    entry
        .strip_prefix("envtest-")?
        .strip_suffix(platform)?
        .strip_suffix('-')?
        .parse()
        .ok()
}

impl Index {
    pub async fn fetch(url: &Address) -> Result<Self, ToolError> {
        let failed = |cause: String| ToolError::Download {
            url: url.clone(),
            cause,
        };
        let file = blocking(tempfile::tempfile)
            .await
            .map_err(|error| failed(error.to_string()))?;
        let file = download(url, None, file, |_, _| ()).await?;
        blocking(move || serde_yaml::from_reader(file))
            .await
            .map_err(|error| failed(format!("it is not an envtest index: {error}")))
    }

    /// The archives for `platform`, oldest first. Alphas and betas are left out.
    pub fn packages(&self, platform: &str) -> BTreeMap<Release, Package> {
        let mut packages = BTreeMap::new();
        for (version, archives) in &self.releases {
            let Ok(release) = version.parse() else {
                continue;
            };
            let name = entry_name(release, platform);
            let Some(archive) = archives.get(&format!("{name}.tar.gz")) else {
                continue;
            };
            let package = Package {
                name,
                url: archive.self_link.clone(),
                checksum: Checksum::Sha512(archive.hash.clone()),
                transport: Transport::Http,
                binaries: BINARIES,
            };
            packages.insert(release, package);
        }
        packages
    }
}
