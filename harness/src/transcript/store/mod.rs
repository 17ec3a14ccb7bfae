//! The folder of snapshots: insta files, one for each run of minors that behave alike.

mod change;
mod format;
mod names;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

pub(super) use self::format::sealed;
use self::{
    change::Change,
    names::{ACCEPTED, PENDING, SnapshotFile, parse_stem, stem},
};
use crate::model::Minor;

/// Why snapshots could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum SnapshotError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write to {}: {source}; no snapshot was damaged", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error(
        "{}:1: this is not a snapshot, which starts with a header between two `---` lines",
        path.display()
    )]
    Parse { path: PathBuf },
    #[error(
        "{} and {} disagree about Kubernetes {minor}; delete the wrong one",
        first.display(),
        second.display()
    )]
    Overlap {
        first: PathBuf,
        second: PathBuf,
        minor: Minor,
    },
}

/// A folder of snapshots, shared by the `skewer` binary and by tests that use insta.
#[derive(Clone, Debug)]
pub struct Snapshots {
    folder: PathBuf,
}

/// One minor's snapshot.
#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    pub path: PathBuf,
    pub transcript: String,
}

/// Transcripts by minor. `None` is the one run of a scenario whose clusters are all pinned.
type ByMinor<T> = BTreeMap<Option<Minor>, T>;

fn read(path: &Path) -> Result<String, SnapshotError> {
    let text = fs::read_to_string(path).map_err(|source| SnapshotError::Read {
        path: path.to_owned(),
        source,
    })?;
    format::transcript_in(&text).ok_or_else(|| SnapshotError::Parse {
        path: path.to_owned(),
    })
}

/// What the files say of each minor that is not ignored.
fn by_minor(
    files: &[(SnapshotFile, String)],
    is_ignored: impl Fn(Option<Minor>) -> bool,
) -> Result<ByMinor<Recorded>, SnapshotError> {
    let mut all = ByMinor::<Recorded>::new();
    for (file, transcript) in files {
        for &minor in file.minors.iter().filter(|minor| !is_ignored(**minor)) {
            let recorded = Recorded {
                path: file.path.clone(),
                transcript: transcript.clone(),
            };
            if let Some(other) = all.insert(minor, recorded)
                && let Some(minor) = minor
                && other.transcript != *transcript
            {
                return Err(SnapshotError::Overlap {
                    first: other.path,
                    second: file.path.clone(),
                    minor,
                });
            }
        }
    }
    Ok(all)
}

impl Snapshots {
    /// The snapshots in `folder`, which need not exist yet.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// The name to give `insta::assert_snapshot!` for a scenario at a minor, such as
    /// `status-ratcheting@1.33-1.34`. `minor` is `None` for a pinned scenario.
    pub fn insta_name(
        &self,
        scenario: &str,
        minor: Option<Minor>,
    ) -> Result<String, SnapshotError> {
        let recorded = self.find(scenario, minor)?;
        let existing = recorded
            .as_ref()
            .and_then(|recorded| recorded.path.file_stem()?.to_str());
        Ok(existing.map_or_else(|| stem(scenario, minor, minor), str::to_owned))
    }

    pub(crate) fn find(
        &self,
        scenario: &str,
        minor: Option<Minor>,
    ) -> Result<Option<Recorded>, SnapshotError> {
        // Locking fails if the folder is missing or its file system has no locks. Neither is an
        // error.
        let _lock =
            File::open(&self.folder).and_then(|folder| folder.lock_shared().map(|()| folder));
        Ok(self.load(scenario)?.remove(&minor))
    }

    /// Records a transcript, and keeps what is recorded for other minors.
    pub(crate) fn update(
        &self,
        scenario: &str,
        minor: Option<Minor>,
        transcript: &str,
    ) -> Result<(), SnapshotError> {
        let _lock = self.lock_for_writing()?;
        self.make(self.merging(scenario, [(minor, transcript.to_owned())].into())?)
    }

