//! Runs steps in order, and writes down what each did.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Session, judge::judge};
use crate::{
    api::ApiError,
    cluster::ClusterError,
    race::{Gate, Seat},
    scenario::{
        CaptureSource, Problem, Scenario, Step, TimeSpan,
        expect::Expect,
        verbs::{Action, Repeat},
    },
    steps::{self, StepContext, StepError},
    support::Locked,
    transcript::{Entry, Outcome},
};

const STEP_LIMIT: Duration = Duration::from_secs(60);
const RACE_LIMIT: Duration = Duration::from_secs(3600);
const RESTART_LIMIT: Duration = Duration::from_secs(300);

/// What a block hands down to the steps in it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    cluster: usize,
    user: Option<&'a str>,
    settles: bool,
    timeout: Option<TimeSpan>,
    /// In a race, a failure is an outcome.
    is_racing: bool,
    actor: Option<(&'a Arc<Gate>, usize)>,
}

impl<'a> Scope<'a> {
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            cluster: 0,
            user: None,
            settles: scenario.settle,
            timeout: None,
            is_racing: false,
            actor: None,
        }
    }

    pub fn racing(self, actor: Option<(&'a Arc<Gate>, usize)>) -> Self {
        // The race's own limit is the conductor's, which does not count the time that a request is held.
        Self {
            is_racing: true,
            actor,
            timeout: actor.map(|_| TimeSpan(RACE_LIMIT)).or(self.timeout),
            ..self
        }
    }

    pub fn timeout(self) -> Option<Duration> {
        self.timeout.map(|span| span.0)
    }

    pub fn enter(self, step: &'a Step) -> Self {
        Self {
            cluster: step.cluster.unwrap_or(self.cluster),
            user: step.user.as_deref().or(self.user),
            settles: step.settle.unwrap_or(self.settles),
            timeout: step.timeout.or(self.timeout),
            ..self
        }
    }
}

/// Why the steps after one cannot run.
pub(super) enum Halt {
    /// The reason is in the log.
    Failed,
    /// An actor's failed request left it nothing to capture, which is an outcome.
    GaveUp,
    Environment(ClusterError),
}

impl From<ClusterError> for Halt {
    fn from(error: ClusterError) -> Self {
        Self::Environment(error)
    }
}

#[derive(Clone, Default)]
pub(super) struct Log {
    /// Kept only in a race.
    pub outcomes: Vec<Outcome>,
    pub entries: Vec<Entry>,
    pub unmet: Vec<Problem>,
    /// Which way each random step went. It is no part of the transcript.
    pub draws: Vec<String>,
}

impl Log {
    pub fn halt(&mut self, problem: Problem) -> Halt {
        self.unmet.push(problem);
        Halt::Failed
    }

    /// Takes over a nested log's findings, and returns its entries.
    pub fn absorb(&mut self, nested: Self) -> Vec<Entry> {
        self.unmet.extend(nested.unmet);
        self.draws.extend(nested.draws);
        self.outcomes.extend(nested.outcomes);
        nested.entries
    }
}

pub(super) fn run<'a>(
    session: &'a Session<'a>,
    steps: &'a [Step],
    scope: Scope<'a>,
    log: &'a mut Log,
) -> BoxFuture<'a, Result<(), Halt>> {
    async move {
        for step in steps {
            let step = step
                .filled(session.scenario, &session.variables())
                .map_err(|problem| log.halt(problem))?;
            let scope = scope.enter(&step);
            match &step.action {
                Action::Repeat(repeat) => run_repeat(session, &step, repeat, scope, log).await?,
                _ => run_one(session, &step, scope, log).await?,
            }
        }
        Ok(())
    }
    .boxed()
}

/// The keys that open a step's entry.
pub(super) fn heading(scenario: &Scenario, step: &Step, scope: Scope<'_>) -> Entry {
    let is_on_one_of_several = scenario.clusters.len() > 1
        && !step.action.is_fork()
        && !matches!(step.action, Action::Move(_));
    let cluster = is_on_one_of_several.then(|| scenario.clusters[scope.cluster].name.as_str());
    let keys = [
        ("step", step.name.as_deref()),
        ("cluster", cluster),
        ("as", scope.user),
    ];
    keys.into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
        .collect()
}

