//! The folder of unpacked binaries. An entry appears whole or not at all.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::{
    FetchEvent, ToolError, archive,
    download::{Checksum, Listener, download},
};
use crate::support::Poll;

const RECEIPT: &str = "receipt.json";

/// An archive, and what to keep of it.
#[derive(Clone, Debug)]
pub(super) struct Package {
    /// The name of its folder in the cache.
    pub name: String,
    pub url: String,
    pub checksum: Checksum,
    pub binaries: &'static [&'static str],
}

/// What a binary was when it was unpacked, to notice later damage.
#[derive(Serialize, Deserialize)]
struct Receipt {
    name: String,
    size: u64,
    modified: SystemTime,
    crc32: u32,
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
        let chosen = std::env::var_os("SKEWER_CACHE_DIR")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let usual = || {
            etcetera::choose_base_strategy()
                .map_or(".cache".into(), |base| base.cache_dir())
                .join("skewer")
        };
        Self::at(&chosen.unwrap_or_else(usual))
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join("tools")
    }

    /// The names of the entries that are there, whole or not.
    pub fn entries(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    /// The entry's folder, if its binaries are as they were unpacked.
    pub(super) fn intact(&self, name: &str) -> Option<PathBuf> {
        let folder = self.folder().join(name);
        let receipts: Vec<Receipt> =
            serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
        receipts
            .iter()
            .all(|receipt| receipt.holds(&folder).unwrap_or(false))
            .then_some(folder)
    }

    pub(super) async fn install(
        &self,
        package: &Package,
        listener: &Listener,
    ) -> Result<PathBuf, ToolError> {
        if let Some(folder) = self.intact(&package.name) {
            return Ok(folder);
        }
        let unusable = |source| ToolError::Cache {
            path: self.root.clone(),
            source,
        };
        let _lock = self.lock(&package.name).await.map_err(unusable)?;
        if let Some(folder) = self.intact(&package.name) {
            return Ok(folder);
        }
        let folder = self.folder().join(&package.name);
        if folder.exists() {
            listener(FetchEvent::Notice(format!(
                "{} in the cache is damaged; fetching it again",
                package.name
            )));
        }
        // Under the lock, a staging folder can only be what a killed run left.
        let staging = self.folder().join(format!(".{}.partial", package.name));
        fs::remove_dir_all(&staging).ok();
        fs::create_dir(&staging).map_err(unusable)?;

        listener(FetchEvent::Started {
            name: package.name.clone(),
        });
        let filled = self.fill(&staging, package, listener).await;
        listener(FetchEvent::Finished {
            name: package.name.clone(),
        });
        let installed = filled.and_then(|()| {
            fs::remove_dir_all(&folder).ok();
            fs::rename(&staging, &folder).map_err(unusable)
        });
        installed
            .map(|()| folder)
            .inspect_err(|_| drop(fs::remove_dir_all(&staging)))
    }

    async fn fill(
        &self,
        staging: &Path,
        package: &Package,
        listener: &Listener,
    ) -> Result<(), ToolError> {
        let mut file = tempfile::tempfile_in(staging).map_err(|source| ToolError::Cache {
            path: self.root.clone(),
            source,
        })?;
        let progress = |bytes, total| {
            listener(FetchEvent::Progress {
                name: package.name.clone(),
                bytes,
                total,
            })
        };
        download(&package.url, Some(&package.checksum), &mut file, progress).await?;
        let (staging, url, binaries) = (staging.to_owned(), package.url.clone(), package.binaries);
        let unpack = move || {
            archive::unpack(file, &url, binaries, &staging)?;
            let receipts: Vec<_> = binaries
                .iter()
                .map(|name| Receipt::of(&staging, name))
                .collect::<io::Result<_>>()?;
            fs::write(staging.join(RECEIPT), serde_json::to_vec(&receipts)?)
        };
        let unpacked = tokio::task::spawn_blocking(unpack)
            .await
            .unwrap_or_else(|panic| Err(panic.into()));
        unpacked.map_err(|source| ToolError::Unpack {
            name: package.name.clone(),
            source,
        })
    }

    async fn lock(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(self.folder())?;
        let file = File::create(self.folder().join(format!(".{name}.lock")))?;
        let mut poll = Poll::new();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(fs::TryLockError::WouldBlock) => poll.pause().await,
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Receipt {
    fn of(folder: &Path, name: &str) -> io::Result<Self> {
        let file = File::open(folder.join(name))?;
        let metadata = file.metadata()?;
        let mut reader = flate2::CrcReader::new(file);
        io::copy(&mut reader, &mut io::sink())?;
        Ok(Self {
            name: name.to_owned(),
            size: metadata.len(),
            modified: metadata.modified()?,
            crc32: reader.crc().sum(),
        })
    }

    /// Reads the file only if it was touched, as restoring a CI cache does.
    fn holds(&self, folder: &Path) -> io::Result<bool> {
        let metadata = fs::metadata(folder.join(&self.name))?;
        Ok(metadata.len() == self.size
            && (metadata.modified()? == self.modified
                || Self::of(folder, &self.name)?.crc32 == self.crc32))
    }
}
