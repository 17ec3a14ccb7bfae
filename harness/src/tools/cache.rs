//! The folder of unpacked binaries. An entry appears whole or not at all.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use etcetera::BaseStrategy;

use super::{
    Address, FetchEvent, ToolError, apt, archive,
    download::{Checksum, Listener, download},
    receipt,
};
use crate::support::{Poll, blocking};

/// An archive, and what to keep of it.
#[derive(Clone, Debug)]
pub(super) struct Package {
    /// The name of its folder in the cache.
    pub name: String,
    pub url: Address,
    pub checksum: Checksum,
    pub transport: Transport,
    pub binaries: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Transport {
    Http,
    Apt,
}

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn at(root: &Path) -> Self {
        Self {
            root: std::path::absolute(root).unwrap_or_else(|_| root.to_owned()),
        }
    }

    /// `SKEWER_CACHE_DIR`, or `skewer` in the user's cache folder.
    pub fn of_user() -> Self {
        if let Some(chosen) = std::env::var_os("SKEWER_CACHE_DIR")
            && !chosen.is_empty()
        {
            return Self::at(Path::new(&chosen));
        }
        let user_cache = match etcetera::choose_base_strategy() {
            Ok(base) => base.cache_dir(),
            Err(_) => PathBuf::from(".cache"),
        };
        Self::at(&user_cache.join("skewer"))
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join("tools")
    }

    /// The names of the entries that are there, whole or not.
    pub async fn entries(&self) -> Vec<String> {
        let folder = self.folder();
        blocking(move || visible_names(&folder)).await
    }

    /// The entry's folder, if its binaries are as they were unpacked.
    pub(super) async fn intact(&self, name: &str) -> Option<PathBuf> {
        let folder = self.folder().join(name);
        blocking(move || receipt::is_intact(&folder).then_some(folder)).await
    }

    /// Keeps a text for later runs. If the cache is read-only, they do without it.
    pub(super) async fn remember(&self, name: &str, text: &str) {
        tokio::fs::create_dir_all(self.folder()).await.ok();
        tokio::fs::write(self.memo(name), text).await.ok();
    }

    /// What was remembered under `name`, unless that was longer ago than `max_age`.
    pub(super) async fn recall(&self, name: &str, max_age: Duration) -> Option<String> {
        let metadata = tokio::fs::metadata(self.memo(name)).await.ok()?;
        if metadata.modified().ok()?.elapsed().ok()? > max_age {
            return None;
        }
        tokio::fs::read_to_string(self.memo(name)).await.ok()
    }

    fn memo(&self, name: &str) -> PathBuf {
        self.folder().join(format!(".{name}.memo"))
    }

    /// Returns the package's folder, after fetching it if it is missing or damaged.
    pub(super) async fn install(
        &self,
        package: &Package,
        listener: &Listener,
    ) -> Result<PathBuf, ToolError> {
        let name = &package.name;
        if let Some(folder) = self.intact(name).await {
            return Ok(folder);
        }
        let lock = self
            .lock(name)
            .await
            .map_err(|source| self.unusable(source))?;
        // Another run may have installed it while this one waited for the lock.
        if let Some(folder) = self.intact(name).await {
            return Ok(folder);
        }
        let folder = self.folder().join(name);
        if folder.exists() {
            let notice = format!("{name} in the cache is damaged; fetching it again");
            listener(FetchEvent::Notice(notice));
        }
        let partial = self.folder().join(format!(".{name}.partial"));
        let staging = blocking(move || Staging::create(partial, lock))
            .await
            .map_err(|source| self.unusable(source))?;

        listener(FetchEvent::Started { name: name.clone() });
        let filled = self.fill(staging, package, listener).await;
        listener(FetchEvent::Finished { name: name.clone() });

        let staging = filled?;
        blocking(move || staging.move_to(&folder).map(|()| folder))
            .await
            .map_err(|source| self.unusable(source))
    }

    /// Downloads the package and unpacks it into `staging`.
    async fn fill(
        &self,
        staging: Staging,
        package: &Package,
        listener: &Listener,
    ) -> Result<Staging, ToolError> {
        let (staging, file) = blocking(move || {
            let file = tempfile::tempfile_in(&staging.folder)?;
            Ok((staging, file))
        })
        .await
        .map_err(|source| self.unusable(source))?;

        let progress = |bytes, total| {
            listener(FetchEvent::Progress {
                name: package.name.clone(),
                bytes,
                total,
            })
        };
        let started = Instant::now();
        let Package { url, checksum, .. } = package;
        let file = match package.transport {
            Transport::Http => download(url, Some(checksum), file, progress).await?,
            Transport::Apt => apt::download(url, checksum, &staging.folder).await?,
        };
        tracing::info!(package = %package.name, elapsed = ?started.elapsed(), "downloaded");

        let url = package.url.clone();
        let binaries = package.binaries;
        let unpack = move || {
            archive::unpack(file, &url, binaries, &staging.folder)?;
            receipt::write(&staging.folder, binaries)?;
            Ok(staging)
        };
        // Not `blocking`, so that a panic in a decoder is reported as an error.
        let unpacked = tokio::task::spawn_blocking(unpack)
            .await
            .unwrap_or_else(|panic| Err(panic.into()));
        unpacked.map_err(|source| ToolError::Unpack {
            name: package.name.clone(),
            source,
        })
    }

    /// Waits until no other run is installing this entry. Closing the file releases the lock.
    async fn lock(&self, name: &str) -> io::Result<File> {
        tokio::fs::create_dir_all(self.folder()).await?;
        let path = self.folder().join(format!(".{name}.lock"));
        let file = blocking(move || File::create(path)).await?;
        let mut poll = Poll::new();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(fs::TryLockError::WouldBlock) => poll.pause().await,
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    fn unusable(&self, source: io::Error) -> ToolError {
        ToolError::Cache {
            path: self.root.clone(),
            source,
        }
    }
}

/// The sorted names in `folder`, without locks, memos and staging folders, which start with a dot.
fn visible_names(folder: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut names: Vec<_> = entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort();
    names
}

/// The folder in which an entry is put together. Dropping it removes the folder.
///
/// It holds the entry's lock and is moved into each piece of blocking work. So if an install is
/// interrupted, the lock is held until that work has ended and the folder is gone.
struct Staging {
    folder: PathBuf,
    _lock: File,
}

impl Staging {
    fn create(folder: PathBuf, lock: File) -> io::Result<Self> {
        // Under the lock, an existing folder can only be what a killed run left.
        fs::remove_dir_all(&folder).ok();
        fs::create_dir(&folder)?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    /// Replaces whatever is at `entry`.
    fn move_to(self, entry: &Path) -> io::Result<()> {
        fs::remove_dir_all(entry).ok();
        fs::rename(&self.folder, entry)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}
