//! What the runs at one point come to. No I/O.

use std::{collections::BTreeMap, time::Duration};

use super::{
    points::{Aim, Point},
    trial::{Attempt, Failure},
};

/// A failure must show twice in so many runs that reach its point.
const MAX_REACHED: usize = 3;
/// For a point that is seldom reached.
const MAX_RUNS: usize = 8;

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
