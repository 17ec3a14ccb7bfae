//! Runs steps that are made up one at a time, each in the light of the last one's outcome.

use std::path::Path;

use serde_json::Value;

use super::{Runner, scope::Scope};
use crate::{
    cluster::ClusterError,
    model::Minor,
    proxy::Proxy,
    record::Outcome,
    scenario::{ClusterSpec, Problem, Scenario, Step},
    steps::{self, Pass, StepError},
    support::Locked,
    testbed::Lease,
    transcript::Masks,
};

pub(crate) struct Driver<'a> {
    pass: Pass<'a>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DriveError {
    #[error(transparent)]
    Step(#[from] StepError),
    #[error("{}", .0.message())]
    BackgroundProgram(Problem),
}

impl From<ClusterError> for DriveError {
    fn from(error: ClusterError) -> Self {
        Self::Step(error.into())
    }
}

impl Runner {
    /// Lends `work` an empty cluster. The programs of its steps start in `folder`.
    pub async fn drive<T>(
        &self,
        minor: Minor,
        folder: &Path,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<T, StepError>,
    ) -> Result<T, DriveError> {
        self.drive_in(Scenario::blank(folder), minor, work).await
    }

    /// Like [`Self::drive`], on a cluster with these keys.
    pub async fn drive_with<T>(
        &self,
        spec: ClusterSpec,
        minor: Minor,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<T, StepError>,
    ) -> Result<T, DriveError> {
        let mut scenario = Scenario::blank(Path::new(""));
        scenario.clusters[0].spec = spec;
        self.drive_in(scenario, minor, work).await
    }

    async fn drive_in<T>(
        &self,
        scenario: Scenario,
        minor: Minor,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<T, StepError>,
    ) -> Result<T, DriveError> {
        let lease = self.lease(&scenario, minor).await?;
        let result = self.drive_on(&scenario, &lease, work).await;
        lease.end(result).await
    }

    async fn drive_on<T>(
        &self,
        scenario: &Scenario,
        lease: &Lease,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<T, StepError>,
    ) -> Result<T, DriveError> {
        let pass = Pass::new(scenario, lease.testbeds(), &self.pool.tools).await;
        let driver = Driver {
            pass: pass.map_err(StepError::from)?,
        };
        let work = driver.pass.unless_a_server_dies(Box::pin(work(&driver)));
        let result = self.pool.unless_interrupted(work).await;
        match driver.pass.end(false).await.crashes.into_iter().next() {
            Some(problem) => Err(DriveError::BackgroundProgram(problem)),
            None => Ok(result?),
        }
    }
}

impl Driver<'_> {
    /// Runs a step that is not a block. Its `expect` is not looked at.
    pub async fn run(&self, step: &Step) -> Result<Vec<Outcome>, StepError> {
        let scope = Scope::of(self.pass.scenario).enter(step);
        let result = steps::perform(&self.pass, &scope.invoke(step)).await;
        if result.is_err() {
            self.pass.testbeds[0].cluster.check_alive().await?;
        }
        result
    }

    /// Like [`Self::run`], for a step with one object.
    pub async fn run_one(&self, step: &Step) -> Result<Outcome, StepError> {
        Ok(self.run(step).await?.pop().unwrap_or_default())
    }

    /// See [`steps::lend`].
    pub async fn lend<T>(
        &self,
        verb: &'static str,
        run: impl AsyncFnOnce(&str) -> T,
    ) -> Result<(T, Outcome), StepError> {
        steps::lend(&self.pass, verb, run).await
    }

    pub fn proxy(&self) -> &Proxy {
        &self.pass.testbeds[0].proxy
    }

    /// What `${skewer.NAME}` stands for now.
    pub fn reference(&self, name: &str) -> Value {
        let variables = self.pass.variables.locked();
        variables.get(name).cloned().unwrap_or_default()
    }

    /// A message without what varies from run to run.
    pub fn masked(&self, text: &str) -> String {
        let masks = Masks::default().knowing(&self.pass.known_noise());
        masks.output(text).trim().to_owned()
    }
}
