//! Runs one job as often as it is to be repeated, and holds its transcript against the snapshot.

use std::{collections::BTreeMap, io, path::PathBuf};

use super::{Baseline, Event, Failure, Held, Job, Status, Suite, logs};
use crate::{
    cluster::ClusterError,
    explore::StepEvent,
    record::RunRecord,
    support::Locked,
    testbed::Lease,
    transcript::{self, Masks, Recorded, SnapshotError, Snapshots},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum JobError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error("the scenario failed, and its logs cannot be saved in {}: {source}", folder.display())]
    SaveLogs { folder: PathBuf, source: io::Error },
}

pub(super) struct JobRun<'a> {
    suite: &'a Suite,
    job: &'a Job,
    snapshot: Option<Recorded>,
    first_transcript: Option<String>,
    pub last_record: Option<RunRecord>,
    pub tallies: BTreeMap<String, usize>,
    pub snapshot_lacks_digests: bool,
}

impl<'a> JobRun<'a> {
    pub fn new(suite: &'a Suite, job: &'a Job) -> Self {
        Self {
            suite,
            job,
            snapshot: None,
            first_transcript: None,
            last_record: None,
            tallies: BTreeMap::new(),
            snapshot_lacks_digests: false,
        }
    }

    pub async fn decide(&mut self) -> Result<Status, JobError> {
        let Self { suite, job, .. } = *self;
        let runner = &suite.runner;
        if let Some(reason) = runner.reason_to_skip(&job.scenario, job.first_minor()) {
            return Ok(Status::Skipped(reason));
        }
        if suite.update {
            let tidy = |snapshots: &Snapshots, name: &str, _| snapshots.tidy(name);
            suite.with_snapshots(job, tidy).await?;
        }
        self.snapshot = suite.with_snapshots(job, Snapshots::find).await?;
        for run in 1..=suite.repeat {
            if let Some(failure) = self.run_once(run).await? {
                return self.fail(failure).await;
            }
        }
        if runner.focus.is_set() {
            return Ok(Status::Shown);
        }
        self.pass().await
    }

    async fn run_once(&mut self, run: u32) -> Result<Option<Failure>, JobError> {
        let Self { suite, job, .. } = *self;
        let runner = &suite.runner;
        let mut lease = runner.lease(&job.scenario, job.first_minor()).await?;
        let listener = |event: StepEvent<'_>| (suite.listener)(Event::Step(job, event));
        let played = runner.play(&job.scenario, &mut lease, &listener).await;
        let result = played.map(|record| self.examine(record, run));

        let mut saved = Ok(());
        if !matches!(result, Ok(None) | Err(ClusterError::Interrupted)) {
            saved = self.save_logs(&lease).await;
        }
        let is_worth_a_look = matches!(result, Ok(Some(_))) || runner.focus.is_set();
        let result = match self.hold(lease, is_worth_a_look) {
            Some(lease) => lease.end(result).await,
            None => result,
        };
        saved?;
        Ok(result?)
    }

    async fn save_logs(&self, lease: &Lease) -> Result<(), JobError> {
        let Some(folder) = &self.suite.logs else {
            return Ok(());
        };
        let secrets = self
            .last_record
            .iter()
            .flat_map(|it| &it.secrets)
            .cloned()
            .collect();
        let masks = Masks::of(&self.job.scenario).hiding(&secrets);
        let programs = self.last_record.as_ref().map_or(&[][..], |it| &it.programs);
        let saved = logs::save(folder, self.job, lease.testbeds(), programs, &masks).await;
        saved.map_err(|source| JobError::SaveLogs {
            folder: folder.clone(),
            source,
        })
    }

    /// Gives the lease back unless `--keep` takes it.
    fn hold(&self, lease: Lease, is_worth_a_look: bool) -> Option<Lease> {
        let mut held = self.suite.held.locked();
        if !(self.suite.keep && is_worth_a_look && held.is_none()) {
            return Some(lease);
        }
        *held = Some(Held::new(self.job, lease));
        None
    }

