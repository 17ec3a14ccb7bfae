//! The folder of snapshots: insta files, one for each run of minors that behave alike.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use tempfile::NamedTempFile;

use crate::model::Minor;

const ACCEPTED: &str = ".snap";
const PENDING: &str = ".snap.new";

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

/// A snapshot or a proposal, and what its name says.
struct SnapshotFile {
    path: PathBuf,
    scenario: String,
    minors: Vec<Option<Minor>>,
}

/// The scenario and the minors in a file's name without its extension.
fn parse_stem(stem: &str) -> Option<(&str, Vec<Option<Minor>>)> {
    let Some((name, range)) = stem.split_once('@') else {
        return Some((stem, vec![None]));
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let first: Minor = first.parse().ok()?;
    let last: Minor = last.parse().ok()?;
    Some((name, first.through(last).map(Some).collect()))
}

fn stem(name: &str, first: Option<Minor>, last: Option<Minor>) -> String {
    match (first, last) {
        (Some(first), Some(last)) if first != last => format!("{name}@{first}-{last}"),
        (Some(minor), _) => format!("{name}@{minor}"),
        (None, _) => name.to_owned(),
    }
}

/// The stem and the transcript of each file that is needed. Adjacent minors that agree share one.
fn group<'a>(name: &str, transcripts: &'a ByMinor<String>) -> Vec<(String, &'a str)> {
    let all: Vec<(Option<Minor>, &str)> = transcripts
        .iter()
        .map(|(minor, transcript)| (*minor, transcript.as_str()))
        .collect();
    let runs = all.chunk_by(|&(minor, transcript), &(next_minor, next_transcript)| {
        let is_adjacent = match (minor, next_minor) {
            (Some(minor), Some(next_minor)) => next_minor.follows(minor),
            _ => false,
        };
        is_adjacent && transcript == next_transcript
    });
    let mut files = Vec::new();
    for run in runs {
        let (first, transcript) = run[0];
        let (last, _) = run[run.len() - 1];
        files.push((stem(name, first, last), transcript));
    }
    files
}

