//! Many scenarios at many versions, compared with their snapshots.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

use futures::{StreamExt, stream};

use super::{
    Baseline, Event, Failure, Harness, JobReport, Replay, Stage, Status, evidence,
    harness::shut_down,
};
use crate::{
    cluster::ClusterError,
    model::Minor,
    proxy::Caller,
    scenario::Scenario,
    support::{Locked, Scratch},
    transcript::{Recorded, SnapshotError, Snapshots},
};

/// One scenario at one version.
#[derive(Clone)]
pub(crate) struct Job {
    pub scenario: Arc<Scenario>,
    /// `None` for a scenario that pins every cluster.
    pub minor: Option<Minor>,
}

impl Job {
    pub fn plan(scenarios: Vec<Scenario>, minors: &[Minor]) -> Vec<Self> {
        let jobs_of = |scenario: Arc<Scenario>| {
            let minors = if scenario.is_pinned() {
                vec![None]
            } else {
                minors.iter().copied().map(Some).collect()
            };
            minors.into_iter().map(move |minor| Self {
                scenario: scenario.clone(),
                minor,
            })
        };
        scenarios
            .into_iter()
            .map(Arc::new)
            .flat_map(jobs_of)
            .collect()
    }

    /// The minor that its first cluster starts on.
    pub fn first_minor(&self) -> Minor {
        self.minor
            .or(self.scenario.clusters[0].spec.version)
            .unwrap_or(Minor::new(0))
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.scenario.name())?;
        self.minor.map_or(Ok(()), |minor| write!(f, " on {minor}"))
    }
}

/// The clusters of a failed run, left up for the user to look at.
pub(crate) struct Held {
    pub job: Job,
    /// Each cluster's name and kubeconfig.
    pub kubeconfigs: Vec<(String, PathBuf)>,
    stages: Vec<Stage>,
    _access: (Scratch, Vec<Arc<Caller>>),
}

impl Held {
    fn new(job: &Job, stages: Vec<Stage>) -> Result<Self, ClusterError> {
        let (folder, mut callers, mut kubeconfigs) = (Scratch::new()?, Vec::new(), Vec::new());
        for (stage, cluster) in stages.iter().zip(&job.scenario.clusters) {
            let caller = stage.proxy.caller(false)?;
            let path = folder.write(
                &format!("{}.kubeconfig", cluster.name),
                stage.proxy.kubeconfig(&caller, None),
            )?;
            kubeconfigs.push((cluster.name.clone(), path));
            callers.push(caller);
        }
        Ok(Self {
            job: job.clone(),
            kubeconfigs,
            stages,
            _access: (folder, callers),
        })
    }

    pub async fn release(self) -> Result<(), ClusterError> {
        shut_down(self.stages).await
    }
}

#[derive(Debug, thiserror::Error)]
enum JobError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error("the scenario failed, and its logs cannot be saved in {}: {}", .0.display(), .1)]
    Logs(PathBuf, std::io::Error),
}

pub(crate) struct Suite {
    pub harness: Harness,
    pub snapshots: Snapshots,
    pub update: bool,
    pub repeat: u32,
    pub parallelism: usize,
    pub keep: bool,
    /// Where the logs of failed runs go.
    pub logs: Option<PathBuf>,
    /// The seed of a random order.
    pub shuffle: Option<u64>,
    /// With `keep`, the first run that failed.
    pub held: Mutex<Option<Held>>,
}

