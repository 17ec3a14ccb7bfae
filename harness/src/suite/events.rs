//! What a suite tells its reporters.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::Job;
use crate::{
    explore::StepEvent,
    record::{ProgramLog, RunRecord, SweepRecord},
    scenario::Problem,
};

pub(crate) enum Event<'a> {
    Started(&'a Job),
    Step(&'a Job, StepEvent<'a>),
    Finished(&'a JobReport),
}

pub(crate) struct JobReport {
    pub job: Job,
    pub status: Status,
    pub duration: Duration,
    /// Its last run that came to an end, whether that passed or not.
    pub record: Option<RunRecord>,
    /// How often each outcome of a random step came up.
    pub tallies: BTreeMap<String, usize>,
    /// Its snapshot matches but for the `digest` keys, so a change that they cover would not show.
    pub snapshot_lacks_digests: bool,
}

impl JobReport {
    pub fn sweeps(&self) -> impl Iterator<Item = &SweepRecord> {
        self.record.iter().flat_map(RunRecord::sweeps)
    }

    pub fn new(job: Job, status: Status) -> Self {
        Self {
            job,
            status,
            duration: Duration::ZERO,
            record: None,
            tallies: BTreeMap::new(),
            snapshot_lacks_digests: false,
        }
    }
}

pub(crate) enum Status {
    /// It matches the snapshot at this path.
    Passed(PathBuf),
    /// `--update` wrote a new transcript to this path.
    Updated(PathBuf),
    /// Only a part was played, so its transcript was compared with nothing.
    Shown,
    Skipped(String),
    Failed(Failure),
    /// The environment failed, so nothing is known about the scenario.
    Broken(String),
    Interrupted,
}

pub(crate) struct Failure {
    pub unmet: Vec<Problem>,
    /// What the transcript should have been, and where that comes from.
    pub baseline: Option<Baseline>,
    pub programs: Vec<ProgramLog>,
    pub transcript: String,
    /// The `.snap.new` that `accept` would take. There is none unless only the snapshot failed.
    pub proposal: Option<PathBuf>,
}

pub(crate) enum Baseline {
    Missing,
    Snapshot {
        path: PathBuf,
        transcript: String,
    },
    /// Under `--repeat`, this run differed from the first.
    FirstRun {
        run: u32,
        transcript: String,
        /// The `mask` that would cover the difference, if one would.
        mask: Option<String>,
    },
}
