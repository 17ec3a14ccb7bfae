//! Runs steps in order, has each judged, and records what it did.

use std::time::Instant;

use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tracing::Instrument;

use super::{SweepProgress, scope::Scope};
use crate::{
    api::ApiError,
    cluster::ClusterError,
    model::{KnownNoise, Noise},
    record::{AsShown, Judged, Outcome, StepBody, StepRecord, judge::Judge},
    scenario::{
        CaptureSource, Problem, Recording, Scenario, Step,
        expect::{Condition, Expect},
        verbs::{Action, Repeat},
    },
    steps::{self, Pass, StepError},
    support::Locked,
    transcript::Masks,
};

/// Each pass has its own for the steps that it replays. A step that stops the run does not finish.
pub(crate) enum StepEvent<'a> {
    Started(&'a Step),
    /// One more of a sweep's points is decided.
    Swept(&'a Step, SweepProgress),
    Finished {
        step: &'a Step,
        record: &'a StepRecord,
        unmet: &'a [Problem],
    },
}

pub(crate) type Listener<'a> = &'a (dyn Fn(StepEvent<'_>) + Sync);

/// Why the steps after one cannot run.
pub(super) enum Halt {
    /// The reason is among the unmet problems.
    Failed,
    /// An actor had nothing to capture, which is an outcome. If its step succeeded all the same,
    /// here is the problem that it would be if no order were different.
    GaveUp(Option<Problem>),
    Environment(ClusterError),
}

impl From<ClusterError> for Halt {
    fn from(error: ClusterError) -> Self {
        Self::Environment(error)
    }
}

/// What some steps have done so far.
#[derive(Default)]
pub(super) struct Progress {
    pub steps: Vec<StepRecord>,
    pub unmet: Vec<Problem>,
}

impl Progress {
    fn halt(&mut self, problem: Problem) -> Halt {
        self.unmet.push(problem);
        Halt::Failed
    }
}

/// A step that has begun, and whose record is yet to be made.
pub(super) struct Begun<'a> {
    step: &'a Step,
    cluster: Option<String>,
    servers: Vec<String>,
    user: Option<String>,
    recording: Option<Recording>,
    at: Instant,
    listener: Listener<'a>,
}

impl<'a> Begun<'a> {
    pub fn new(
        scenario: &Scenario,
        step: &'a Step,
        scope: Scope<'_>,
        listener: Listener<'a>,
    ) -> Self {
        listener(StepEvent::Started(step));
        let is_on_one_of_several = scenario.clusters.len() > 1
            && !step.action.is_fork()
            && !step.action.traits().names_its_clusters;
        Self {
            step,
            cluster: is_on_one_of_several.then(|| scenario.clusters[scope.cluster].name.clone()),
            servers: scope.servers.to_vec(),
            user: scope.user.map(str::to_owned),
            recording: scope.recording,
            at: Instant::now(),
            listener,
        }
    }

    pub fn finish(self, body: StepBody, noise: KnownNoise, unmet: &[Problem]) -> StepRecord {
        let record = self.record_so_far(body, noise);
        (self.listener)(StepEvent::Finished {
            step: self.step,
            record: &record,
            unmet,
        });
        record
    }

    fn record_so_far(&self, body: StepBody, noise: KnownNoise) -> StepRecord {
        let mut checks = self.step.expect.checks();
        StepRecord {
            name: self.step.name.clone(),
            cluster: self.cluster.clone(),
            servers: self.servers.clone(),
            user: self.user.clone(),
            recording: self.recording,
            asks_about_change: checks.any(|it| matches!(it.condition, Condition::Changed(_))),
            duration: self.at.elapsed(),
            noise,
            body,
        }
    }
}

/// Runs the steps of one pass. None of them is a fork.
#[derive(Clone, Copy)]
pub(super) struct Sequence<'a> {
    pub pass: &'a Pass<'a>,
    pub masks: &'a Masks,
    pub listener: Listener<'a>,
}

impl<'a> Sequence<'a> {
    pub fn run<'b>(
        self,
        steps: &'b [Step],
        scope: Scope<'b>,
        progress: &'b mut Progress,
    ) -> BoxFuture<'b, Result<(), Halt>>
    where
        'a: 'b,
    {
        async move {
            let scenario = self.pass.scenario;
            for step in steps {
                let filled = step.filled(scenario, &self.pass.variables.locked());
                let step = filled.map_err(|problem| progress.halt(problem))?;
                let scope = scope.enter(&step);
                match &step.action {
                    Action::Repeat(repeat) => self.repeat(&step, repeat, scope, progress).await?,
                    action => {
                        let span = tracing::info_span!(
                            "step",
                            verb = action.verb(),
                            line = scenario.line_of(step.span)
                        );
                        self.one(&step, scope, progress).instrument(span).await?;
                    }
                }
            }
            Ok(())
        }
        .boxed()
    }

    async fn one(self, step: &Step, scope: Scope<'_>, progress: &mut Progress) -> Result<(), Halt> {
        let begun = Begun::new(self.pass.scenario, step, scope, self.listener);
        let outcomes = match steps::perform(self.pass, &scope.invoke(step)).await {
            Ok(outcomes) => outcomes,
            Err(StepError::BackgroundCrashed) => return Err(Halt::Failed),
            Err(error) => {
                let problem = self.blame(error, step, scope).await?;
                return Err(progress.halt(problem));
            }
        };
        self.pass.reached.locked().insert(step.span);
        let has_succeeded = outcomes.last().is_some_and(Outcome::succeeded);
        if let Some(last) = outcomes.last() {
            self.learn_captured_versions(step, last);
        }
        if self.masks.has_masked_fields() {
            for object in outcomes.iter().flat_map(Outcome::objects) {
                self.masks.learn_masked_fields(&object, &self.pass.noise);
            }
        }
        let noise = self.pass.known_noise();
        let masks = self.masks.knowing(&noise);
        let as_shown = &|text: &str| masks.output(text);
        let expect = match &step.expect {
            Expect::Unstated(_) if scope.is_racing => &Expect::Any,
            // It is judged when the pass ends.
            _ if step.action.runs_in_background() => &Expect::Any,
            stated => stated,
        };
        let minor = scope.invoke(step).minor(self.pass);
        let captured = self.capture(step, outcomes.last(), as_shown);

        let mut judged = Vec::new();
        let mut unmet = Vec::new();
        for outcome in outcomes {
            let judge = Judge {
                outcome: &outcome,
                as_shown,
            };
            let verdict = judge.expectation(expect, minor);
            unmet.extend(verdict.unmet);
            judged.push(Judged {
                outcome,
                draw: verdict.draw,
            });
        }
        let record = begun.finish(StepBody::Outcomes(judged), noise, &unmet);
        progress.steps.push(record);
        progress.unmet.extend(unmet);
        match captured {
            Ok(()) => Ok(()),
            Err(problem) if scope.is_racing => Err(Halt::GaveUp(has_succeeded.then_some(problem))),
            Err(problem) => Err(progress.halt(problem)),
        }
    }

    /// What is wrong with the scenario, unless it is the environment that failed.
    async fn blame(
        self,
        error: StepError,
        step: &Step,
        scope: Scope<'_>,
    ) -> Result<Problem, ClusterError> {
        if let StepError::Cluster(error @ ClusterError::Unready(_)) = error {
            let name = &self.pass.scenario.clusters[scope.cluster].name;
            let problem = Problem::at(
                step.span,
                format!("the cluster `{name}` did not come up: {error}"),
            );
            return Ok(match step.action {
                Action::Upgrade(_) | Action::Restart(_) => {
                    problem.help("if that is the point, say `expect: {ready: false}`")
                }
                _ => problem,
            });
        }
        if let StepError::Cluster(error) = error {
            return Err(error);
        }
        let cluster = &self.pass.testbeds[scope.cluster].cluster;
        cluster.check_alive().await?;
        if let StepError::Api(error @ (ApiError::Send(_) | ApiError::Etcd(_))) = error {
            return Err(ClusterError::Reach(error));
        }
        Ok(Problem::at(step.span, error.to_string()))
    }

    /// Captures come from the last object of a step that has several.
    fn capture(
        self,
        step: &Step,
        last: Option<&Outcome>,
        as_shown: AsShown<'_>,
    ) -> Result<(), Problem> {
        for capture in &step.captures {
            let name = &capture.name;
            let value = last.and_then(|it| captured(step, &capture.source, it, as_shown));
            let Some(value) = value else {
                let message = format!("the step gave nothing to capture as `{name}`");
                return Err(Problem::at(capture.span, message));
            };
            self.pass.variables.locked().insert(name.clone(), value);
            self.pass.reached.locked().insert(capture.span);
        }
        Ok(())
    }

    /// A later step may write one anywhere.
    fn learn_captured_versions(self, step: &Step, last: &Outcome) {
        for capture in &step.captures {
            let version = match &capture.source {
                CaptureSource::Stdout => last.printed_version(),
                CaptureSource::Field(path) if path.to_string().ends_with(".resourceVersion") => {
                    last.object.as_ref().and_then(|it| path.get(it)?.as_str())
                }
                CaptureSource::Field(_) => None,
            };
            if let Some(version) = version {
                self.pass
                    .noise
                    .add(Noise::ResourceVersion(version.to_owned()));
            }
        }
    }

    /// It stops after a round in which anything was unmet.
    async fn repeat(
        self,
        step: &Step,
        repeat: &Repeat,
        scope: Scope<'_>,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let begun = Begun::new(self.pass.scenario, step, scope, self.listener);
        let times = repeat.times.get();
        // A race drops an actor that is stuck, so each round is recorded as soon as it ends.
        let index = progress.steps.len();
        let body = StepBody::Repeat {
            times,
            rounds: Vec::new(),
        };
        progress
            .steps
            .push(begun.record_so_far(body, KnownNoise::default()));
        let mut unmet = Vec::new();
        let mut result = Ok(());
        for _ in 0..times {
            let mut round = Progress::default();
            result = self.run(&repeat.steps, scope, &mut round).await;
            if let StepBody::Repeat { rounds, .. } = &mut progress.steps[index].body {
                rounds.push(round.steps);
            }
            unmet = round.unmet;
            if result.is_err() || !unmet.is_empty() {
                break;
            }
        }
        let body = progress.steps.remove(index).body;
        let record = begun.finish(body, self.pass.noise.so_far(), &unmet);
        progress.steps.push(record);
        progress.unmet.extend(unmet);
        result
    }
}

fn captured(
    step: &Step,
    source: &CaptureSource,
    outcome: &Outcome,
    as_shown: AsShown<'_>,
) -> Option<Value> {
    match source {
        CaptureSource::Field(path) => {
            let mut object = outcome.object.as_ref();
            // A Status has a `.status` and a `.kind` too, which a step that counts on success
            // does not mean.
            if !matches!(step.expect, Expect::Unstated(_)) {
                object = object.or_else(|| outcome.failure.as_ref()?.status.as_ref());
            }
            path.get(object?).cloned()
        }
        CaptureSource::Stdout => {
            let stdout = outcome.stdout().map(str::to_owned);
            Some(stdout.or_else(|| outcome.body(as_shown))?.trim_end().into())
        }
    }
}
