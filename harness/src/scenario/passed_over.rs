//! Files that look as if they were meant to be read, and are not.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::WalkDir;

use super::{
    Scenario,
    manifest::{entries_of, has_yaml_name, is_hidden},
    source::Source,
    yaml::{self, Duplicates, Node},
};

/// The files and folders that some scenarios name, by their canonical paths.
pub(super) struct Used(HashSet<PathBuf>);

impl Used {
    pub fn by(scenarios: &[Scenario]) -> Self {
        let mut paths = Vec::new();
        for scenario in scenarios {
            let folder = &scenario.files.folder;
            paths.extend(scenario.sources().iter().map(|it| it.path.clone()));
            // A program that is given `.` says nothing about any one file there.
            let named = scenario
                .program_files()
                .into_iter()
                .filter(|it| it.file_name().is_some());
            paths.extend(named.map(|path| folder.join(path)));
        }
        Self(paths.iter().flat_map(|path| path.canonicalize()).collect())
    }

    pub fn has(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| path.ancestors().any(|it| self.0.contains(it)))
    }
}

fn text_of(path: &Path) -> Option<Arc<Source>> {
    // Reading a pipe would never end.
    path.is_file().then(|| Source::read(path).ok())?
}

/// Whether the file says that it is a scenario, whatever its name.
pub(super) fn holds_scenario(path: &Path) -> bool {
    let Some(source) = text_of(path) else {
        return false;
    };
    if !source.text.contains("skewer/v") {
        return false;
    }
    let is_scenario = |document: &Node| {
        let text = |key| document.get(key).and_then(Node::text).unwrap_or_default();
        text("kind") == "Scenario" && text("apiVersion").starts_with("skewer/")
    };
    match yaml::parse(&source, Duplicates::LastWins) {
        Ok(documents) => documents.iter().any(is_scenario),
        Err(_) => source
            .text
            .lines()
            .any(|line| line.trim_end() == "kind: Scenario"),
    }
}

/// A line for each entry of the scenarios' manifest folders that has manifests which nothing reads.
pub(super) fn in_manifest_folders(scenarios: &[Scenario], used: &Used) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    let mut seen = HashSet::new();
    for folder in scenarios.iter().flat_map(|it| it.files.folders()) {
        if !folder.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        for entry in entries_of(&folder).unwrap_or_default() {
            if let Some(reason) = reason_to_mention(&entry, used) {
                notes.insert(format!("{} is not read: {reason}", entry.display()));
            }
        }
    }
    notes
}

fn reason_to_mention(entry: &Path, used: &Used) -> Option<&'static str> {
    if is_hidden(entry) || used.has(entry) {
        return None;
    }
    if !entry.is_dir() {
        let reason = "in a folder, only files that end in .yaml, .yml or .json are, in lower case";
        return has_yaml_name(entry).then_some(reason);
    }
    let walk = WalkDir::new(entry).into_iter();
    let mut inside = walk.filter_entry(|it| !is_hidden(it.path()));
    let has_manifests = inside.any(|it| match it {
        Ok(it) => is_unused_manifest(it.path(), used),
        Err(_) => true,
    });
    has_manifests.then_some("`file` does not go into subfolders, so name it in a step of its own")
}

fn is_unused_manifest(path: &Path, used: &Used) -> bool {
    has_yaml_name(path)
        && !used.has(path)
        && text_of(path).is_some_and(|source| source.text.contains("apiVersion"))
}
