//! What the steps of one run share.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use super::{Armed, Harness, Stage};
use crate::{
    scenario::{Problem, Scenario, Span, Variables},
    steps::Program,
    support::{Locked, Scratch},
    transcript::Masks,
};

pub(crate) struct Session<'a> {
    pub harness: &'a Harness,
    pub scenario: &'a Scenario,
    pub stages: &'a [Stage],
    /// Without a transcript, steps need not describe the objects that they meet.
    pub has_transcript: bool,
    /// Before `scratch`, so that a drop kills them before it removes their files.
    background: Mutex<Vec<(Span, Program)>>,
    pub scratch: Scratch,
    folder: PathBuf,
    variables: Mutex<Variables>,
    masks: Mutex<Masks>,
    /// Each with its cluster's index and the step that armed it.
    faults: Mutex<Vec<(usize, Span, Armed)>>,
    /// The faults that have ended, and whether each ever fired.
    ended_faults: Mutex<Vec<(Span, bool)>>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        harness: &'a Harness,
        scenario: &'a Scenario,
        stages: &'a [Stage],
    ) -> io::Result<Self> {
        let (scratch, folder) = (
            Scratch::new()?,
            scenario.files.folder.join(".").canonicalize()?,
        );
        let sources = scenario.files.sources();
        let mut masks = Masks::new(
            sources
                .iter()
                .chain([&scenario.source])
                .map(|source| source.text.as_str()),
        );
        masks.add(scratch.path().to_string_lossy(), "<tmp>");
        for stage in stages {
            masks.add_host(&stage.cluster.host.name);
        }
        // A folder as short as `/app` is more likely to be in a manifest than in a message.
        if folder.components().count() > 2 {
            masks.add(folder.to_string_lossy(), "<scenario>");
        }
        Ok(Self {
            harness,
            scenario,
            stages,
            has_transcript: true,
            background: Mutex::default(),
            scratch,
            folder,
            variables: Mutex::default(),
            masks: masks.into(),
            faults: Mutex::default(),
            ended_faults: Mutex::default(),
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

    fn index_of(&self, stage: &Stage) -> usize {
        self.stages
            .iter()
            .position(|other| std::ptr::eq(other, stage))
            .unwrap_or_default()
    }

    pub fn keep_armed(&self, stage: &Stage, armed_at: Span, fault: Armed) {
        self.faults
            .locked()
            .push((self.index_of(stage), armed_at, fault));
    }

    /// Takes a cluster's faults with this name, or all of them, for the caller to heal.
    pub fn disarm(&self, stage: &Stage, name: Option<&str>) -> Vec<Armed> {
        let is_meant = |(index, _, fault): &mut (usize, Span, Armed)| {
            *index == self.index_of(stage) && name.is_none_or(|name| name == fault.name)
        };
        let taken: Vec<_> = self.faults.locked().extract_if(.., is_meant).collect();
        self.ended_faults.locked().extend(
            taken
                .iter()
                .map(|(_, span, fault)| (*span, fault.fired() > 0)),
        );
        taken.into_iter().map(|(.., fault)| fault).collect()
    }

    pub(super) fn ended_faults(&self) -> Vec<(Span, bool)> {
        self.ended_faults.locked().clone()
    }

    /// Stops the background programs and lifts the proxy's rules. A program that has failed is a
    /// problem, and so is a rule that never fired although every step ran.
    pub(super) fn finish(&self, is_complete: bool) -> Vec<Problem> {
        let failure = |(span, mut program): (Span, Program)| {
            let status = program
                .process
                .exited()
                .filter(|&status| status != 0 && !program.caller.was_signalled())?;
            Some(Problem::at(
                span,
                format!(
                    "the background program exited with status {status}\n{}",
                    program.last_words()
                ),
            ))
        };
        let mut problems: Vec<_> = std::mem::take(&mut *self.background.locked())
            .into_iter()
            .filter_map(failure)
            .collect();
        for stage in self.stages {
            self.disarm(stage, None)
                .iter()
                .for_each(|fault| fault.lift_rule(stage));
        }
        if is_complete {
            problems.extend(
                self.ended_faults()
                    .into_iter()
                    .filter(|(_, has_fired)| !has_fired)
                    .map(|(span, _)| never_fired(span)),
            );
        }
        problems
    }
}

pub(super) fn never_fired(fault: Span) -> Problem {
    Problem::at(fault, "this fault never fired")
        .help("no request matched it, so the scenario did not test what it says")
}
