//! Runs steps that are made up one at a time, each in the light of the last one's outcome.

use std::path::Path;

use serde_json::Value;

use super::{
    Harness, Session,
    sequence::{self, Scope},
};
use crate::{
    cluster::ClusterError,
    model::Minor,
    scenario::{Scenario, Step},
    steps::StepError,
    transcript::Outcome,
};

pub(crate) struct Driver<'a>(Session<'a>);

impl Harness {
    /// Lends `work` an empty cluster. The files that its steps name are in `folder`.
    pub(crate) async fn drive<T>(
        &self,
        minor: Minor,
        folder: &Path,
        work: impl AsyncFnOnce(&Driver<'_>) -> Result<T, StepError>,
    ) -> Result<T, StepError> {
        let scenario = Scenario::blank(folder)
            .map_err(|problem| StepError::Failed(problem.message().to_owned()))?;
        let stages = self.boot(&scenario, minor).await?;
        let driven = async {
            let mut session = Session::new(self, &scenario, &stages).map_err(ClusterError::from)?;
            session.has_transcript = false;
            let driver = Driver(session);
            let result = self.unless_interrupted(work(&driver)).await;
            match driver.0.finish(false).first() {
                Some(problem) => Err(StepError::Failed(problem.message().to_owned())),
                None => result,
            }
        };
        let result = driven.await;
        if result.is_err() {
            stages.iter().for_each(|stage| stage.spoil());
        }
        self.release(stages).await?;
        result
    }
}

impl Driver<'_> {
    /// Runs a step, given as a scenario would have it. Nothing is expected of its outcomes.
    pub async fn run(&self, step: &Value) -> Result<Vec<Outcome>, StepError> {
        let session = &self.0;
        let step = Step::improvised(step, session.scenario);
        let step = step.map_err(|problem| StepError::Failed(problem.message().to_owned()))?;
        let result =
            sequence::perform(session, &step, Scope::of(session.scenario).enter(&step)).await;
        if result.is_err() {
            session.stages[0].cluster.check_alive().await?;
        }
        result
    }

    /// Like [`Self::run`], for a step with one object.
    pub async fn run_one(&self, step: &Value) -> Result<Outcome, StepError> {
        Ok(self.run(step).await?.pop().unwrap_or_default())
    }

    /// What `${skewer.NAME}` stands for now.
    pub fn reference(&self, name: &str) -> Value {
        self.0.variables().get(name).cloned().unwrap_or_default()
    }

    /// A message without what varies from run to run.
    pub fn masked(&self, text: &str) -> String {
        self.0.masks().output(text).trim().to_owned()
    }
}
