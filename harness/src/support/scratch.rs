//! Private temporary folders, and the sweeping of those that a killed run left behind.

use std::{
    fs::{self, DirEntry, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::janitor::Janitor;

const PREFIX: &str = "skewer-";
const LOCK: &str = "skewer.lock";

/// A folder that only this user can enter. It is locked while in use, and removed on drop.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: PathBuf,
    _lock: File,
    _janitor: Option<Janitor>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // The file is locked before it gets its name, or a sweep could take it for a leftover.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join(LOCK))?;
        Ok(Self {
            _janitor: Janitor::if_enabled(folder.path())?,
            folder: folder.keep(),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(&path, contents)?;
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = remove(&self.folder) {
            tracing::warn!("cannot remove {}: {error}", self.folder.display());
        }
    }
}

/// Removes a scratch folder. The lock goes last, so that if this fails or is killed, a sweep still
/// recognises what is left.
fn remove(folder: &Path) -> io::Result<()> {
    make_writable(folder);
    let mut result = Ok(());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            result = result.and(fs::remove_dir_all(entry.path()));
        } else if entry.file_name() != LOCK {
            result = result.and(fs::remove_file(entry.path()));
        }
    }
    result.and_then(|()| fs::remove_dir_all(folder))
}

/// Lets this user empty `root` and every folder in it. A program may leave some read-only, as Go
/// does its module cache. Links are not followed, and what cannot be changed fails at its removal.
fn make_writable(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).ok();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
}

/// Whether the run that made this folder is over.
pub(crate) fn has_no_owner(folder: &Path) -> bool {
    folder.try_exists().is_ok_and(|exists| !exists) || is_abandoned(folder)
}

fn is_abandoned(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_ok())
}

/// Removes the folders that this user's killed runs left, and says how many there were.
pub(crate) fn sweep() -> usize {
    let Ok(entries) = fs::read_dir(std::env::temp_dir()) else {
        return 0;
    };
    let mut removed = 0;
    for entry in entries.flatten() {
        let path = entry.path();
        if is_own_scratch(&entry) && is_abandoned(&path) && remove(&path).is_ok() {
            removed += 1;
        }
    }
    removed
}

/// Whether this is a scratch folder of this user's.
fn is_own_scratch(entry: &DirEntry) -> bool {
    if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
        return false;
    }
    let user = rustix::process::getuid().as_raw();
    entry
        .metadata()
        .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
}
