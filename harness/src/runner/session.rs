//! What the steps of one run share.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use super::{Harness, Stage};
use crate::{
    scenario::{Problem, Scenario, Span, Variables},
    scratch::Scratch,
    steps::Program,
    sync::Locked,
    transcript::Masks,
};

pub(crate) struct Session<'a> {
    pub harness: &'a Harness,
    pub scenario: &'a Scenario,
    pub stages: &'a [Stage],
    /// Before `scratch`, so that a drop kills them before it removes their files.
    background: Mutex<Vec<(Span, Program)>>,
    pub scratch: Scratch,
    folder: PathBuf,
    variables: Mutex<Variables>,
    masks: Mutex<Masks>,
}

impl<'a> Session<'a> {
    pub(super) fn new(harness: &'a Harness, scenario: &'a Scenario, stages: &'a [Stage]) -> io::Result<Self> {
        let (scratch, folder) = (Scratch::new()?, scenario.files.folder.join(".").canonicalize()?);
        let sources = scenario.files.sources();
        let mut masks = Masks::new(sources.iter().chain([&scenario.source]).map(|source| source.text.as_str()));
        masks.add(scratch.path().to_string_lossy(), "<tmp>");
        for stage in stages {
            masks.add_host(&stage.access.host.name);
        }
        // A folder as short as `/app` is more likely to be in a manifest than in a message.
        if folder.components().count() > 2 {
            masks.add(folder.to_string_lossy(), "<scenario>");
        }
        Ok(Self {
            harness,
            scenario,
            stages,
            background: Mutex::default(),
            scratch,
            folder,
            variables: Mutex::default(),
            masks: masks.into(),
        })
    }

    /// The scenario's own folder, where programs start.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn masks(&self) -> MutexGuard<'_, Masks> {
        self.masks.locked()
    }

    pub fn variables(&self) -> MutexGuard<'_, Variables> {
        self.variables.locked()
    }

    /// An empty private folder that lasts as long as the run.
    pub fn new_folder(&self) -> io::Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.scratch.path())?.keep();
        self.masks().add(folder.to_string_lossy(), "<tmp>");
        Ok(folder)
    }

    pub fn keep_running(&self, started_at: Span, program: Program) {
        self.background.locked().push((started_at, program));
    }

    /// Stops the background programs. One that has already failed is a problem.
    pub(super) fn finish(&self) -> Vec<Problem> {
        let failure = |(span, mut program): (Span, Program)| {
            let status = program.process.exited().filter(|&status| status != 0)?;
            Some(Problem::at(
                span,
                format!("the background program exited with status {status}\n{}", program.last_words()),
            ))
        };
        std::mem::take(&mut *self.background.locked()).into_iter().filter_map(failure).collect()
    }
}
