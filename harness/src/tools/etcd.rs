//! Finds an etcd on which the API server behaves as it does in real clusters: Debian's package,
//! or else the one in an envtest archive.
//!
//! The same etcd serves every minor, since a cluster keeps its etcd through an upgrade.

use std::{
    cmp::Reverse,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::Duration,
};

use super::{
    Address, FetchEvent, Need, ToolError, Tools, apt,
    cache::Package,
    envtest::{self, Index},
    local, pins,
};
use crate::model::{EtcdPin, Minor, OLD_ETCD, OLDEST_FULL_ETCD, Release, USUAL_ETCD};

/// Real clusters of earlier minors ran on older etcds too, so those get no warning.
const FIRST_WARNED: Minor = Minor::new(29);
/// The first minor whose envtest archives all have a recent etcd.
const FIRST_RECENT_ARCHIVE: u16 = 31;
/// The minor that was released with [`USUAL_ETCD`].
const USUAL_ARCHIVE: u16 = 32;
/// After a failed search, runs take the last resort for this long without using the network.
const SEARCH_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// Why each source failed, a line for each.
type Causes = String;
pub(super) type Search = Result<PathBuf, Causes>;

impl Tools {
    /// Whether a cluster of this minor runs on the etcd that is packaged with its API server.
    fn uses_packaged_etcd(&self, need: Need) -> bool {
        match self.settings.etcd {
            Some(pin) => pin.is_old(),
            None => self.pinned(need).is_none() && need.release().minor >= FIRST_RECENT_ARCHIVE,
        }
    }

    pub(super) async fn cached_etcd(&self, need: Need) -> Option<PathBuf> {
        if self.uses_packaged_etcd(need) {
            self.cached(need).await
        } else {
            self.cached_recent_etcd().await
        }
    }

    pub(super) async fn fetch_etcd(&self, need: Need, minor: Minor) -> Result<PathBuf, ToolError> {
        if self.uses_packaged_etcd(need) {
            return self.fetch(need).await;
        }
        let search = self.etcd_search();
        let causes = match search.get_or_init(|| self.search_for_etcd(need)).await {
            Ok(binary) => return Ok(binary.clone()),
            Err(causes) => causes.clone(),
        };
        if let Some(pin) = self.settings.etcd {
            return Err(ToolError::PinnedEtcd { pin, causes });
        }
        let binary = match self.cached(need).await {
            Some(binary) => binary,
            None => self.fetch(need).await?,
        };
        if let Some(found) = local::release_of(&binary).await
            && is_too_old(found, minor)
        {
            self.warn_of_etcd(format!(
                "{}\nno newer etcd could be fetched:\n{causes}\n\
                 `skewer fetch` tries again, and `etcd: {}.{}` in skewer.yaml stops the search",
                too_old(found),
                OLD_ETCD.major,
                OLD_ETCD.minor,
            ));
        }
        Ok(binary)
    }

    /// Warns if a cluster runs on another etcd than it should. One in the user's own folder or
    /// node image is not skewer's choice.
    pub fn check_etcd(&self, found: Release, minor: Minor) {
        match self.settings.etcd {
            Some(pin) if !pin.admits(found) => self.warn_of_etcd(format!(
                "skewer.yaml pins etcd {pin}, but this cluster runs on etcd {found}"
            )),
            None if is_too_old(found, minor) => self.warn_of_etcd(too_old(found)),
            _ => {}
        }
    }

    fn warn_of_etcd(&self, warning: String) {
        if !self.has_warned_of_etcd.swap(true, Ordering::Relaxed) {
            self.announce(FetchEvent::Warning(warning));
        }
    }

    async fn cached_recent_etcd(&self) -> Option<PathBuf> {
        let cache = &self.settings.cache;
        let platform = &self.settings.platform;
        let entries = cache.entries().await;
        let mut archives: Vec<_> = entries
            .iter()
            .filter_map(|entry| envtest::release_of(entry, platform))
            .collect();
        archives.sort_by_key(|&release| preference(release));
        let mut names = vec![pins::debian_etcd_entry()];
        for release in archives {
            names.push(envtest::entry_name(release, platform));
        }
        for name in names {
            if let Some(folder) = cache.intact(&name).await
                && let Ok(binary) = self.recent_etcd_in(&folder).await
            {
                return Some(binary);
            }
        }
        None
    }

