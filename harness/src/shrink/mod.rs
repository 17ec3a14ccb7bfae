//! Takes steps, files and fields out of a scenario while its last step still ends as it did.

mod draft;
mod ending;
mod part;
mod trial;

use std::{collections::BTreeSet, io, time::Duration};

use serde_json::{Value, json};

pub(crate) use self::draft::Draft;
use self::{
    ending::Ending,
    part::{Part, has_expectation},
};
use crate::{
    cluster::ClusterError,
    explore::{Runner, Shrinker},
    model::{Json, Minor},
    record::RunRecord,
    scenario::{Problem, Provenance, Scenario},
    support::counted,
    transcript::Masks,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ShrinkError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("cannot write a scenario to try: {0}")]
    Write(#[from] io::Error),
    /// The scenario does not show what it says, so there is nothing to keep.
    #[error("{}", .0.message())]
    Unmet(Problem),
}

/// A scenario up to the step that is to be kept.
pub(crate) struct Subject<'a> {
    scenario: &'a Scenario,
    draft: Draft,
    /// One for each of its steps.
    provenances: Vec<Provenance>,
    /// How many came after them.
    pub later_steps: usize,
}

impl<'a> Subject<'a> {
    /// Without a `step`, it is the last that expects something.
    pub fn new(scenario: &'a Scenario, step: Option<usize>) -> Result<Self, Problem> {
        let (mut editable, mut provenances) = scenario.editable()?;
        let path = scenario.path().display();
        let mut steps = editable.root["steps"].items().to_vec();
        let index = match step {
            Some(number) => provenances.iter().rposition(|it| it.number == number),
            None => steps.iter().rposition(has_expectation),
        };
        let Some(index) = index else {
            let count = counted(provenances.last().map_or(0, |it| it.number), "step");
            return Err(match step {
                Some(number) => Problem::new(format!("{path} has {count}, so no step {number}")),
                None => Problem::new(format!("no step of {path} expects anything"))
                    .help("say under `expect` what the last step is there to show"),
            });
        };
        let later_steps = steps.split_off(index + 1).len();
        provenances.truncate(index + 1);
        editable.root["steps"] = steps.into();
        let folder = scenario.files.folder.join(".").canonicalize();
        let folder =
            folder.map_err(|error| Problem::new(format!("cannot read {path}: {error}")))?;
        Ok(Self {
            scenario,
            draft: Draft::in_place(editable, folder),
            provenances,
            later_steps,
        })
    }

    /// Such as `step 3, on line 20`.
    pub fn kept_step(&self) -> String {
        let describe = |it: &Provenance| {
            format!(
                "step {}, on {}",
                it.number,
                self.scenario.position_of(it.span)
            )
        };
        self.provenances.last().map(describe).unwrap_or_default()
    }

    /// Points at the step in the user's file.
    fn unmet(&self, message: &str, step: Option<usize>) -> ShrinkError {
        let mut problem = Problem::new(message).help("only a scenario that passes can be shrunk");
        if let Some(provenance) = step.and_then(|index| self.provenances.get(index)) {
            problem = problem.or_at(provenance.span);
        }
        ShrinkError::Unmet(self.scenario.place(problem))
    }
}

pub(crate) struct Shrinking<'a> {
    runner: &'a Runner,
    minor: Minor,
    masks: Masks,
    ending: Ending,
    expects_words: bool,
    /// Whether the last step is a sweep that fails for its findings, and expects them only here.
    borrows_expectation: bool,
    step_limit: Duration,
    smallest: Draft,
    /// Whether each part that is left has had to stay once.
    has_tried_all: bool,
    /// Why its files are not copied and shrunk, if they are not.
    pub files_stay_because: Option<String>,
    pub trials: usize,
}

enum Verdict {
    Holds,
    /// These earlier steps no longer pass. The last may do without them.
    Breaks(BTreeSet<usize>),
    Lost,
}

/// Generous, since a limit that is too short only makes a part seem needed.
fn step_limit(record: &RunRecord) -> Duration {
    let steps = record.steps.iter().flat_map(|step| step.flatten());
    let plain = steps.filter(|step| !step.outcomes().is_empty());
    let slowest = plain.map(|step| step.duration).max().unwrap_or_default();
    Duration::from_secs(5 + (slowest * 3).as_secs())
}

fn mentions_words(value: &Value) -> bool {
    match value {
        Value::Array(cases) => cases.iter().any(mentions_words),
        _ => value.get("message").is_some() || value.get("output").is_some(),
    }
}

impl<'a> Shrinking<'a> {
    /// Runs the scenario as it is, to see how it ends.
    pub async fn begin(
        runner: &'a Runner,
        minor: Minor,
        subject: &Subject<'_>,
    ) -> Result<Self, ShrinkError> {
        let mut draft = subject.draft.clone();
        let mut first = trial::run(runner, minor, draft.clone()).await?;
        let masks = Masks::of(subject.scenario);
        let record = first.record.as_ref();
        let ending = record.map(|it| Ending::of(it, &masks)).unwrap_or_default();
        let last = draft.steps().last().cloned().unwrap_or_default();
        let borrows_expectation = last.get("sweep").is_some()
            && last.get("expect").is_none()
            && !ending.findings.is_empty();
        if borrows_expectation && let Some(sweep) = draft.steps_mut().last_mut() {
            sweep["expect"] = json!({"findings": ending.findings.len()});
            first = trial::run(runner, minor, draft.clone()).await?;
        }
        if let Some((problem, step)) = first.unmet.first() {
            return Err(subject.unmet(problem.message(), *step));
        }
        let mut shrinking = Self {
            runner,
            minor,
            masks,
            ending,
            expects_words: mentions_words(&last["expect"]),
            borrows_expectation,
            step_limit: first.record.as_ref().map(step_limit).unwrap_or_default(),
            smallest: draft,
            has_tried_all: false,
            files_stay_because: None,
            trials: 0,
        };
        shrinking.take_files(subject).await?;
        Ok(shrinking)
    }