async fn run_one(
    session: &Session<'_>,
    step: &Step,
    scope: Scope<'_>,
    log: &mut Log,
) -> Result<(), Halt> {
    let outcomes = match perform(session, step, scope).await {
        Ok(outcomes) => outcomes,
        Err(StepError::Cluster(error)) => return Err(Halt::Environment(error)),
        Err(error) => {
            let cluster = &session.stages[scope.cluster].cluster;
            cluster.check_alive().await.map_err(Halt::Environment)?;
            if let StepError::Api(error @ (ApiError::Send(_) | ApiError::Etcd(_))) = error {
                return Err(Halt::Environment(ClusterError::Reach(error)));
            }
            return Err(log.halt(Problem::at(step.span, error.to_string())));
        }
    };
    let mut heading = heading(session.scenario, step, scope);
    for outcome in &outcomes {
        let masks = session.masks();
        let expect = if scope.is_racing && matches!(step.expect, Expect::Unstated(_)) {
            &Expect::Any
        } else {
            &step.expect
        };
        let verdict = judge(
            expect,
            outcome,
            session.stages[scope.cluster].minor(),
            &masks,
        );
        log.unmet.extend(verdict.unmet);
        let mut entry: Entry = heading
            .iter()
            .map(|(key, value)| (key.clone(), masks.value(value)))
            .collect();
        heading.shift_remove("step");
        match verdict.drawn {
            Some((alternatives, index)) => {
                log.draws.push(format!(
                    "{}: {}",
                    masks.text(&outcome.asked),
                    alternatives.written[index]
                ));
                entry.insert("do".into(), masks.text(&outcome.asked).into());
                entry.insert(
                    "nondeterministic".into(),
                    masks.value(&json!({"oneOf": alternatives.written})),
                );
            }
            None => entry.extend(outcome.entry(&masks)),
        }
        log.entries.push(entry);
    }
    let captured = capture(session, step, &outcomes);
    if !scope.is_racing {
        return captured.map_err(|problem| log.halt(problem));
    }
    log.outcomes.extend(outcomes);
    captured.map_err(|_| Halt::GaveUp)
}

pub(super) async fn perform(
    session: &Session<'_>,
    step: &Step,
    scope: Scope<'_>,
) -> Result<Vec<Outcome>, StepError> {
    let usual = if matches!(step.action, Action::Upgrade(_) | Action::Restart(_)) {
        RESTART_LIMIT
    } else {
        STEP_LIMIT
    };
    let limit = scope.timeout.unwrap_or(TimeSpan(usual));
    let (stage, deadline) = (&session.stages[scope.cluster], Instant::now() + limit.0);
    let cx = StepContext {
        session,
        stage,
        step,
        caller: stage.proxy.caller(true)?,
        user: scope.user,
        wants_barriers: scope.settles,
        deadline,
        awaited: &Default::default(),
    };
    if let Some((gate, actor)) = scope.actor {
        let seat = cx.caller.seat.get_or_init(|| Seat {
            gate: gate.clone(),
            actor,
            cluster: scope.cluster,
            is_restricted: scope.user.is_some(),
        });
        seat.begin_step(matches!(
            step.action,
            Action::Kubectl(_) | Action::Helm(_) | Action::Exec(_)
        ));
    }
    let late = || {
        let barrier = cx
            .awaited
            .locked()
            .map(|what| format!("\nit was waiting for {what}, which `settle: false` skips"));
        let (verb, barrier) = (step.action.verb(), barrier.unwrap_or_default());
        StepError::Failed(format!(
            "timed out: `{verb}` did not finish within {limit}{barrier}"
        ))
    };
    timeout_at(deadline, steps::perform(&cx))
        .await
        .map_err(|_| late())?
}

/// Captures come from the last object of a step that has several.
fn capture(session: &Session<'_>, step: &Step, outcomes: &[Outcome]) -> Result<(), Problem> {
    for capture in &step.captures {
        let value = outcomes.last().and_then(|outcome| match &capture.source {
            CaptureSource::Field(path) => path.get(outcome.object.as_ref()?).cloned(),
            CaptureSource::Stdout => Some(
                outcome
                    .stdout
                    .as_ref()
                    .or(outcome.body.as_ref())?
                    .trim_end()
                    .into(),
            ),
        });
        let missing = || {
            Problem::at(
                capture.span,
                format!("the step gave nothing to capture as `{}`", capture.name),
            )
        };
        session
            .variables()
            .insert(capture.name.clone(), value.ok_or_else(missing)?);
    }
    Ok(())
}

/// Rounds that read the same are written once.
async fn run_repeat(
    session: &Session<'_>,
    step: &Step,
    repeat: &Repeat,
    scope: Scope<'_>,
    log: &mut Log,
) -> Result<(), Halt> {
    let (mut rounds, mut result) = (Vec::new(), Ok(()));
    for number in 1..=repeat.times.get() {
        let mut round = Log::default();
        result = run(session, &repeat.steps, scope, &mut round).await;
        let has_failed = !round.unmet.is_empty();
        rounds.push((number, log.absorb(round)));
        if has_failed || result.is_err() {
            break;
        }
    }
    let describe = |run: &[(u16, Vec<Entry>)]| match run {
        [(number, steps)] => json!({"round": number, "steps": steps}),
        _ => {
            json!({"round": format!("{} to {}", run[0].0, run[run.len() - 1].0), "steps": run[0].1})
        }
    };
    let mut entry = heading(session.scenario, step, scope);
    entry.insert("do".into(), format!("repeat {} times", repeat.times).into());
    entry.insert(
        "rounds".into(),
        rounds
            .chunk_by(|a, b| a.1 == b.1)
            .map(describe)
            .collect::<Value>(),
    );
    log.entries.push(entry);
    result
}