    /// Asks the binary, since an archive does not say which etcd it has, and Debian's needs a
    /// newer C library than some machines have.
    async fn recent_etcd_in(&self, folder: &Path) -> Result<PathBuf, String> {
        let binary = folder.join("etcd");
        let Some(found) = local::release_of(&binary).await else {
            return Err(format!("{} does not run here", binary.display()));
        };
        if fits(self.settings.etcd, found) {
            Ok(binary)
        } else {
            Err(format!("{} is etcd {found}", binary.display()))
        }
    }

    /// Remembers a failure in the cache, so that a machine without a network does not wait for
    /// one on every run.
    async fn search_for_etcd(&self, need: Need) -> Search {
        let settings = &self.settings;
        let mirrors = apt::mirrors(&settings.path).await;
        let memo = memo_name(&mirrors, &settings.index_url);
        let may_skip = !settings.searches_again
            && settings.etcd.is_none()
            && self.cached(need).await.is_some();
        if may_skip && let Some(causes) = settings.cache.recall(&memo, SEARCH_INTERVAL).await {
            return Err(causes);
        }
        let search = self.try_each_source(&mirrors).await;
        if let Err(causes) = &search {
            settings.cache.remember(&memo, causes).await;
        }
        search
    }

    async fn try_each_source(&self, mirrors: &[Address]) -> Search {
        let mut causes = Vec::new();
        for mirror in mirrors {
            if let Some(package) = pins::debian_etcd(&self.settings.platform, mirror) {
                match self.install_recent_etcd(&package).await {
                    Ok(binary) => return Ok(binary),
                    Err(cause) => causes.push(cause),
                }
            }
        }
        if causes.is_empty() {
            causes.push(format!("APT offers no mirror with etcd {USUAL_ETCD}"));
        }
        match self.etcd_from_envtest().await {
            Ok(binary) => return Ok(binary),
            Err(cause) => causes.push(cause),
        }
        causes.dedup();
        Err(format!("  {}", causes.join("\n  ")))
    }

    async fn etcd_from_envtest(&self) -> Result<PathBuf, String> {
        let platform = &self.settings.platform;
        let index = Index::fetch(&self.settings.index_url)
            .await
            .map_err(|error| error.to_string())?;
        let (_, package) = index
            .packages(platform)
            .into_iter()
            .min_by_key(|&(release, _)| preference(release))
            .ok_or_else(|| format!("the envtest index has nothing for {platform}"))?;
        self.install_recent_etcd(&package).await
    }

    async fn install_recent_etcd(&self, package: &Package) -> Result<PathBuf, String> {
        let folder = self.install(package).await;
        let folder = folder.map_err(|error| error.to_string())?;
        self.recent_etcd_in(&folder).await
    }
}

fn fits(pin: Option<EtcdPin>, found: Release) -> bool {
    match pin {
        Some(pin) => pin.admits(found),
        None => found >= OLDEST_FULL_ETCD,
    }
}

fn is_too_old(found: Release, minor: Minor) -> bool {
    found < OLDEST_FULL_ETCD && minor >= FIRST_WARNED
}

fn too_old(found: Release) -> String {
    format!(
        "using etcd {found}. Below {OLDEST_FULL_ETCD}, Kubernetes 1.31 and later answers \
         lists and watches unlike a real cluster"
    )
}

/// Sorts first the archive whose etcd is most like Debian's.
fn preference(archive: Release) -> impl Ord {
    let may_be_too_old = archive.minor < FIRST_RECENT_ARCHIVE;
    let distance = archive.minor.abs_diff(USUAL_ARCHIVE);
    (may_be_too_old, distance, Reverse(archive))
}

/// It changes with the sources, so that a new mirror or index is tried at once.
fn memo_name(mirrors: &[Address], index: &Address) -> String {
    let mut hasher = DefaultHasher::new();
    (mirrors, index).hash(&mut hasher);
    format!("no-etcd-{:08x}", hasher.finish() as u32)
}
