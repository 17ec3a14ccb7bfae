//! Tries each point, several at once, and again until its result is plain.

use std::{collections::VecDeque, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{
    bench::{Played, Stop},
    case::Case,
    course::Course,
    points::{Aim, Point},
    reference::Reference,
    room::{Benches, Seat},
    trial::{Attempt, Failure, Trial},
};
use crate::{
    cluster::ClusterError, explore::passes::judge_background, model::Usage, steps::PassEnd,
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SweepProgress {
    pub decided: usize,
    pub total: usize,
    /// How many points have failed at least once.
    pub suspects: usize,
    pub left: Duration,
}

#[derive(Default)]
pub(super) struct Tried {
    pub cases: Vec<Case>,
    pub usage: Usage,
    /// The end of the first run that failed, for its programs' logs.
    pub first_suspect: Option<PassEnd>,
}

type Finished = (usize, Duration, Result<Played<Attempt>, ClusterError>);

fn attempt<'a>(
    seat: Seat<'a>,
    course: &'a Course<'a>,
    reference: &'a Reference,
    index: usize,
    point: Point,
) -> BoxFuture<'a, Finished> {
    async move {
        let began = Instant::now();
        let played = seat
            .play(
                course,
                &Trial {
                    reference,
                    point: &point,
                },
                &|_| (),
            )
            .await;
        (index, began.elapsed(), played)
    }
    .boxed()
}

pub(super) async fn try_all<'a>(
    course: &'a Course<'a>,
    benches: &'a Benches<'a>,
    reference: &'a Reference,
    points: Vec<Point>,
    report: &(dyn Fn(SweepProgress) + Sync),
) -> Result<Tried, Stop> {
    let began = Instant::now();
    let mut tried = Tried {
        cases: points.into_iter().map(Case::new).collect(),
        ..Tried::default()
    };
    let mut due: VecDeque<usize> = (0..tried.cases.len()).collect();
    let mut running = FuturesUnordered::new();
    let mut next_seat = benches.take(due.len()).boxed();
    let mut stop = None;
    loop {
        let (index, duration, played) = tokio::select! {
            seat = &mut next_seat, if !due.is_empty() => {
                next_seat = benches.take(due.len()).boxed();
                let index = due.pop_front().unwrap_or_default();
                running.push(attempt(seat, course, reference, index, tried.cases[index].point.clone()));
                continue;
            }
            Some(finished) = running.next() => finished,
            else => break,
        };
        let added = played
            .map_err(Stop::from)
            .and_then(|played| tried.add(course, index, duration, played));
        match added {
            Ok(more) if stop.is_none() => {
                // Replays go first, since they are likely to take all the patience.
                more.into_iter().for_each(|index| due.push_front(index));
                report(tried.progress(began.elapsed(), course));
            }
            Ok(_) => {}
            // The other runs go on to their end, which alone shuts their clusters down in order.
            Err(error) => {
                stop.get_or_insert(error);
                due.clear();
                next_seat = std::future::pending().boxed();
            }
        }
    }
    stop.map_or(Ok(tried), Err)
}

/// A background program that has failed, or has not done what its step expects.
fn failure_beside_the_steps(course: &Course<'_>, end: &PassEnd) -> Option<Failure> {
    let masks = course.masks.knowing(&end.noise.so_far());
    let unmet = judge_background(end, &course.masks);
    let problems = end.crashes.iter().chain(&unmet);
    let lines = Vec::from_iter(problems.map(|it| masks.output(it.message()).replace('\n', "; ")));
    (!lines.is_empty()).then(|| Failure::at(course.legs.len() - 1, lines))
}

impl Tried {
    /// Gives the cases that now need a run.
    fn add(
        &mut self,
        course: &Course<'_>,
        index: usize,
        duration: Duration,
        played: Played<Attempt>,
    ) -> Result<Vec<usize>, Stop> {
        let mut attempt = played.output.map_err(Stop::in_later_run)?;
        if attempt == Attempt::Recovered
            && let Some(failure) = failure_beside_the_steps(course, &played.end)
        {
            attempt = Attempt::Failed(failure);
        }
        tracing::info!(took = ?duration, ?attempt, "tried {}", self.cases[index].point.name);
        self.usage.merge(played.usage);
        let mut due = Vec::new();
        if let Attempt::Failed(failure) = &attempt
            && self.first_suspect.is_none()
        {
            self.first_suspect = Some(played.end);
            // Under `--keep`, the last run must be one that has failed.
            if course.is_lively && !course.keeps_programs() {
                due.push(self.cases.len());
                let step = course.next_check(failure.step);
                self.cases.push(Case::new(Point::new(step, Aim::Linger)));
            }
        }
        let case = &mut self.cases[index];
        case.attempts.push(attempt);
        case.duration += duration;
        due.extend(case.verdict().is_none().then_some(index));
        Ok(due)
    }

    fn progress(&self, elapsed: Duration, course: &Course<'_>) -> SweepProgress {
        let count =
            |is_meant: fn(&Case) -> bool| self.cases.iter().filter(|it| is_meant(it)).count();
        let total = self.cases.len();
        let decided = count(|case| case.verdict().is_some());
        let suspects = count(|case| !case.failures().is_empty());
        let mut left = elapsed.mul_f64((total - decided) as f64 / decided.max(1) as f64);
        if suspects > 0 && decided < total && course.is_lively {
            left = left.max(course.sweep.options.patience());
        }
        SweepProgress {
            decided,
            total,
            suspects,
            left,
        }
    }
}
