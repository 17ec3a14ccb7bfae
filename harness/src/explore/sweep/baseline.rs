//! The runs without a fault, and the reference that they give.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    bench::{Play, Stop, insist},
    course::Course,
    expected::Expected,
    history::Stored,
    run::{Run, TICK},
    state::{Life, Matching, State},
};
use crate::{
    model::{NamesInRun, Naming},
    proxy::tap::{Asked, Sight, TapMode, Tapped},
    scenario::verbs::Action,
    transcript::Masks,
};

/// A reference that is taken too early would make every run look wrong.
const EXTRA_SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Baseline;

pub(super) struct BaselineRun {
    /// By the index of the step after which each was taken.
    pub states: BTreeMap<usize, State>,
    /// One for each step.
    durations: Vec<Duration>,
    pub tapped: Tapped,
}

pub(super) struct Reference {
    pub runs: Vec<BaselineRun>,
    pub naming: Arc<Naming>,
    /// The kinds that any of the runs changed.
    pub kinds: BTreeSet<Stored>,
    /// By the index of the step after which it is checked.
    pub expected: BTreeMap<usize, Expected>,
    labels: BTreeSet<String>,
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
                match settled_state(run, silence + EXTRA_SILENCE).await? {
                    Ok(state) => states.insert(index, state),
                    Err(difference) => return Ok(Err(difference)),
                };
            }
        }
        run.tap.end_steps();
        let then = Vec::from_iter(course.sweep.then.iter().map(|step| (step, course.scope)));
        insist(run.sequence, &then, &mut Vec::new()).await?;
        Ok(Ok(BaselineRun {
            states,
            durations,
            tapped: run.tap.take_notes(),
        }))
    }
}

/// The state once all is quiet, and no deletion waits for a finalizer.
async fn settled_state(
    run: &Run<'_>,
    silence: Duration,
) -> Result<Result<State, Vec<String>>, Stop> {
    let patience = run.patience_after(silence);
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
            .filter(|life| life.was_written_after(state.start))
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
    fn lives(&self) -> impl Iterator<Item = &Life> {
        self.states.values().flat_map(|state| &state.lives)
    }

    fn names(&self) -> NamesInRun {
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

    /// The revision of the check before the one after this step.
    pub fn revision_before(&self, step: usize) -> i64 {
        self.states
            .range(..step)
            .next_back()
            .map_or(0, |(_, state)| state.revision)
    }
}

impl Reference {
    /// The error is how the runs differ in more than noise.
    pub fn learn(course: &Course<'_>, runs: Vec<BaselineRun>) -> Result<Self, Vec<String>> {
        let labels = runs
            .iter()
            .map(|run| BTreeSet::from_iter(run.lives().flat_map(Life::labels)));
        let states = runs.iter().flat_map(|run| run.states.values());
        let mut reference = Self {
            naming: Arc::new(Naming::learn(&Vec::from_iter(
                runs.iter().map(BaselineRun::names),
            ))),
            labels: labels.reduce(|a, b| &a & &b).unwrap_or_default(),
            kinds: states.flat_map(|state| state.kinds.clone()).collect(),
            expected: BTreeMap::new(),
            runs,
        };
        for (step, _) in course
            .legs
            .iter()
            .enumerate()
            .filter(|(_, leg)| leg.check.is_some())
        {
            let runs = reference.runs.iter();
            let checked =
                Vec::from_iter(runs.map(|run| (&run.states[&step], run.revision_before(step))));
            let expected = Expected::learn(&checked, &reference.matching(&course.masks))?;
            reference.expected.insert(step, expected);
        }
        Ok(reference)
    }

    pub fn matching<'a>(&'a self, masks: &'a Masks) -> Matching<'a> {
        Matching {
            naming: &self.naming,
            labels: &self.labels,
            masks,
        }
    }

    /// The longest that a step took.
    pub fn duration_of(&self, step: usize) -> Duration {
        self.runs
            .iter()
            .map(|run| run.durations[step])
            .max()
            .unwrap_or_default()
    }

    pub fn compared(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(
            self.expected.values().flat_map(Expected::objects),
        ))
    }

    pub fn noise(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(
            self.expected.values().flat_map(Expected::noise),
        ))
    }
}