    async fn take_files(&mut self, subject: &Subject<'_>) -> Result<(), ShrinkError> {
        let reason = match self.smallest.with_files_of(subject.scenario) {
            Ok(copy) if self.holds(copy.clone()).await? => {
                self.smallest = copy;
                return Ok(());
            }
            Ok(_) => "its programs read files that it does not name".to_owned(),
            Err(error) => format!("they cannot be copied: {error}"),
        };
        self.files_stay_because = Some(reason);
        if self.holds(self.smallest.clone()).await? {
            return Ok(());
        }
        let last = self.smallest.steps().len().checked_sub(1);
        Err(subject.unmet("this step does not end the same way in each run", last))
    }

    /// The smallest draft so far that has held.
    pub fn smallest(&self) -> Draft {
        let mut draft = self.smallest.clone();
        if self.borrows_expectation
            && let Some(Value::Object(sweep)) = draft.steps_mut().last_mut()
        {
            sweep.shift_remove("expect");
        }
        draft
    }

    /// Goes on until no single part can go. `shrunk` is told of each round that gained something.
    pub async fn run(&mut self, shrunk: impl Fn(&Draft)) -> Result<(), ShrinkError> {
        loop {
            let before = self.smallest.clone();
            self.take_out(self.smallest.removable_steps(), &shrunk)
                .await?;
            self.take_out(self.smallest.removable_expectations(), &shrunk)
                .await?;
            self.take_out(self.smallest.removable_files(), &shrunk)
                .await?;
            // From the top, so that a subtree that can go takes one trial.
            for depth in 1.. {
                let mut fields = self.smallest.removable_fields();
                if fields.iter().all(|it| it.depth < depth) {
                    break;
                }
                fields.retain(|it| it.depth == depth);
                self.take_out(fields, &shrunk).await?;
            }
            if self.smallest == before {
                return Ok(());
            }
            self.has_tried_all = true;
        }
    }

    /// Whether the smallest draft holds once more, as it will be written.
    pub async fn confirm(&mut self) -> Result<bool, ShrinkError> {
        self.holds(self.smallest.clone()).await
    }

    async fn take_out(
        &mut self,
        parts: Vec<Part>,
        shrunk: &impl Fn(&Draft),
    ) -> Result<(), ShrinkError> {
        let whole = self.smallest.clone();
        let mut shrinker = if self.has_tried_all {
            Shrinker::one_by_one(parts.len())
        } else {
            Shrinker::new(parts.len())
        };
        while let Some(mut gone) = shrinker.propose() {
            loop {
                let draft = whole.without(gone.iter().map(|&index| &parts[index]));
                let broken = match self.judge(draft.hurried(self.step_limit)).await? {
                    Verdict::Holds => {
                        self.smallest = draft;
                        shrinker.accept(gone);
                        break;
                    }
                    Verdict::Breaks(steps) => steps,
                    Verdict::Lost => break,
                };
                // Two steps may only be able to go together, as a `create` and its `delete`.
                let is_left = |it: &usize| parts[*it].step_index().is_some() && !gone.contains(it);
                let left: Vec<usize> = (0..parts.len()).filter(is_left).collect();
                let with_them: Option<Vec<&usize>> =
                    broken.iter().map(|&it| left.get(it)).collect();
                match with_them {
                    Some(parts) => gone.extend(parts),
                    None => break,
                }
            }
        }
        if self.smallest != whole {
            shrunk(&self.smallest);
        }
        Ok(())
    }

    async fn holds(&mut self, draft: Draft) -> Result<bool, ShrinkError> {
        Ok(matches!(self.judge(draft).await?, Verdict::Holds))
    }

    async fn judge(&mut self, draft: Draft) -> Result<Verdict, ShrinkError> {
        self.trials += 1;
        let last = draft.steps().len().saturating_sub(1);
        let trial = trial::run(self.runner, self.minor, draft).await?;
        let steps = trial.unmet.iter().map(|(_, step)| *step);
        let broken: Option<BTreeSet<usize>> = steps.collect();
        let ends_alike = |record: &RunRecord| {
            record.is_complete
                && Ending::of(record, &self.masks).is_like(&self.ending, self.expects_words)
        };
        Ok(match broken {
            Some(steps) if steps.contains(&last) => Verdict::Lost,
            Some(steps) if !steps.is_empty() => Verdict::Breaks(steps),
            Some(_) if trial.record.as_ref().is_some_and(ends_alike) => Verdict::Holds,
            _ => Verdict::Lost,
        })
    }
}
