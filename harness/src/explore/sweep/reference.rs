//! What the runs without a fault agree on. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    baseline::BaselineRun,
    expected::{Expected, Shortfall},
    history::Stored,
    state::{Life, Matching},
    trial::Failure,
};
use crate::{
    model::{Naming, SecretValue},
    transcript::Masks,
};

pub(super) const MIN_RUNS: usize = 3;
pub(super) const MAX_RUNS: usize = 7;
/// By how many runs the usual end must be ahead of any other.
const LEAD: usize = 2;

pub(super) struct Reference {
    pub runs: Vec<BaselineRun>,
    pub naming: Arc<Naming>,
    /// The kinds that any of the runs changed.
    pub kinds: BTreeSet<Stored>,
    /// By the index of the step after which it is checked.
    pub expected: BTreeMap<usize, Expected>,
    /// Those of all the runs, since a difference shows their values beside another run's.
    pub secrets: BTreeSet<SecretValue>,
    labels: BTreeSet<String>,
}

/// The indices of the runs that end alike, if they are clearly the most.
fn majority(count: usize, agree: impl Fn(usize, usize) -> bool) -> Option<Vec<usize>> {
    let mut camps: Vec<Vec<usize>> = Vec::new();
    for run in 0..count {
        match camps.iter_mut().find(|camp| agree(camp[0], run)) {
            Some(camp) => camp.push(run),
            None => camps.push(vec![run]),
        }
    }
    camps.sort_by_key(Vec::len);
    let largest = camps.pop()?;
    let runner_up = camps.last().map_or(0, Vec::len);
    (largest.len() >= MIN_RUNS.max(runner_up + LEAD)).then_some(largest)
}

impl Reference {
    /// It knows the runs' names, and expects nothing yet.
    pub fn of(runs: Vec<BaselineRun>) -> Self {
        let labels = runs
            .iter()
            .map(|run| BTreeSet::from_iter(run.lives().flat_map(Life::labels)));
        let states = runs.iter().flat_map(|run| run.states.values());
        Self {
            naming: Arc::new(Naming::learn(&Vec::from_iter(
                runs.iter().map(BaselineRun::names),
            ))),
            labels: labels.reduce(|a, b| &a & &b).unwrap_or_default(),
            kinds: states.flat_map(|state| state.kinds.clone()).collect(),
            expected: BTreeMap::new(),
            secrets: runs.iter().flat_map(|run| run.secrets.clone()).collect(),
            runs,
        }
    }

    /// The error is how these runs differ in more than noise.
    fn expectations(
        &self,
        runs: &[&BaselineRun],
        masks: &Masks,
    ) -> Result<BTreeMap<usize, Expected>, Vec<String>> {
        let steps = runs.iter().take(1).flat_map(|run| run.states.keys());
        let after = |&step: &usize| {
            let checked = Vec::from_iter(runs.iter().map(|run| run.checked_after(step)));
            Ok((step, Expected::learn(&checked, &self.matching(masks))?))
        };
        steps.map(after).collect()
    }

    /// See [`majority`].
    pub fn usual_runs(&self, masks: &Masks) -> Option<Vec<usize>> {
        let agree = |one: usize, other: usize| {
            self.expectations(&[&self.runs[one], &self.runs[other]], masks)
                .is_ok()
        };
        majority(self.runs.len(), agree)
    }

    /// Learns from the usual runs, and says how each of the others has failed. The error is how the
    /// runs differ if none is usual.
    pub fn learn(self, masks: &Masks) -> Result<(Self, Vec<Failure>), Vec<String>> {
        let usual = self.usual_runs(masks);
        let is_usual = |(index, _): &(usize, _)| usual.as_ref().is_none_or(|it| it.contains(index));
        let (usual, odd): (Vec<_>, Vec<_>) = self.runs.into_iter().enumerate().partition(is_usual);
        let mut reference = Self {
            secrets: self.secrets,
            ..Self::of(usual.into_iter().map(|(_, run)| run).collect())
        };
        let masks = &masks.hiding(&reference.secrets);
        reference.expected = reference.expectations(&Vec::from_iter(&reference.runs), masks)?;
        let failures = odd
            .iter()
            .filter_map(|(_, run)| reference.failure_of(run, masks))
            .collect();
        Ok((reference, failures))
    }

    fn failure_of(&self, run: &BaselineRun, masks: &Masks) -> Option<Failure> {
        self.expected.iter().find_map(|(&step, expected)| {
            let Shortfall {
                differences,
                losses,
            } = expected.compare(run.checked_after(step), &self.matching(masks), &|text| {
                masks.text(text)
            });
            let lines = [differences, losses].concat();
            (!lines.is_empty()).then(|| Failure::at(step, lines))
        })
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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("aaa", Some(vec![0, 1, 2]))]
    #[case("aba", None)]
    #[case("baaa", Some(vec![1, 2, 3]))]
    #[case("bbaaa", None)]
    #[case("bbaaaa", Some(vec![2, 3, 4, 5]))]
    #[case("abcdefg", None)]
    fn the_usual_end_is_clearly_ahead(#[case] ends: &str, #[case] usual: Option<Vec<usize>>) {
        let ends = ends.as_bytes();
        assert_eq!(
            majority(ends.len(), |one, other| ends[one] == ends[other]),
            usual
        );
    }
}
