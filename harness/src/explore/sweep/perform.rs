//! One step of a run with a fault, tried again where a pipeline would.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    bench::Stop,
    run::{Patience, Run},
};
use crate::{
    explore::sequence::{Halt, Progress},
    record::outcomes_of,
    scenario::{
        Step, TimeSpan,
        verbs::{Action, Wait},
    },
    support::shortened,
};

const MAX_MESSAGE_BYTES: usize = 400;
/// A `wait` is cut into pieces, so that it is the patience that ends it.
const WAIT_PIECE: Duration = Duration::from_secs(1);
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// One of `steps`, with how long it takes without a fault.
    Step { needed: Duration },
    /// One of `then`. It gets no second try, since the first may have mended what it found.
    Invariant,
}

/// A step that fails is run again, as a pipeline would: once, and for as long as something may yet
/// change and there is patience.
pub(super) async fn perform(
    run: &Run<'_>,
    step: &Step,
    title: &str,
    role: Role,
) -> Result<Result<(), Vec<String>>, Stop> {
    let mut scope = run.course.scope;
    let is_in_pieces = run.course.is_lively
        && matches!(&step.action, Action::Wait(wait) if matches!(**wait, Wait::Until(_) | Wait::Selected(_)));
    let has_one_try = matches!(role, Role::Invariant) && !is_in_pieces;
    if is_in_pieces {
        scope.timeout = Some(TimeSpan(WAIT_PIECE));
    }
    let patience = Patience::after(match role {
        Role::Step { needed } => needed,
        Role::Invariant => Duration::ZERO,
    });
    let is_swept = run.course.sweep.options.program.is_none() && step.action.is_client();
    let mut is_first = true;
    let mut has_failed = false;
    loop {
        let mut progress = Progress::default();
        let result = run
            .sequence
            .run(std::slice::from_ref(step), scope, &mut progress)
            .await;
        let has_succeeded =
            result.is_ok() && outcomes_of(&progress.steps).iter().all(|it| it.succeeded());
        // What these expect, such as a number of writes, is about a run that nothing disturbs.
        let is_excused = match (role, &step.action) {
            (Role::Invariant, _) => false,
            (_, Action::Quiet(_)) => result.is_ok(),
            _ => is_swept && has_failed && has_succeeded,
        };
        has_failed |= !has_succeeded;
        let exits = run.exits();
        match result {
            Err(Halt::Environment(error)) => return Err(error.into()),
            _ if !exits.is_empty() => return Ok(Err(exits)),
            Ok(()) if is_excused || progress.unmet.is_empty() => return Ok(Ok(())),
            _ if is_first && !has_one_try => is_first = false,
            _ if has_one_try || run.is_over(patience).await => {
                let problem = progress
                    .unmet
                    .first()
                    .map_or("a background program has failed", |it| it.message());
                let lines = problem
                    .lines()
                    .filter(|line| *line != "expected the step to succeed");
                let message = run.masks().output(&Vec::from_iter(lines).join("; "));
                let fails = if has_one_try {
                    "fails"
                } else {
                    "keeps failing"
                };
                return Ok(Err(vec![format!(
                    "{title} {fails}: {}",
                    shortened(message.trim(), MAX_MESSAGE_BYTES)
                )]));
            }
            _ => sleep(PAUSE_BETWEEN_TRIES).await,
        }
    }
}