    /// Removes what a killed update left: temporary files, and files that another covers.
    pub(crate) fn tidy(&self, scenario: &str) -> Result<(), SnapshotError> {
        if !self.folder.exists() {
            return Ok(());
        }
        let _lock = self.lock_for_writing()?;
        let files = self.read_all(scenario)?;
        let mut changes = Vec::new();
        for (file, transcript) in &files {
            let is_covered = files.iter().any(|(other, others_transcript)| {
                other.minors.len() > file.minors.len()
                    && file.minors.iter().all(|it| other.minors.contains(it))
                    && others_transcript == transcript
            });
            if is_covered {
                changes.push(Change::Remove(file.path.clone()));
            }
        }
        self.make(changes)
    }

    /// Leaves a transcript beside the snapshots for `accept`.
    pub(crate) fn propose(
        &self,
        scenario: &str,
        minor: Option<Minor>,
        transcript: &str,
    ) -> Result<PathBuf, SnapshotError> {
        let path = self.folder.join(stem(scenario, minor, minor) + PENDING);
        let _lock = self.lock_for_writing()?;
        Change::put(&self.folder, path.clone(), transcript)
            .and_then(Change::make)
            .map_err(|source| self.unwritable(source))?;
        Ok(path)
    }

    /// Removes a proposal that a later run has outdated.
    pub(crate) fn withdraw(&self, scenario: &str, minor: Option<Minor>) {
        fs::remove_file(self.folder.join(stem(scenario, minor, minor) + PENDING)).ok();
    }

    /// Removes a scenario's proposals, for whichever minor, from before it was last edited.
    pub(crate) fn withdraw_older(
        &self,
        scenario: &str,
        last_edited: impl Fn() -> Option<SystemTime>,
    ) {
        for proposal in self.files_of(scenario, PENDING).unwrap_or_default() {
            let modified = fs::metadata(&proposal.path).and_then(|file| file.modified());
            if modified.is_ok_and(|modified| Some(modified) < last_edited()) {
                fs::remove_file(proposal.path).ok();
            }
        }
    }

    /// The snapshot files that no run would read. `is_read` says whether a scenario of that name
    /// runs on that minor.
    pub(crate) fn orphans(
        &self,
        is_read: impl Fn(&str, Option<Minor>) -> bool,
    ) -> Result<Vec<PathBuf>, SnapshotError> {
        let mut orphans = Vec::new();
        for (path, stem) in self.stems(ACCEPTED)? {
            let is_owned = parse_stem(&stem)
                .is_some_and(|(name, minors)| minors.iter().any(|minor| is_read(name, *minor)));
            if !is_owned {
                orphans.push(path);
            }
        }
        Ok(orphans)
    }

    /// A scenario's snapshot for the newest minor that has one.
    pub(crate) fn newest(
        &self,
        scenario: &str,
    ) -> Result<Option<(Option<Minor>, Recorded)>, SnapshotError> {
        Ok(self.load(scenario)?.pop_last())
    }

    /// The scenarios that have proposals.
    pub(crate) fn pending(&self) -> Result<BTreeSet<String>, SnapshotError> {
        let proposals = self.files(PENDING)?;
        Ok(proposals.into_iter().map(|file| file.scenario).collect())
    }

    /// Accepts a scenario's proposals, and returns their former paths.
    pub(crate) fn accept(&self, scenario: &str) -> Result<Vec<PathBuf>, SnapshotError> {
        let _lock = self.lock_for_writing()?;
        let (changes, accepted) = self.acceptance(scenario)?;
        self.make(changes)?;
        Ok(accepted)
    }

