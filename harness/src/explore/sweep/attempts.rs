//! Tries each point, several at once, and again until its result is plain.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{
    bench::{Played, Stop},
    course::Course,
    points::{Aim, Point},
    reference::Reference,
    room::{Benches, Seat},
    trial::{Attempt, Failure, Trial},
};
use crate::{
    cluster::ClusterError, explore::passes::judge_background, model::Usage, steps::PassEnd,
};

/// A failure must show twice in so many runs that reach its point.
const MAX_REACHED: usize = 3;
/// For a point that is seldom reached.
const MAX_RUNS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SweepProgress {
    pub decided: usize,
    pub total: usize,
    /// How many points have failed at least once.
    pub suspects: usize,
    pub left: Duration,
}

/// A point, and its runs so far.
pub(super) struct Case {
    pub point: Point,
    pub attempts: Vec<Attempt>,
    pub duration: Duration,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Recovered,
    NotReached,
    Confirmed(Failure),
    Unconfirmed(Failure),
}

#[derive(Default)]
pub(super) struct Tried {
    pub cases: Vec<Case>,
    pub usage: Usage,
    /// The end of the first run that failed, for its programs' logs.
    pub first_suspect: Option<PassEnd>,
}

impl Case {
    pub fn new(point: Point) -> Self {
        Self {
            point,
            attempts: Vec::new(),
            duration: Duration::ZERO,
        }
    }

    pub fn failures(&self) -> Vec<&Failure> {
        let attempts = self.attempts.iter();
        attempts
            .filter_map(|attempt| match attempt {
                Attempt::Failed(failure) => Some(failure),
                Attempt::Recovered | Attempt::NotReached | Attempt::Astray(_) => None,
            })
            .collect()
    }

    /// `None` if it needs another run.
    pub fn verdict(&self) -> Option<Verdict> {
        let runs = self.attempts.len();
        let count = |wanted: Attempt| self.attempts.iter().filter(|it| **it == wanted).count();
        let reached = self.failures().len() + count(Attempt::Recovered);
        match self.failures()[..] {
            [first, second, ..] => Some(Verdict::Confirmed(in_common(first, second))),
            [only] if self.point.aim == Aim::Chance => Some(Verdict::Unconfirmed(only.clone())),
            [_] if reached < MAX_REACHED && runs < MAX_RUNS => None,
            // Nothing speaks against it.
            [only] if reached == 1 => Some(Verdict::Confirmed(only.clone())),
            [only] => Some(Verdict::Unconfirmed(only.clone())),
            [] if self.attempts.contains(&Attempt::Recovered) => Some(Verdict::Recovered),
            // A request that some runs did without is likely to be missing again.
            [] if count(Attempt::NotReached) > usize::from(self.point.is_steady) => {
                Some(Verdict::NotReached)
            }
            [] => (runs > MAX_REACHED).then_some(Verdict::NotReached),
        }
    }
}

/// A case for each way in which runs have failed without a fault. `odd_runs` were meant for the
/// reference, and need no second sighting.
pub(super) fn by_chance(odd_runs: &[Failure], cases: &[Case]) -> Vec<Case> {
    let strays = cases
        .iter()
        .flat_map(|case| &case.attempts)
        .filter_map(|attempt| match attempt {
            Attempt::Astray(failure) => Some(failure),
            _ => None,
        });
    let mut ways = BTreeMap::new();
    for failure in odd_runs.iter().chain(odd_runs).chain(strays) {
        let new = || Case::new(Point::new(failure.step, Aim::Chance));
        let case = ways.entry(&failure.difference).or_insert_with(new);
        case.attempts.push(Attempt::Failed(failure.clone()));
    }
    ways.into_values().collect()
}

/// What both show, which leaves out what is chance. If that is nothing, the replay's.
fn in_common(first: &Failure, second: &Failure) -> Failure {
    let mut common = second.clone();
    common
        .difference
        .retain(|line| first.difference.contains(line));
    common
        .aftermath
        .retain(|line| first.aftermath.contains(line));
    if common.difference.is_empty() {
        second.clone()
    } else {
        common
    }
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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Attempt::*, *};

    fn failure(lines: &[&str]) -> Failure {
        Failure {
            difference: lines.iter().map(|it| (*it).to_owned()).collect(),
            ..Failure::default()
        }
    }

    #[rstest]
    #[case::untried(vec![], None)]
    #[case::recovered(vec![Recovered], Some(Verdict::Recovered))]
    #[case::missed_once(vec![NotReached], None)]
    #[case::missed_twice(vec![NotReached, NotReached], Some(Verdict::NotReached))]
    #[case::a_suspect(vec![Failed(failure(&["a"]))], None)]
    #[case::a_replay_that_passes_clears_nothing(vec![Failed(failure(&["a"])), Recovered], None)]
    #[case::a_miss_is_no_replay(vec![Failed(failure(&["a"])), Recovered, NotReached], None)]
    #[case::no_replay_reaches_it(
        [vec![Failed(failure(&["a"]))], vec![NotReached; 7]].concat(),
        Some(Verdict::Confirmed(failure(&["a"])))
    )]
    #[case::never_again(
        vec![Failed(failure(&["a"])), Recovered, NotReached, Recovered],
        Some(Verdict::Unconfirmed(failure(&["a"])))
    )]
    #[case::what_both_show(
        vec![Failed(failure(&["a", "b"])), Recovered, Failed(failure(&["b", "c"]))],
        Some(Verdict::Confirmed(failure(&["b"])))
    )]
    #[case::another_way_each_time(
        vec![Failed(failure(&["a"])), Failed(failure(&["b"]))],
        Some(Verdict::Confirmed(failure(&["b"])))
    )]
    fn a_failure_counts_once_it_shows_twice(
        #[case] attempts: Vec<Attempt>,
        #[case] verdict: Option<Verdict>,
    ) {
        let case = Case {
            attempts,
            ..Case::new(Point::new(0, Aim::Linger))
        };
        assert_eq!(case.verdict(), verdict);
    }

    #[test]
    fn a_failure_before_the_fault_is_put_down_to_chance() {
        let case = Case {
            attempts: ["twice", "once", "twice"]
                .map(|it| Astray(failure(&[it])))
                .to_vec(),
            ..Case::new(Point::new(0, Aim::Linger))
        };
        assert_eq!(case.verdict(), None);
        let cases = by_chance(&[failure(&["in the reference"])], &[case]);
        assert_eq!(
            Vec::from_iter(cases.iter().filter_map(Case::verdict)),
            [
                Verdict::Confirmed(failure(&["in the reference"])),
                Verdict::Unconfirmed(failure(&["once"])),
                Verdict::Confirmed(failure(&["twice"])),
            ]
        );
    }
}
