//! One run with a fault: it must come back to the reference wherever that was taken.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    bench::{Play, Stop},
    expected::Shortfall,
    perform::{Role, perform},
    points::{Aim, Point},
    reference::Reference,
    run::{Patience, Run, TICK},
    state::State,
};
use crate::{
    model::ObjectKey,
    proxy::tap::TapMode,
    scenario::verbs::{Signal, USUAL_SILENCE},
};

pub(super) struct Trial<'a> {
    pub reference: &'a Reference,
    pub point: &'a Point,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Attempt {
    Recovered,
    NotReached,
    Failed(Failure),
    /// It failed, though it never met the fault.
    Astray(Failure),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Failure {
    /// The index of the step at or after which it showed.
    pub step: usize,
    pub difference: Vec<String>,
    /// For a step that failed, the state in which that leaves things. It sets no finding apart.
    pub aftermath: Vec<String>,
}

impl Failure {
    pub fn at(step: usize, difference: Vec<String>) -> Self {
        Self {
            step,
            difference,
            aftermath: Vec::new(),
        }
    }
}

impl Play for Trial<'_> {
    type Output = Attempt;

    fn tap_mode(&self) -> TapMode {
        TapMode::Sabotage(self.reference.naming.clone())
    }

    async fn play(&self, run: &Run<'_>) -> Result<Attempt, Stop> {
        let result = self.go_through(run).await?;
        Ok(match result {
            Ok(()) if !self.is_reached(run) => Attempt::NotReached,
            Err(failure) if !self.is_reached(run) => Attempt::Astray(failure),
            Ok(()) => Attempt::Recovered,
            Err(failure) => Attempt::Failed(failure),
        })
    }
}

impl Trial<'_> {
    fn is_reached(&self, run: &Run<'_>) -> bool {
        self.point.aim == Aim::Linger || run.tap.is_reached()
    }

    async fn go_through(&self, run: &Run<'_>) -> Result<Result<(), Failure>, Stop> {
        let legs = &run.course.legs;
        let mut since = 0;
        for (index, leg) in legs.iter().enumerate() {
            if leg.begins_stretch {
                if index > self.point.step && !self.is_reached(run) {
                    return Ok(Ok(()));
                }
                let sabotage = match &self.point.aim {
                    Aim::Sabotage(sabotage) if index == self.point.step => Some(sabotage),
                    _ => None,
                };
                run.begin_stretch(index, sabotage).await;
            }
            let title = format!("step {} ({})", index + 1, leg.step.action.verb());
            let needed = self.reference.duration_of(index);
            if let Err(difference) = perform(run, leg.step, &title, Role::Step { needed }).await? {
                let aftermath = self.aftermath(run, index, since).await?;
                return Ok(Err(Failure {
                    step: index,
                    difference,
                    aftermath,
                }));
            }
            if let Some(silence) = leg.check {
                match self.check(run, index, silence, since).await? {
                    Ok(state) => since = state.revision,
                    Err(difference) => return Ok(Err(Failure::at(index, difference))),
                }
            }
        }
        run.end_steps();
        for (index, step) in run.course.sweep.then.iter().enumerate() {
            let title = format!("step {} of `then` ({})", index + 1, step.action.verb());
            if let Err(difference) = perform(run, step, &title, Role::Invariant).await? {
                return Ok(Err(Failure::at(legs.len() - 1, difference)));
            }
        }
        Ok(Ok(()))
    }

    /// Waits for the reference's state. The faults that come after a step come here.
    async fn check(
        &self,
        run: &Run<'_>,
        step: usize,
        silence: Duration,
        since: i64,
    ) -> Result<Result<State, Vec<String>>, Stop> {
        let state = match self.until_recovered(run, step, silence, since).await? {
            Ok(state) if step == self.point.step => state,
            other => return Ok(other),
        };
        match &self.point.aim {
            Aim::Sabotage(_) | Aim::Chance => return Ok(Ok(state)),
            Aim::TimeTravel(object, earlier) => self.travel(run, &state, object, *earlier),
            Aim::Linger => sleep(run.course.sweep.options.patience()).await,
        }
        self.until_recovered(run, step, silence, since).await
    }

    fn travel(&self, run: &Run<'_>, state: &State, object: &ObjectKey, earlier: usize) {
        let deletions = state.undone_deletions(object, &self.reference.naming);
        let name = run
            .course
            .sweep
            .options
            .program
            .as_deref()
            .unwrap_or_default();
        if let Some(deletion) = deletions.get(earlier)
            && let Some((_, program)) = run.sequence.pass.running_program(name)
        {
            program.restart_after_kill();
            program.signal(Signal::Kill);
            run.tap.rewind_to(deletion - 1);
        }
    }

    async fn until_recovered(
        &self,
        run: &Run<'_>,
        step: usize,
        silence: Duration,
        since: i64,
    ) -> Result<Result<State, Vec<String>>, Stop> {
        let patience = Patience::after(silence);
        let mut compared = None;
        loop {
            let exits = run.exits();
            if !exits.is_empty() {
                return Ok(Err(exits));
            }
            let is_over = run.is_over(patience).await;
            let last_change = Some(run.last_change());
            if run.is_silent_for(silence).await && (is_over || compared != last_change) {
                let (
                    state,
                    Shortfall {
                        mut differences,
                        losses,
                    },
                ) = self.compare(run, step, since).await?;
                // A refusal may end without any change.
                compared = last_change.filter(|_| state.is_some());
                match state {
                    Some(state) if differences.is_empty() && losses.is_empty() => {
                        return Ok(Ok(state));
                    }
                    _ if is_over || differences.is_empty() => {
                        differences.extend(losses);
                        return Ok(Err(differences));
                    }
                    _ => {}
                }
            } else if is_over && !run.is_silent_for(USUAL_SILENCE.min(silence)).await {
                return Ok(Err(run.unrest().await?));
            }
            sleep(TICK).await;
        }
    }

    /// There is no state if the server refuses to give it.
    async fn compare(
        &self,
        run: &Run<'_>,
        step: usize,
        since: i64,
    ) -> Result<(Option<State>, Shortfall), Stop> {
        let state = match run.look(&self.reference.kinds).await? {
            Ok(state) => state,
            Err(refusal) => {
                return Ok((
                    None,
                    Shortfall {
                        differences: vec![refusal],
                        ..Shortfall::default()
                    },
                ));
            }
        };
        let mut secrets = self.reference.secrets.clone();
        secrets.extend(run.sequence.pass.noise.secrets());
        let masks = run.masks().hiding(&secrets);
        let matching = self.reference.matching(&run.course.masks);
        let shortfall =
            self.reference.expected[&step]
                .compare((&state, since), &matching, &|text| masks.text(text));
        Ok((Some(state), shortfall))
    }

    /// How the state differs from the next reference, if no other step acts before that.
    async fn aftermath(
        &self,
        run: &Run<'_>,
        failed: usize,
        since: i64,
    ) -> Result<Vec<String>, Stop> {
        for (index, leg) in run.course.legs.iter().enumerate().skip(failed) {
            if index > failed && leg.begins_stretch {
                break;
            }
            if leg.check.is_some() {
                return Ok(self.compare(run, index, since).await?.1.differences);
            }
        }
        Ok(Vec::new())
    }
}