    /// The changes that accept a scenario's proposals, and the paths of those. The proposals go
    /// last, so that the next `accept` has them if this one is killed.
    fn acceptance(&self, scenario: &str) -> Result<(Vec<Change>, Vec<PathBuf>), SnapshotError> {
        let mut transcripts = ByMinor::new();
        let mut accepted = Vec::new();
        for proposal in self.files_of(scenario, PENDING)? {
            // A proposal for several minors is left alone: insta names its proposal after the
            // whole range, though it ran only one minor.
            if let [minor] = proposal.minors[..] {
                transcripts.insert(minor, read(&proposal.path)?);
                accepted.push(proposal.path);
            }
        }
        let mut changes = self.merging(scenario, transcripts)?;
        changes.extend(accepted.iter().cloned().map(Change::Remove));
        Ok((changes, accepted))
    }

    /// The files with this extension, sorted, each with the rest of its name.
    fn stems(&self, extension: &str) -> Result<BTreeMap<PathBuf, String>, SnapshotError> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            entries => entries.map_err(|source| SnapshotError::Read {
                path: self.folder.clone(),
                source,
            })?,
        };
        let mut stems = BTreeMap::new();
        for entry in entries.flatten() {
            if let Some(name) = entry.file_name().to_str()
                && let Some(stem) = name.strip_suffix(extension)
            {
                stems.insert(entry.path(), stem.to_owned());
            }
        }
        Ok(stems)
    }

    fn files(&self, extension: &str) -> Result<Vec<SnapshotFile>, SnapshotError> {
        let mut files = Vec::new();
        for (path, stem) in self.stems(extension)? {
            if let Some((scenario, minors)) = parse_stem(&stem) {
                files.push(SnapshotFile {
                    path,
                    scenario: scenario.to_owned(),
                    minors,
                });
            }
        }
        Ok(files)
    }

    fn files_of(
        &self,
        scenario: &str,
        extension: &str,
    ) -> Result<Vec<SnapshotFile>, SnapshotError> {
        let mut files = self.files(extension)?;
        files.retain(|file| file.scenario == scenario);
        Ok(files)
    }

    /// A scenario's snapshot files, each with its transcript.
    fn read_all(&self, scenario: &str) -> Result<Vec<(SnapshotFile, String)>, SnapshotError> {
        let mut files = Vec::new();
        for file in self.files_of(scenario, ACCEPTED)? {
            let transcript = read(&file.path)?;
            files.push((file, transcript));
        }
        Ok(files)
    }

    fn load(&self, scenario: &str) -> Result<ByMinor<Recorded>, SnapshotError> {
        by_minor(&self.read_all(scenario)?, |_| false)
    }

    /// The changes that add `new` to a scenario's snapshots and regroup them into files. Every new
    /// file is complete on disk before any old one is touched.
    fn merging(&self, scenario: &str, new: ByMinor<String>) -> Result<Vec<Change>, SnapshotError> {
        let files = self.read_all(scenario)?;
        let kept = by_minor(&files, |minor| new.contains_key(&minor))?;
        let kept = kept
            .into_iter()
            .map(|(minor, it)| (minor, it.transcript))
            .collect();
        let existing = files
            .into_iter()
            .map(|(file, text)| (file.path, text))
            .collect();
        change::regroup(&self.folder, scenario, existing, &kept, &new)
            .map_err(|source| self.unwritable(source))
    }

    fn make(&self, changes: Vec<Change>) -> Result<(), SnapshotError> {
        let made = changes.into_iter().try_for_each(Change::make);
        made.map_err(|source| self.unwritable(source))
    }

    /// Creates the folder and locks it. `None` if its file system has no locks.
    fn lock_for_writing(&self) -> Result<Option<File>, SnapshotError> {
        fs::create_dir_all(&self.folder).map_err(|source| self.unwritable(source))?;
        let lock = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        if lock.is_ok() {
            change::remove_staged(&self.folder);
        }
        Ok(lock.ok())
    }

    fn unwritable(&self, source: io::Error) -> SnapshotError {
        SnapshotError::Write {
            path: self.folder.clone(),
            source,
        }
    }
}
