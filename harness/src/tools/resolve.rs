//! Finds each tool: the user's folders, then the pins, then the envtest index or its makers'
//! releases, then the PATH. etcd has sources of its own before the pins.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use futures::{TryStreamExt, future::BoxFuture, stream::FuturesOrdered};
use tokio::sync::OnceCell;

use super::{
    Address, Cache, Component, FetchEvent, Need, ToolError,
    cache::Package,
    download::Listener,
    envtest::{self, Index},
    etcd, local, makers, pins,
};
use crate::{
    model::{ClientVersions, EtcdPin, Minor, Release},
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
    pub etcd: Option<EtcdPin>,
    /// Look for a recent etcd even if an earlier run has just failed to find one.
    pub searches_again: bool,
    /// As Go names it, such as `darwin-arm64`.
    pub platform: String,
    pub mirror: Option<Address>,
    pub index_url: Address,
    pub helm_url: Address,
    pub kubernetes_url: Address,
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
        let url = |name, usual: &str| Address::new(set(name).unwrap_or_else(|| usual.to_owned()));
        Self {
            cache: Cache::of_user(),
            folders: Vec::new(),
            assets: set("KUBEBUILDER_ASSETS").map(PathBuf::from),
            clients: ClientVersions::default(),
            etcd: None,
            searches_again: false,
            platform: format!("{os}-{arch}"),
            mirror: set("SKEWER_CONDA_MIRROR").map(Address::new),
            index_url: url("SKEWER_ENVTEST_INDEX", envtest::INDEX_URL),
            helm_url: url("SKEWER_HELM_RELEASES", makers::HELM_URL),
            kubernetes_url: url("SKEWER_KUBERNETES_RELEASES", makers::KUBERNETES_URL),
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
    etcd_search: Mutex<Arc<OnceCell<etcd::Search>>>,
    pub(super) has_warned_of_etcd: AtomicBool,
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
            etcd_search: Mutex::default(),
            has_warned_of_etcd: AtomicBool::new(false),
        }
    }

    /// Has each tool resolved again, so that a download that failed gets another try.
    pub fn forget(&self) {
        self.found.locked().clear();
        *self.etcd_search.locked() = Arc::default();
    }

    /// The one search that all minors share.
    pub(super) fn etcd_search(&self) -> Arc<OnceCell<etcd::Search>> {
        self.etcd_search.locked().clone()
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

    /// Boxed, since resolving one tool asks for it.
    fn api_server(&self, minor: Minor) -> BoxFuture<'_, Resolved> {
        Box::pin(self.get(Need::Server(Component::KubeApiserver, minor)))
    }

    /// Gets them side by side. The error is that of the first in `needs` to have one, not the
    /// quickest.
    pub async fn get_all(
        &self,
        needs: impl IntoIterator<Item = Need>,
    ) -> Result<Vec<PathBuf>, Arc<ToolError>> {
        let mut gets = FuturesOrdered::new();
        for need in needs {
            gets.push_back(self.get(need));
        }
        gets.try_collect().await
    }

    /// Fails on a `--bin-dir` that has no usable binary. Ignoring it would silently test the
    /// pinned binaries instead of the user's.
    pub async fn check_folders(&self) -> Result<(), String> {
        for folder in &self.settings.folders {
            check_folder(folder).await?;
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
        let settings = &self.settings;
        for folder in settings.folders.iter().chain(&settings.assets) {
            if let Some(binary) = local::in_folder(need, folder).await {
                return Some(binary);
            }
        }
        match need {
            Need::Server(Component::Etcd, _) => self.cached_etcd(need).await,
            _ => self.cached(need).await,
        }
    }

    /// The tool from its pinned package, its makers' release or its envtest archive, if that is in
    /// the cache.
    pub(super) async fn cached(&self, need: Need) -> Option<PathBuf> {
        let ToolSettings {
            cache, platform, ..
        } = &self.settings;
        let entry = match self.pinned(need) {
            Some(package) => package.name,
            None if let Some(published) = self.published(need).await => published.entry,
            None => {
                let entries = cache.entries().await;
                let cached = entries
                    .iter()
                    .filter_map(|entry| envtest::release_of(entry, platform));
                envtest::entry_name(best_of(need, cached)?, platform)
            }
        };
        let binary = cache.intact(&entry).await?.join(need.binary());
        binary.is_file().then_some(binary)
    }

    pub(super) fn pinned(&self, need: Need) -> Option<Package> {
        if self.settings.platform != PINNED_PLATFORM {
            return None;
        }
        pins::package(need, self.settings.mirror.as_ref())
    }

    async fn resolve(&self, need: Need) -> Result<PathBuf, ToolError> {
        let binary = match (self.at_hand(need).await, need) {
            (Some(binary), _) => binary,
            (None, Need::Server(Component::Etcd, minor)) => self.fetch_etcd(need, minor).await?,
            (None, _) => self.fetch_or_find_on_path(need).await?,
        };
        tracing::debug!(%need, binary = %binary.display(), "resolved");
        Ok(binary)
    }

    async fn fetch_or_find_on_path(&self, need: Need) -> Result<PathBuf, ToolError> {
        let error = match self.fetch(need).await {
            Ok(binary) => return Ok(binary),
            Err(error @ (ToolError::Resolve { .. } | ToolError::Download { .. })) => error,
            Err(error) => return Err(error),
        };
        let Some((binary, release)) = local::on_path(need, &self.settings.path).await else {
            return Err(error);
        };
        let notice = format!(
            "{need} cannot be fetched; using {} ({release}), whose output may differ",
            binary.display()
        );
        self.announce(FetchEvent::Notice(notice));
        Ok(binary)
    }

    /// Installs the package that has the tool.
    pub(super) async fn fetch(&self, need: Need) -> Result<PathBuf, ToolError> {
        let package = self.find_package(need).await?;
        Ok(self.install(&package).await?.join(need.binary()))
    }

    pub(super) async fn install(&self, package: &Package) -> Result<PathBuf, ToolError> {
        self.settings.cache.install(package, &self.listener).await
    }

    async fn find_package(&self, need: Need) -> Result<Package, ToolError> {
        if let Some(package) = self.pinned(need) {
            return Ok(package);
        }
        if let Need::Server(Component::KubeControllerManager, minor) = need
            && self.lack_of(need).is_none()
        {
            // It says which patch release is meant. Whatever is wrong with it, its own need reports.
            self.api_server(minor).await.ok();
        }
        let platform = &self.settings.platform;
        let mut alternatives = Vec::from_iter(self.lack_of(need));
        if let Some(published) = self.published(need).await {
            match published.package().await {
                Ok(package) => return Ok(package),
                Err(error) => {
                    alternatives.push(format!("its makers may have it, but skewer {error}"))
                }
            }
        }
        if platform == PINNED_PLATFORM {
            alternatives.push(format!("pinned: {}", listed(pins::releases(need))));
        }
        if envtest::BINARIES.contains(&need.binary()) {
            match self.find_in_index(need).await {
                Ok(package) => return Ok(package),
                Err(alternative) => alternatives.push(alternative),
            }
        }
        alternatives.push(how_to_use_own(need));
        Err(ToolError::Resolve {
            need,
            platform: platform.clone(),
            alternatives: alternatives.join("\n"),
        })
    }

    /// The error is a line for the user: what the index has instead, or why it cannot be read.
    async fn find_in_index(&self, need: Need) -> Result<Package, String> {
        let index = Index::fetch(&self.settings.index_url)
            .await
            .map_err(|error| format!("the envtest index may have it, but skewer {error}"))?;
        let packages = index.packages(&self.settings.platform);
        if let Some(release) = best_of(need, packages.keys().copied()) {
            return Ok(packages[&release].clone());
        }
        let minors = packages
            .keys()
            .map(|&release| Release {
                patch: None,
                ..release
            })
            .collect();
        Err(format!("in the envtest index: {}", listed(minors)))
    }
}

async fn check_folder(folder: &Path) -> Result<(), String> {
    let names = [
        "kube-apiserver",
        "kube-controller-manager",
        "kubectl",
        "helm",
    ];
    let mut binaries = Vec::new();
    for name in names {
        let binary = folder.join(name);
        if binary.exists() {
            binaries.push(binary);
        }
    }
    if binaries.is_empty() {
        return Err(format!(
            "{} has no kube-apiserver, kube-controller-manager, kubectl or helm",
            folder.display()
        ));
    }
    for binary in binaries {
        if local::release_of(&binary).await.is_none() {
            return Err(format!(
                "{} does not run here, or prints no version",
                binary.display()
            ));
        }
    }
    Ok(())
}

fn how_to_use_own(need: Need) -> String {
    let binary = need.binary();
    let or_path = match need {
        Need::Server(..) => "",
        _ => ", or put it on the PATH",
    };
    format!("to use your own {binary}, name its folder with --bin-dir{or_path}")
}

/// The exact release asked for, or else the newest of its minor.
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
