//! Private temporary folders, and the sweeping of those that a killed run left behind.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "skewer-";
const LOCK: &str = "skewer.lock";

/// A folder that only this user can enter. It is locked while its owner lives, and removed on drop.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = (tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700)))
        .tempdir_in(std::env::temp_dir().canonicalize()?)?;
        // The lock takes its name only once it is held, so a sweep never sees it free.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join(LOCK))?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(&path, contents)?;
        Ok(path)
    }
}

/// Whether the run that made this folder is over.
pub(crate) fn has_no_owner(folder: &Path) -> bool {
    folder.try_exists().is_ok_and(|exists| !exists) || is_abandoned(folder)
}

fn is_abandoned(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_ok())
}

/// Removes this user's folders whose owners are gone, and says how many there were.
pub(crate) fn sweep() -> usize {
    let user = rustix::process::getuid().as_raw();
    let entries = fs::read_dir(std::env::temp_dir())
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .filter(|entry| {
            entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
        })
        .filter(|entry| is_abandoned(&entry.path()) && fs::remove_dir_all(entry.path()).is_ok())
        .count()
}