    /// Keeps the record, and says what is wrong with it.
    fn examine(&mut self, record: RunRecord, run: u32) -> Option<Failure> {
        let scenario = &self.job.scenario;
        for draw in transcript::draws(scenario, &record) {
            *self.tallies.entry(draw).or_default() += 1;
        }
        let transcript = self.render(&record);
        let baseline = self.differing_baseline(&record, &transcript, run);
        let record = self.last_record.insert(record);
        if baseline.is_none() && record.unmet.is_empty() {
            return None;
        }
        Some(Failure {
            unmet: record.unmet.clone(),
            baseline,
            transcript,
            programs: record.programs.clone(),
            proposal: None,
        })
    }

    /// A snapshot from before `digest` keys holds for all that it has, until it is recorded again.
    fn render(&mut self, record: &RunRecord) -> String {
        let scenario = &self.job.scenario;
        let whole = transcript::render(scenario, record);
        if let Some(snapshot) = &self.snapshot
            && !self.suite.update
            && snapshot.transcript != whole
            && snapshot.transcript == transcript::render_without_digests(scenario, record)
        {
            self.snapshot_lacks_digests = true;
            return snapshot.transcript.clone();
        }
        whole
    }

    /// What the transcript should have been, if it is not.
    fn differing_baseline(
        &mut self,
        record: &RunRecord,
        transcript: &str,
        run: u32,
    ) -> Option<Baseline> {
        let suite = self.suite;
        let first = self
            .first_transcript
            .get_or_insert_with(|| transcript.to_owned());
        if !record.is_complete {
            return None;
        }
        if first != transcript {
            // Each run so far has read as the first did.
            let earlier = self.last_record.as_ref().map_or(&[][..], |it| &it.steps);
            let masks = Masks::of(&self.job.scenario);
            let mask = transcript::mask_for(earlier, &record.steps, &masks);
            return Some(Baseline::FirstRun {
                run,
                mask: mask.map(|it| masks.hiding(&record.secrets).without_secrets(&it)),
                transcript: first.clone(),
            });
        }
        // The snapshot is compared after the last run, so that a flaky transcript is never
        // proposed.
        let is_too_early = record.unmet.is_empty() && (suite.update || run < suite.repeat);
        if is_too_early || suite.runner.focus.is_set() {
            return None;
        }
        match &self.snapshot {
            Some(snapshot) if snapshot.transcript == transcript => None,
            Some(snapshot) => Some(Baseline::Snapshot {
                path: snapshot.path.clone(),
                transcript: snapshot.transcript.clone(),
            }),
            None => record.unmet.is_empty().then_some(Baseline::Missing),
        }
    }

    async fn fail(&self, mut failure: Failure) -> Result<Status, JobError> {
        let Self { suite, job, .. } = *self;
        suite.with_snapshots(job, Snapshots::withdraw).await;
        let is_flaky = matches!(failure.baseline, Some(Baseline::FirstRun { .. }));
        if failure.unmet.is_empty() && !is_flaky {
            let transcript = failure.transcript.clone();
            let propose =
                move |it: &Snapshots, name: &str, minor| it.propose(name, minor, &transcript);
            failure.proposal = Some(suite.with_snapshots(job, propose).await?);
        }
        Ok(Status::Failed(failure))
    }

    async fn pass(&mut self) -> Result<Status, JobError> {
        let Self { suite, job, .. } = *self;
        suite.with_snapshots(job, Snapshots::withdraw).await;
        let transcript = self.first_transcript.take().unwrap_or_default();
        if let Some(snapshot) = &self.snapshot
            && snapshot.transcript == transcript
        {
            return Ok(Status::Passed(snapshot.path.clone()));
        }
        let update = move |snapshots: &Snapshots, name: &str, minor| {
            snapshots.update(name, minor, &transcript)?;
            snapshots.find(name, minor)
        };
        let written = suite.with_snapshots(job, update).await?;
        Ok(Status::Updated(
            written.map(|it| it.path).unwrap_or_default(),
        ))
    }
}