fn read(path: &Path) -> Result<String, SnapshotError> {
    let text = fs::read_to_string(path).map_err(|source| SnapshotError::Read {
        path: path.to_owned(),
        source,
    })?;
    // Git may have changed the line ends, and an editor the last one.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let header_and_body = text
        .strip_prefix("---")
        .and_then(|rest| rest.split_once("\n---\n"));
    match header_and_body {
        Some((_, body)) => Ok(format!("{}\n", body.trim_end())),
        None => Err(SnapshotError::Parse {
            path: path.to_owned(),
        }),
    }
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
        self.merge(scenario, [(minor, transcript.to_owned())].into())
    }

    /// Leaves a transcript beside the snapshots for `accept`.
    pub(crate) fn propose(
        &self,
        scenario: &str,
        minor: Option<Minor>,
        transcript: &str,
    ) -> Result<PathBuf, SnapshotError> {
        let path = self.folder.join(stem(scenario, minor, minor) + PENDING);
        let staged = self
            .stage(transcript)
            .map_err(|source| self.unwritable(source))?;
        staged
            .persist(&path)
            .map_err(|error| self.unwritable(error.error))?;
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
        self.merge(scenario, transcripts)?;
        for path in &accepted {
            fs::remove_file(path).map_err(|source| self.unwritable(source))?;
        }
        Ok(accepted)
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

    fn load(&self, scenario: &str) -> Result<ByMinor<Recorded>, SnapshotError> {
        let mut all = ByMinor::<Recorded>::new();
        for file in self.files_of(scenario, ACCEPTED)? {
            let recorded = Recorded {
                transcript: read(&file.path)?,
                path: file.path,
            };
            for minor in file.minors {
                let replaced = all.insert(minor, recorded.clone());
                if let Some(other) = replaced
                    && let Some(minor) = minor
                    && other.transcript != recorded.transcript
                {
                    return Err(SnapshotError::Overlap {
                        first: other.path,
                        second: recorded.path,
                        minor,
                    });
                }
            }
        }
        Ok(all)
    }

    /// Adds `new` to a scenario's snapshots and regroups them into files. Every new file is
    /// complete on disk before any old one is touched.
    fn merge(&self, scenario: &str, new: ByMinor<String>) -> Result<(), SnapshotError> {
        let unwritable = |source| self.unwritable(source);
        fs::create_dir_all(&self.folder).map_err(unwritable)?;
        let _lock = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        let mut transcripts: ByMinor<String> = self
            .load(scenario)?
            .into_iter()
            .map(|(minor, old)| (minor, old.transcript))
            .collect();
        transcripts.extend(new);

        let existing = self.files_of(scenario, ACCEPTED)?;
        let mut obsolete: BTreeSet<_> = existing.into_iter().map(|file| file.path).collect();
        let mut staged = Vec::new();
        for (stem, transcript) in group(scenario, &transcripts) {
            let path = self.folder.join(stem + ACCEPTED);
            let exists = obsolete.remove(&path);
            if !exists || read(&path)? != transcript {
                staged.push((self.stage(transcript).map_err(unwritable)?, path));
            }
        }
        for (file, path) in staged {
            file.persist(path)
                .map_err(|error| unwritable(error.error))?;
        }
        obsolete
            .iter()
            .try_for_each(fs::remove_file)
            .map_err(unwritable)
    }

    /// Writes a snapshot to a temporary file in the folder, ready to be renamed.
    fn stage(&self, transcript: &str) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&self.folder)?;
        file.as_file_mut()
            .write_all(format!("---\nsource: skewer\n---\n{transcript}").as_bytes())?;
        file.as_file().sync_all()?;
        Ok(file)
    }

    fn unwritable(&self, source: io::Error) -> SnapshotError {
        SnapshotError::Write {
            path: self.folder.clone(),
            source,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(minor: u16) -> Option<Minor> {
        Some(Minor::new(minor))
    }

    fn listing(folder: &Path) -> Vec<String> {
        let names = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn ranges_split_and_join_and_never_span_a_gap() {
        let folder = tempfile::tempdir().unwrap();
        let store = Snapshots::new(folder.path());
        for minor in [25, 29, 30, 31] {
            store.update("a", at(minor), "same\n").unwrap();
        }
        assert_eq!(listing(folder.path()), ["a@1.25.snap", "a@1.29-1.31.snap"]);
        store.propose("a", at(30), "other\n").unwrap();
        assert_eq!(
            store.find("a", at(30)).unwrap().unwrap().transcript,
            "same\n"
        );
        store.accept("a").unwrap();
        assert_eq!(
            listing(folder.path()),
            ["a@1.25.snap", "a@1.29.snap", "a@1.30.snap", "a@1.31.snap"]
        );
    }

    #[test]
    fn a_file_that_no_run_reads_is_an_orphan() {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            "a.snap",
            "a@1.29.snap",
            "a@1.29-1.30.snap",
            "a@1.30.3.snap",
            "b@1.30.snap",
            "notes.md",
        ] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let orphans = Snapshots::new(folder.path())
            .orphans(|name, minor| (name, minor) == ("a", at(30)))
            .unwrap();
        let expected = ["a.snap", "a@1.29.snap", "a@1.30.3.snap", "b@1.30.snap"];
        assert_eq!(orphans, expected.map(|name| folder.path().join(name)));
    }

    #[test]
    fn a_windows_checkout_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("a.snap"),
            "\u{feff}---\r\nsource: x\r\n---\r\none\r\ntwo",
        )
        .unwrap();
        assert_eq!(
            Snapshots::new(folder.path())
                .find("a", None)
                .unwrap()
                .unwrap()
                .transcript,
            "one\ntwo\n"
        );
    }

    #[test]
    fn files_that_disagree_are_an_error() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a@1.30-1.31.snap"), "---\n---\none\n").unwrap();
        fs::write(folder.path().join("a@1.31.snap"), "---\n---\ntwo\n").unwrap();
        assert!(matches!(
            Snapshots::new(folder.path()).find("a", at(30)),
            Err(SnapshotError::Overlap { .. })
        ));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn grouping_loses_and_invents_nothing(
            transcripts in prop::collection::btree_map((24..35u16).prop_map(at), "[ab]", 0..11)
        ) {
            let mut unfolded = ByMinor::new();
            for (stem, transcript) in group("a-b", &transcripts) {
                let (_, minors) = parse_stem(&stem).unwrap();
                for minor in minors {
                    unfolded.insert(minor, transcript.to_owned());
                }
            }
            prop_assert_eq!(unfolded, transcripts);
        }
    }
}
