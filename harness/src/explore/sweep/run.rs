//! One run of a sweep while it goes on: its steps, its silences and its state.

use std::{collections::BTreeSet, convert::Infallible, sync::Mutex, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    bench::Stop,
    course::Course,
    history::{History, LookError, Stored},
    room::Turn,
    state::State,
};
use crate::{
    explore::sequence::Sequence,
    proxy::tap::{Sabotage, Tap, kind_of},
    scenario::{Problem, verbs::USUAL_SILENCE},
    support::Locked,
    transcript::Masks,
};

pub(super) const TICK: Duration = Duration::from_millis(25);
/// A run that has been silent for this long gives its core away.
const IDLE_AFTER: Duration = Duration::from_millis(400);
/// How long a program that is at work when the patience ends has to finish that.
const GRACE: Duration = Duration::from_secs(20);

/// A program that misses its events may never fall silent.
const MAX_DROPPING: Duration = Duration::from_secs(20);

pub(super) struct Run<'a> {
    pub course: &'a Course<'a>,
    pub sequence: Sequence<'a>,
    pub tap: &'a Tap,
    history: History<'a>,
    turn: &'a Turn,
    /// When a step last began to act.
    last_act: Mutex<Instant>,
    /// Those from before the sweep's steps.
    earlier_exits: Vec<(String, i32)>,
}

/// When some wait began to use up the sweep's patience.
#[derive(Clone, Copy)]
pub(super) struct Patience(Instant);

impl Patience {
    /// It begins after `needed`, which is what the wait takes without a fault.
    pub fn after(needed: Duration) -> Self {
        Self(Instant::now() + needed)
    }
}

impl<'a> Run<'a> {
    /// It waits for what the steps before the sweep have set going, which is no part of the run.
    pub async fn begin(
        course: &'a Course<'a>,
        sequence: Sequence<'a>,
        tap: &'a Tap,
        turn: &'a Turn,
    ) -> Result<Self, Stop> {
        let testbed = &sequence.pass.testbeds[course.scope.cluster];
        let mut run = Self {
            course,
            sequence,
            tap,
            history: History::begin(&testbed.cluster).await?,
            turn,
            last_act: Mutex::new(Instant::now()),
            earlier_exits: Vec::new(),
        };
        // One that is never quiet shows as that at the first check.
        run.until_silent(USUAL_SILENCE).await;
        run.history.begin_anew().await?;
        run.earlier_exits = sequence.pass.unasked_exits();
        Ok(run)
    }

    pub async fn begin_stretch(&self, step: usize, sabotage: Option<&Sabotage>) {
        self.turn.take().await;
        *self.last_act.locked() = Instant::now();
        self.tap.begin_step(step, sabotage);
    }

    /// What comes now is `then`, which meets no fault and sees nothing of what went before.
    pub fn end_steps(&self) {
        self.tap.end_steps();
        self.sequence.pass.forget_activity();
    }

    /// One that never takes its Lease again did not need it.
    fn is_in_election(&self) -> bool {
        self.sequence
            .pass
            .is_any_in_election(self.course.sweep.options.patience())
    }

    /// How long nothing has happened.
    async fn silence(&self) -> Duration {
        if self.is_in_election() {
            return Duration::ZERO;
        }
        let now = Instant::now();
        let of_programs = self.sequence.pass.last_stir().await;
        let stirs = [
            of_programs,
            self.history.last_change(),
            Some(*self.last_act.locked()),
        ];
        now.saturating_duration_since(stirs.into_iter().flatten().max().unwrap_or(now))
    }

    /// Whether nothing has happened for so long, and the harm is as long over.
    pub async fn is_silent_for(&self, length: Duration) -> bool {
        let is_harm_over = self
            .tap
            .harm_ends()
            .is_none_or(|end| end.elapsed() >= length);
        !self.course.is_lively || (self.silence().await >= length && is_harm_over)
    }

