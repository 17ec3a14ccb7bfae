//! Runs a draft from files, so that what is tried is what the user gets.

use std::time::Duration;

use super::{Draft, ShrinkError};
use crate::{
    explore::Runner,
    model::Minor,
    record::RunRecord,
    scenario::{FILE_NAME, Problem, Scenario, Source, TimeSpan, yaml},
    support::{Scratch, blocking},
};

pub(super) struct Trial {
    /// `None` if the draft is not a valid scenario.
    pub record: Option<RunRecord>,
    /// Each with the index of its step, if it is in one of the scenario's own file.
    pub unmet: Vec<(Problem, Option<usize>)>,
}

impl Draft {
    /// A step that waits for what has been taken out would otherwise wait for a minute.
    pub(super) fn hurried(&self, limit: Duration) -> Self {
        let mut hurried = self.clone();
        for step in hurried.steps_mut() {
            let is_fork = ["race", "sweep"].iter().any(|it| step.get(it).is_some());
            if let Some(keys) = step.as_object_mut()
                && !is_fork
            {
                let limit = TimeSpan(limit).to_string();
                keys.entry("timeout").or_insert(limit.into());
            }
        }
        hurried
    }
}

pub(super) async fn run(runner: &Runner, minor: Minor, draft: Draft) -> Result<Trial, ShrinkError> {
    let (scratch, loaded) = blocking(move || {
        let scratch = Scratch::new()?;
        let folder = scratch.path().join("shrunk");
        draft.write_into(&folder)?;
        Ok::<_, ShrinkError>((scratch, Scenario::load(folder)))
    })
    .await?;
    let (record, problems) = match loaded {
        Ok(scenario) => {
            let mut record = runner.run(&scenario, minor).await?;
            let unmet = std::mem::take(&mut record.unmet);
            (Some(record), unmet)
        }
        Err(problem) => (None, vec![problem]),
    };
    let unmet = blocking(move || {
        let source = Source::read(&scratch.path().join("shrunk").join(FILE_NAME));
        let place = |problem| {
            let step = source.as_ref().ok().and_then(|it| step_of(&problem, it));
            (problem, step)
        };
        problems.into_iter().map(place).collect()
    });
    Ok(Trial {
        record,
        unmet: unmet.await,
    })
}

fn step_of(problem: &Problem, source: &std::sync::Arc<Source>) -> Option<usize> {
    let (path, line) = problem.position()?;
    if path != source.path {
        return None;
    }
    let root = yaml::parse_one(source).ok()?;
    let steps = root.get("steps")?.items().ok()?;
    steps.iter().rposition(|it| source.line(it.span) <= line)
}