impl Suite {
    /// The reports are in the order of `jobs`; the events come as things happen.
    pub async fn run(
        self: &Arc<Self>,
        jobs: Vec<Job>,
        listener: &(dyn Fn(Event<'_>) + Sync),
    ) -> Vec<JobReport> {
        let run = |(index, job): (usize, Job)| async move {
            listener(Event::Started(&job));
            let (suite, own, started) = (self.clone(), job.clone(), Instant::now());
            let finished = tokio::spawn(async move {
                let mut tallies = BTreeMap::new();
                (suite.decide(&own, &mut tallies).await, tallies)
            });
            let (status, tallies) = match finished.await {
                Ok((Ok(status), tallies)) => (status, tallies),
                Ok((Err(JobError::Cluster(ClusterError::Interrupted)), tallies)) => {
                    (Status::Interrupted, tallies)
                }
                Ok((Err(error), tallies)) => (Status::Broken(error.to_string()), tallies),
                Err(panic) => (
                    Status::Broken(format!("skewer has a bug: {panic}")),
                    BTreeMap::new(),
                ),
            };
            let report = JobReport {
                job,
                status,
                duration: started.elapsed(),
                tallies,
            };
            listener(Event::Finished(&report));
            (index, report)
        };
        // Version by version, so that a warm cluster meets its next scenario soon.
        let mut jobs: Vec<_> = jobs.into_iter().enumerate().collect();
        self.shuffle
            .iter()
            .for_each(|seed| fastrand::Rng::with_seed(*seed).shuffle(&mut jobs));
        jobs.sort_by_key(|(_, job)| job.minor);
        let reports = stream::iter(jobs)
            .map(run)
            .buffer_unordered(self.parallelism);
        let mut reports: Vec<_> = reports
            .collect::<BTreeMap<_, _>>()
            .await
            .into_values()
            .collect();
        reports
            .iter_mut()
            .filter(|_| self.update)
            .for_each(|report| self.follow_snapshot(report));
        reports
    }

    /// A later job may have split or joined the range of minors in a snapshot's name.
    fn follow_snapshot(&self, JobReport { job, status, .. }: &mut JobReport) {
        if let Status::Passed(path) | Status::Updated(path) = status
            && let Ok(Some(recorded)) = self.snapshots.find(job.scenario.name(), job.minor)
        {
            *path = recorded.path;
        }
    }

    async fn decide(
        &self,
        job: &Job,
        tallies: &mut BTreeMap<String, usize>,
    ) -> Result<Status, JobError> {
        let (name, scenario) = (job.scenario.name(), &job.scenario);
        if let Some(reason) = self.harness.reason_to_skip(scenario, job.first_minor()) {
            return Ok(Status::Skipped(reason));
        }
        let recorded = self.snapshots.find(name, job.minor)?;
        let mut first: Option<String> = None;
        for run in 1..=self.repeat {
            let mut stages = self.harness.boot(scenario, job.first_minor()).await?;
            let failure = self
                .harness
                .play(scenario, job.first_minor(), &mut stages)
                .await
                .map(|replay| {
                    replay
                        .draws
                        .iter()
                        .for_each(|draw| *tallies.entry(draw.clone()).or_default() += 1);
                    self.find_fault(replay, run, &mut first, recorded.as_ref())
                });
            if failure.is_err() {
                stages.iter().for_each(Stage::spoil);
            }
            let saved = match self
                .logs
                .as_ref()
                .filter(|_| !matches!(failure, Ok(None) | Err(ClusterError::Interrupted)))
            {
                Some(logs) => evidence::save(logs, job, &stages)
                    .await
                    .map_err(|error| JobError::Logs(logs.clone(), error)),
                None => Ok(()),
            };
            self.hold_or_release(
                job,
                stages,
                matches!(failure, Ok(Some(_))) || self.harness.focus.is_set(),
            )
            .await?;
            saved?;
            if let Some(mut failure) = failure? {
                self.snapshots.withdraw(name, job.minor);
                if failure.unmet.is_empty()
                    && !matches!(failure.baseline, Some(Baseline::FirstRun { .. }))
                {
                    failure.proposal = Some(self.snapshots.propose(
                        name,
                        job.minor,
                        &failure.transcript,
                    )?);
                }
                return Ok(Status::Failed(failure));
            }
        }
        let transcript = first.unwrap_or_default();
        if self.harness.focus.is_set() {
            return Ok(Status::Shown(transcript));
        }
        self.snapshots.withdraw(name, job.minor);
        if let Some(recorded) = recorded.filter(|recorded| recorded.transcript == transcript) {
            return Ok(Status::Passed(recorded.path));
        }
        self.snapshots.update(name, job.minor, &transcript)?;
        Ok(Status::Updated(
            self.snapshots
                .find(name, job.minor)?
                .map(|recorded| recorded.path)
                .unwrap_or_default(),
        ))
    }

    /// The snapshot is compared after the last run, so that a flaky transcript is never proposed.
    fn find_fault(
        &self,
        replay: Replay,
        run: u32,
        first: &mut Option<String>,
        recorded: Option<&Recorded>,
    ) -> Option<Failure> {
        let Replay {
            transcript,
            unmet,
            is_complete,
            ..
        } = replay;
        let first = first.get_or_insert_with(|| transcript.clone());
        let baseline = match recorded {
            _ if !is_complete => None,
            _ if self.harness.focus.is_set() && *first == transcript => None,
            _ if *first != transcript => Some(Baseline::FirstRun {
                run,
                transcript: first.clone(),
            }),
            _ if unmet.is_empty() && (self.update || run < self.repeat) => None,
            Some(recorded) if recorded.transcript == transcript => None,
            Some(Recorded { path, transcript }) => Some(Baseline::Snapshot {
                path: path.clone(),
                transcript: transcript.clone(),
            }),
            None => unmet.is_empty().then_some(Baseline::Missing),
        };
        (baseline.is_some() || !unmet.is_empty()).then_some(Failure {
            unmet,
            baseline,
            transcript,
            proposal: None,
        })
    }

    async fn hold_or_release(
        &self,
        job: &Job,
        stages: Vec<Stage>,
        has_failed: bool,
    ) -> Result<(), ClusterError> {
        if self.keep && has_failed {
            let mut held = self.held.locked();
            if held.is_none() {
                *held = Some(Held::new(job, stages)?);
                return Ok(());
            }
        }
        self.harness.release(stages).await
    }
}