    /// Says whether it got there before the patience ended.
    pub async fn until_silent(&self, length: Duration) -> bool {
        let patience = Patience::after(length);
        while !self.is_silent_for(length).await {
            if self.is_over(patience).await {
                return false;
            }
            sleep(TICK).await;
        }
        true
    }

    /// It counts from the end of the harm, and does not end in the middle of a program's work.
    pub async fn is_over(&self, Patience(began): Patience) -> bool {
        let since = began.max(self.tap.harm_ends().unwrap_or(began));
        let end = since + self.course.sweep.options.patience();
        let now = Instant::now();
        !self.course.is_lively
            || now >= end + GRACE
            || (now >= end && self.silence().await >= USUAL_SILENCE)
    }

    /// What goes on beside the steps: it starts a killed program again, ends the dropping of events
    /// once there are no more, and gives the core away during a wait.
    pub async fn attend(&self) -> Infallible {
        let mut dropping_since = None;
        loop {
            sleep(TICK).await;
            let silence = self.silence().await;
            if self.tap.is_dropping() {
                let since = dropping_since.get_or_insert_with(Instant::now);
                if silence >= USUAL_SILENCE || since.elapsed() >= MAX_DROPPING {
                    self.tap.stop_dropping();
                }
            }
            // Its caches may fill long before it acts on them.
            if self.is_in_election() {
                self.tap.stay_in_the_past();
                self.turn.give_up();
            }
            let is_held_up = self
                .tap
                .harm_ends()
                .is_some_and(|end| end > Instant::now() + IDLE_AFTER);
            if is_held_up || (self.course.is_lively && silence >= IDLE_AFTER) {
                self.turn.give_up();
            }
        }
    }

    pub fn last_change(&self) -> Option<Instant> {
        self.history.last_change()
    }

    /// The inner error is the server's refusal, which may be the program's doing.
    pub async fn look(&self, kinds: &BTreeSet<Stored>) -> Result<Result<State, String>, Stop> {
        match self.history.look(kinds).await {
            Ok(state) => {
                for life in &state.lives {
                    self.sequence.pass.noise.learn_from(&life.object);
                }
                Ok(Ok(state))
            }
            Err(LookError::Api(error)) => Err(error.into()),
            Err(error @ LookError::Refused { .. }) => {
                Ok(Err(self.masks().output(&error.to_string())))
            }
            Err(error @ LookError::Undecodable(_)) => {
                Err(Problem::at(self.course.step.span, error.to_string()).into())
            }
        }
    }

    pub fn masks(&self) -> Masks {
        self.course.masks.knowing(&self.sequence.pass.known_noise())
    }

    /// A line for each way in which a program has exited by itself.
    pub fn exits(&self) -> Vec<String> {
        let mut exits = self.sequence.pass.unasked_exits();
        for earlier in &self.earlier_exits {
            if let Some(index) = exits.iter().position(|it| it == earlier) {
                exits.remove(index);
            }
        }
        let steps = self.course.step.flatten();
        exits.retain(|(name, _)| !steps.iter().any(|step| step.waits_for_exit_of(name)));
        let lines = exits
            .iter()
            .map(|(name, status)| format!("`{name}` exits by itself, with status {status}"));
        Vec::from_iter(BTreeSet::from_iter(lines))
    }

    /// What keeps it from going quiet.
    pub async fn unrest(&self) -> Result<Vec<String>, Stop> {
        let before = self.look(&BTreeSet::new()).await?.unwrap_or_default();
        sleep(self.course.sweep.options.hold()).await;
        let after = self.look(&BTreeSet::new()).await?.unwrap_or_default();
        // By kind, since the names may be new ones each time.
        let written = after
            .lives
            .iter()
            .filter(|life| life.was_written_after(before.revision));
        let kinds = BTreeSet::from_iter(written.map(|life| kind_of(&life.key)));
        let mut lines = Vec::from_iter(
            kinds
                .iter()
                .map(|kind| format!("it does not go quiet: {kind} keep changing")),
        );
        if lines.is_empty() {
            lines.push(
                "it does not go quiet: a program keeps asking, or does not get ready".to_owned(),
            );
        }
        Ok(lines)
    }
}
