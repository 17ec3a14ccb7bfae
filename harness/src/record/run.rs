//! A run, and each step in it.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::{Outcome, RaceRecord, SweepRecord};
use crate::{
    model::{KnownNoise, NoiseLog, SecretValue},
    scenario::{Problem, Recording},
};

/// One run of a scenario, with all its passes.
#[derive(Debug)]
pub(crate) struct RunRecord {
    pub steps: Vec<StepRecord>,
    /// The expectations that did not hold, and what stopped the run if anything did.
    pub unmet: Vec<Problem>,
    /// Whether the last step was reached.
    pub is_complete: bool,
    /// Of all its passes. A step may print one before any Secret holds it.
    pub secrets: BTreeSet<SecretValue>,
    /// Of the first pass in which something was unmet, or else of the last.
    pub programs: Vec<ProgramLog>,
}

/// What a program that outlived its step has to say about a failure.
#[derive(Clone, Debug)]
pub(crate) struct ProgramLog {
    pub name: String,
    pub stdout: String,
    pub stderr: String,
    pub refusals: Vec<String>,
}

impl ProgramLog {
    pub fn reworded(&self, reword: impl Fn(&str) -> String) -> Self {
        Self {
            name: self.name.clone(),
            stdout: reword(&self.stdout),
            stderr: reword(&self.stderr),
            refusals: self.refusals.iter().map(|it| reword(it)).collect(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct StepRecord {
    pub name: Option<String>,
    /// Where it ran, if the scenario has several clusters and the step ran on one.
    pub cluster: Option<String>,
    /// The API servers that it chose.
    pub servers: Vec<String>,
    pub user: Option<String>,
    pub recording: Option<Recording>,
    /// Whether its `expect` has `changed`.
    pub asks_about_change: bool,
    pub duration: Duration,
    /// What was known to be noise when it ended.
    pub noise: KnownNoise,
    pub body: StepBody,
}

#[derive(Debug)]
pub(crate) enum StepBody {
    /// One for each object or program.
    Outcomes(Vec<Judged>),
    /// It has fewer rounds than `times` if one failed.
    Repeat {
        times: u16,
        rounds: Vec<Vec<StepRecord>>,
    },
    Branch(Vec<NamedRecords>),
    Race(RaceRecord),
    Sweep(Box<SweepRecord>),
}

#[derive(Debug)]
pub(crate) struct Judged {
    pub outcome: Outcome,
    pub draw: Option<Draw>,
}

/// Which way a step with `oneOf` went.
#[derive(Debug, PartialEq)]
pub(crate) struct Draw {
    /// As the scenario has them.
    pub alternatives: Vec<Value>,
    pub index: usize,
}

/// What an arm of a `branch`, or an actor in a `race`, did.
#[derive(Debug)]
pub(crate) struct NamedRecords {
    pub name: String,
    pub steps: Vec<StepRecord>,
}

impl RunRecord {
    pub fn sweeps(&self) -> impl Iterator<Item = &SweepRecord> {
        let steps = self.steps.iter().flat_map(StepRecord::flatten);
        steps.filter_map(|step| match &step.body {
            StepBody::Sweep(sweep) => Some(&**sweep),
            _ => None,
        })
    }

    pub fn races(&self) -> impl Iterator<Item = &RaceRecord> {
        let steps = self.steps.iter().flat_map(StepRecord::flatten);
        steps.filter_map(|step| match &step.body {
            StepBody::Race(race) => Some(race),
            _ => None,
        })
    }

    /// What any of its recorded steps and orders knew to be noise.
    pub fn all_noise(&self) -> KnownNoise {
        let steps = self.steps.iter().flat_map(StepRecord::flatten);
        let groups = self.races().flat_map(|race| &race.groups);
        let of_orders = groups.flat_map(|group| [&group.first.noise, &group.shortest.noise]);
        let all = NoiseLog::default();
        for known in steps.map(|step| &step.noise).chain(of_orders) {
            for noise in known.to_vec() {
                all.add(noise);
            }
        }
        all.so_far()
    }
}

impl StepRecord {
    /// This step and those in its rounds and arms. The runs of a race or a sweep are left out.
    pub fn flatten(&self) -> Vec<&Self> {
        let nested: Vec<&Self> = match &self.body {
            StepBody::Outcomes(_) | StepBody::Race(_) | StepBody::Sweep(_) => Vec::new(),
            StepBody::Repeat { rounds, .. } => rounds.iter().flatten().collect(),
            StepBody::Branch(arms) => arms.iter().flat_map(|arm| &arm.steps).collect(),
        };
        let nested = nested.into_iter().flat_map(Self::flatten);
        std::iter::once(self).chain(nested).collect()
    }

    /// Its own outcomes. A block has none.
    pub fn outcomes(&self) -> &[Judged] {
        match &self.body {
            StepBody::Outcomes(outcomes) => outcomes,
            _ => &[],
        }
    }
}

/// The outcomes of these steps and of those in them, in order.
pub(crate) fn outcomes_of(steps: &[StepRecord]) -> Vec<&Outcome> {
    let steps = steps.iter().flat_map(StepRecord::flatten);
    steps
        .flat_map(StepRecord::outcomes)
        .map(|judged| &judged.outcome)
        .collect()
}
