//! Many scenarios at many versions, compared with their snapshots. It emits events and prints
//! nothing.

mod events;
mod held;
mod job;
mod logs;
mod verdict;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

use futures::{StreamExt, stream};
use tracing::Instrument;

use self::verdict::{JobError, JobRun};
pub(crate) use self::{
    events::{Baseline, Event, Failure, JobReport, Status},
    held::Held,
    job::Job,
};
use crate::{
    cluster::ClusterError, explore::Runner, model::Minor, support::blocking, transcript::Snapshots,
};

pub(crate) struct Suite {
    pub runner: Runner,
    pub snapshots: Snapshots,
    pub listener: Box<dyn Fn(Event<'_>) + Send + Sync>,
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
    pub async fn run(self: &Arc<Self>, jobs: Vec<Job>) -> Vec<JobReport> {
        let mut jobs: Vec<(usize, Job)> = jobs.into_iter().enumerate().collect();
        match self.shuffle {
            Some(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut jobs),
            None => jobs.sort_by_key(|(_, job)| job.demand()),
        }
        // Version by version, so that a warm cluster meets its next scenario soon.
        jobs.sort_by_key(|(_, job)| job.minor);
        let reports: BTreeMap<usize, JobReport> = stream::iter(jobs)
            .map(async |(index, job)| (index, self.run_job(job).await))
            .buffer_unordered(self.parallelism)
            .collect()
            .await;
        let mut reports: Vec<JobReport> = reports.into_values().collect();
        if self.update {
            for report in &mut reports {
                self.follow_snapshot(report).await;
            }
        }
        reports
    }

    async fn run_job(self: &Arc<Self>, job: Job) -> JobReport {
        (self.listener)(Event::Started(&job));
        let started = Instant::now();
        let span = tracing::info_span!("job", name = %job);
        // A task of its own gets a core of its own, and its panic costs no other job its report.
        let task = tokio::spawn(self.clone().decide(job.clone()).instrument(span));
        let mut report = task.await.unwrap_or_else(|panic| {
            JobReport::new(job, Status::Broken(format!("skewer has a bug: {panic}")))
        });
        report.duration = started.elapsed();
        (self.listener)(Event::Finished(&report));
        report
    }

    async fn decide(self: Arc<Self>, job: Job) -> JobReport {
        let mut run = JobRun::new(&self, &job);
        let status = match run.decide().await {
            Ok(status) => status,
            Err(JobError::Cluster(ClusterError::Interrupted)) => Status::Interrupted,
            Err(error) => Status::Broken(error.to_string()),
        };
        JobReport {
            record: run.last_record,
            tallies: run.tallies,
            snapshot_lacks_digests: run.snapshot_lacks_digests,
            ..JobReport::new(job.clone(), status)
        }
    }

    /// A later job may have split or joined the range of minors in a snapshot's name.
    async fn follow_snapshot(&self, report: &mut JobReport) {
        if let Status::Passed(path) | Status::Updated(path) = &mut report.status
            && let Ok(Some(recorded)) = self.with_snapshots(&report.job, Snapshots::find).await
        {
            *path = recorded.path;
        }
    }

    /// Does file work on a job's snapshots, which may have to wait for the folder's lock.
    async fn with_snapshots<T: Send + 'static>(
        &self,
        job: &Job,
        work: impl FnOnce(&Snapshots, &str, Option<Minor>) -> T + Send + 'static,
    ) -> T {
        let snapshots = self.snapshots.clone();
        let job = job.clone();
        blocking(move || work(&snapshots, job.scenario.name(), job.minor)).await
    }
}
