//! Finds each tool: the user's folders, then the pins, then the envtest index, then the PATH.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::sync::OnceCell;

use super::{
    Cache, FetchEvent, Need, ToolError,
    download::Listener,
    envtest::{self, Index},
    local, pins,
};
use crate::{
    model::{ClientVersions, Minor, Release},
    support::Locked,
};

const PINNED_PLATFORM: &str = "linux-amd64";

#[derive(Clone, Debug)]
pub(crate) struct ToolSettings {
    pub cache: Cache,
    /// From `--bin-dir`.
    pub folders: Vec<PathBuf>,
    /// From `KUBEBUILDER_ASSETS`.
    pub assets: Option<PathBuf>,
    pub clients: ClientVersions,
    /// In Go's words, such as `darwin-arm64`.
    pub platform: String,
    pub mirror: Option<String>,
    pub index_url: String,
    pub path: OsString,
}

impl ToolSettings {
    pub fn from_env() -> Self {
        let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let os = env::consts::OS.replace("macos", "darwin");
        let arch = env::consts::ARCH
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64")
            .replace("powerpc64", "ppc64le");
        Self {
            cache: Cache::of_user(),
            folders: Vec::new(),
            assets: set("KUBEBUILDER_ASSETS").map(PathBuf::from),
            clients: ClientVersions::default(),
            platform: format!("{os}-{arch}"),
            mirror: set("SKEWER_CONDA_MIRROR"),
            index_url: set("SKEWER_ENVTEST_INDEX").unwrap_or_else(|| envtest::INDEX_URL.to_owned()),
            path: env::var_os("PATH").unwrap_or_default(),
        }
    }
}

type Resolved = Result<PathBuf, Arc<ToolError>>;

/// Resolves each tool once, when it is first needed.
pub(crate) struct Tools {
    pub settings: ToolSettings,
    listener: Listener,
    found: Mutex<HashMap<Need, Arc<OnceCell<Resolved>>>>,
}

impl Tools {
    pub fn new(
        settings: ToolSettings,
        listener: impl Fn(FetchEvent) + Send + Sync + 'static,
    ) -> Self {
        Self {
            settings,
            listener: Arc::new(listener),
            found: Mutex::default(),
        }
    }

    /// Tells the user about something else that is being fetched.
    pub fn announce(&self, event: FetchEvent) {
        (self.listener)(event);
    }

    pub async fn get(&self, need: Need) -> Resolved {
        let cell = self.found.locked().entry(need).or_default().clone();
        cell.get_or_init(async || self.resolve(need).await.map_err(Arc::new))
            .await
            .clone()
    }

    /// A `--bin-dir` that could serve nothing. Passing over it would test the pinned binaries instead.
    pub async fn check_folders(&self) -> Result<(), String> {
        for folder in &self.settings.folders {
            let binaries = [
                "kube-apiserver",
                "kube-controller-manager",
                "kubectl",
                "helm",
            ]
            .map(|name| folder.join(name));
            if !binaries.iter().any(|binary| binary.exists()) {
                return Err(format!(
                    "{} has no kube-apiserver, kube-controller-manager, kubectl or helm",
                    folder.display()
                ));
            }
            for binary in binaries.iter().filter(|binary| binary.exists()) {
                local::release_of(binary).await.ok_or_else(|| {
                    format!(
                        "{} does not run here, or prints no version",
                        binary.display()
                    )
                })?;
            }
        }
        Ok(())
    }

    /// The minor of the first `--bin-dir` that has an API server.
    pub async fn minor_of_folders(&self) -> Option<Minor> {
        for folder in &self.settings.folders {
            if let Some(release) = local::release_of(&folder.join("kube-apiserver")).await {
                return Some(Minor::new(release.minor));
            }
        }
        None
    }

    /// Where the tool already is, without any download.
    pub async fn at_hand(&self, need: Need) -> Option<PathBuf> {
        let ToolSettings {
            cache,
            folders,
            assets,
            platform,
            ..
        } = &self.settings;
        for folder in folders.iter().chain(assets) {
            if let Some(binary) = local::in_folder(need, folder).await {
                return Some(binary);
            }
        }
        let entry = match self.pinned(need) {
            Some(package) => package.name,
            None => {
                let cached = cache
                    .entries()
                    .into_iter()
                    .filter_map(|entry| envtest::release_of(&entry, platform));
                envtest::entry_name(best_of(need, cached)?, platform)
            }
        };
        Some(cache.intact(&entry)?.join(need.binary())).filter(|binary| binary.is_file())
    }

    fn pinned(&self, need: Need) -> Option<super::cache::Package> {
        pins::package(need, self.settings.mirror.as_deref())
            .filter(|_| self.settings.platform == PINNED_PLATFORM)
    }

    async fn resolve(&self, need: Need) -> Result<PathBuf, ToolError> {
        if let Some(binary) = self.at_hand(need).await {
            return Ok(binary);
        }
        let error = match self.fetch(need).await {
            Ok(folder) => return Ok(folder.join(need.binary())),
            Err(error @ (ToolError::Resolve { .. } | ToolError::Download { .. })) => error,
            Err(error) => return Err(error),
        };
        let (binary, release) = local::on_path(need, &self.settings.path)
            .await
            .ok_or(error)?;
        let notice = format!(
            "{need} cannot be fetched; using {} ({release}), whose output may differ",
            binary.display()
        );
        (self.listener)(FetchEvent::Notice(notice));
        Ok(binary)
    }

    async fn fetch(&self, need: Need) -> Result<PathBuf, ToolError> {
        let ToolSettings {
            cache,
            platform,
            index_url,
            ..
        } = &self.settings;
        if let Some(package) = self.pinned(need) {
            return cache.install(&package, &self.listener).await;
        }
        let mut alternatives = Vec::new();
        if platform == PINNED_PLATFORM {
            alternatives.push(format!("pinned: {}", listed(pins::releases(need))));
        }
        if envtest::BINARIES.contains(&need.binary()) {
            match Index::fetch(index_url)
                .await
                .map(|index| index.packages(platform))
            {
                Ok(packages) => match best_of(need, packages.keys().copied()) {
                    Some(release) => {
                        return cache.install(&packages[&release], &self.listener).await;
                    }
                    None => {
                        let minors = packages.keys().map(|&release| Release {
                            patch: None,
                            ..release
                        });
                        alternatives.push(format!(
                            "in the envtest index: {}",
                            listed(minors.collect())
                        ));
                    }
                },
                Err(error) => {
                    alternatives.push(format!("the envtest index may have it, but skewer {error}"))
                }
            }
        }
        let or_path = if matches!(need, Need::Server(..)) {
            ""
        } else {
            ", or put it on the PATH"
        };
        alternatives.push(format!(
            "to use your own {}, name its folder with --bin-dir{or_path}",
            need.binary()
        ));
        Err(ToolError::Resolve {
            need,
            platform: platform.clone(),
            alternatives: alternatives.join("\n"),
        })
    }
}

/// The very release asked for, or else the newest of its minor.
fn best_of(need: Need, releases: impl Iterator<Item = Release>) -> Option<Release> {
    let wanted = need.release();
    releases
        .filter(|release| wanted.same_minor(*release))
        .max_by_key(|release| (*release == wanted, *release))
}

fn listed(mut releases: Vec<Release>) -> String {
    releases.dedup();
    let names: Vec<_> = releases.iter().map(Release::to_string).collect();
    if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    }
}
