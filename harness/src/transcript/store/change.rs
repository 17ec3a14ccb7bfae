//! Changes to the folder, in an order that may stop anywhere.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::{
    ByMinor,
    format::file_text,
    names::{ACCEPTED, group},
};

const STAGED_PREFIX: &str = ".skewer-staged-";

/// One operation on a file.
pub(super) enum Change {
    /// Renames a file that is complete on disk.
    Put(NamedTempFile, PathBuf),
    Remove(PathBuf),
}

impl Change {
    /// Writes the file under a temporary name.
    pub fn put(folder: &Path, path: PathBuf, transcript: &str) -> io::Result<Self> {
        let mut file = tempfile::Builder::new()
            .prefix(STAGED_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(file_text(transcript).as_bytes())?;
        file.as_file().sync_all()?;
        Ok(Self::Put(file, path))
    }

    pub fn make(self) -> io::Result<()> {
        match self {
            Self::Put(file, path) => file.persist(path).map(drop).map_err(|error| error.error),
            Self::Remove(path) => fs::remove_file(path),
        }
    }
}

/// Removes the temporary files of a writer that was killed. The caller has the folder's lock.
pub(super) fn remove_staged(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(STAGED_PREFIX)
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// The changes from a scenario's `existing` files, with their transcripts, to files that have both
/// `kept` and `new`.
///
/// After each change, no two files disagree and every minor in `kept` is in one. So first the files
/// are regrouped without the minors in `new`, and then with them.
pub(super) fn regroup(
    folder: &Path,
    scenario: &str,
    mut existing: BTreeMap<PathBuf, String>,
    kept: &ByMinor<String>,
    new: &ByMinor<String>,
) -> io::Result<Vec<Change>> {
    let files_for = |transcripts: &ByMinor<String>| -> BTreeMap<PathBuf, String> {
        let groups = group(scenario, transcripts).into_iter();
        groups
            .map(|(stem, transcript)| (folder.join(stem + ACCEPTED), transcript.to_owned()))
            .collect()
    };
    let mut all = kept.clone();
    all.extend(new.clone());
    let last = files_for(&all);

    let mut changes = Vec::new();
    for wanted in [&files_for(kept), &last] {
        for (path, transcript) in wanted {
            if existing.get(path) != Some(transcript) {
                changes.push(Change::put(folder, path.clone(), transcript)?);
                existing.insert(path.clone(), transcript.clone());
            }
        }
        // A file whose name stays is replaced in one step. No other file will have its minors.
        let obsolete = existing.extract_if(.., |path, _| {
            !wanted.contains_key(path) && !last.contains_key(path)
        });
        changes.extend(obsolete.map(|(path, _)| Change::Remove(path)));
    }
    Ok(changes)
}
