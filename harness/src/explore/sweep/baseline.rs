//! One run without a fault.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    bench::{Play, Stop, insist},
    run::{Patience, Run, TICK},
    state::{Life, State},
};
use crate::{
    model::{NamesInRun, SecretValue},
    proxy::tap::{Asked, Sight, TapMode, Tapped},
    scenario::verbs::Action,
};

/// A reference that is taken too early would make every run look wrong.
const EXTRA_SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Baseline;

pub(super) struct BaselineRun {
    /// By the index of the step after which each was taken.
    pub states: BTreeMap<usize, State>,
    /// One for each step.
    pub durations: Vec<Duration>,
    pub tapped: Tapped,
    pub secrets: Vec<SecretValue>,
}

impl Play for Baseline {
    /// The error is what is wrong even without a fault.
    type Output = Result<BaselineRun, Vec<String>>;

    fn tap_mode(&self) -> TapMode {
        TapMode::Record
    }

    async fn play(&self, run: &Run<'_>) -> Result<Self::Output, Stop> {
        let course = run.course;
        let mut states = BTreeMap::new();
        let mut durations = Vec::new();
        for (index, leg) in course.legs.iter().enumerate() {
            if leg.begins_stretch {
                run.begin_stretch(index, None).await;
            }
            let began = Instant::now();
            let mut records = Vec::new();
            let result = insist(run.sequence, &[(leg.step, course.scope)], &mut records).await;
            durations.push(began.elapsed());
            let mut outcomes = records.iter().flat_map(|record| record.outcomes());
            if let (Action::Quiet(_), Err(Stop::Unmet(_))) = (&leg.step.action, &result)
                && let Some(unrest) = outcomes.find_map(|judged| judged.outcome.message())
            {
                return Ok(Err(run
                    .masks()
                    .output(unrest)
                    .lines()
                    .map(str::to_owned)
                    .collect()));
            }
            result?;
            if let Some(silence) = leg.check {
                let is_last = index + 1 == course.legs.len();
                match settled_state(run, silence + EXTRA_SILENCE, is_last).await? {
                    Ok(state) => states.insert(index, state),
                    Err(difference) => return Ok(Err(difference)),
                };
            }
        }
        run.end_steps();
        let then = Vec::from_iter(course.sweep.then.iter().map(|step| (step, course.scope)));
        insist(run.sequence, &then, &mut Vec::new()).await?;
        Ok(Ok(BaselineRun {
            states,
            durations,
            tapped: run.tap.take_notes(),
            secrets: run.sequence.pass.noise.secrets(),
        }))
    }
}

/// The state once all is quiet. Before the last check, a finalizer may wait for a later step.
async fn settled_state(
    run: &Run<'_>,
    silence: Duration,
    is_last: bool,
) -> Result<Result<State, Vec<String>>, Stop> {
    let patience = Patience::after(silence);
    loop {
        if !run.until_silent(silence).await {
            return Ok(Err(run.unrest().await?));
        }
        let last_change = run.last_change();
        let state = match run.look(&BTreeSet::new()).await? {
            Ok(state) => state,
            Err(refusal) => return Ok(Err(vec![refusal])),
        };
        let mut wrong = run.exits();
        for life in state
            .lives
            .iter()
            .filter(|life| is_last && life.was_written_after(state.start))
        {
            let stuck = |finalizer| format!("{} is stuck on the finalizer {finalizer}", life.key);
            wrong.extend(
                life.stuck_on()
                    .map(stuck)
                    .map(|line| run.masks().text(&line)),
            );
        }
        if wrong.is_empty() {
            return Ok(Ok(state));
        }
        loop {
            if !run.exits().is_empty() || run.is_over(patience).await {
                return Ok(Err(wrong));
            }
            if run.last_change() != last_change {
                break;
            }
            sleep(TICK).await;
        }
    }
}

impl BaselineRun {
    pub fn lives(&self) -> impl Iterator<Item = &Life> {
        self.states.values().flat_map(|state| &state.lives)
    }

    pub fn names(&self) -> NamesInRun {
        let mut names = NamesInRun::default();
        for life in self.lives() {
            names.add(&life.key);
        }
        for (_, sight) in &self.tapped.sights {
            if let Sight::Request(seen) = sight
                && let Asked::Call(call) = &seen.asked
            {
                names.add(&call.object);
            }
        }
        names
    }

    /// The state after this step, and the revision of the check before that.
    pub fn checked_after(&self, step: usize) -> (&State, i64) {
        let before = self.states.range(..step).next_back();
        (
            &self.states[&step],
            before.map_or(0, |(_, state)| state.revision),
        )
    }
}
