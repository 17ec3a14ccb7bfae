//! A sweep: its points, and what it found at them.

use std::{fmt, time::Duration};

use crate::{
    model::Usage,
    scenario::{Span, verbs::FaultKind},
};

#[derive(Debug, Default)]
pub(crate) struct SweepRecord {
    pub step: Span,
    /// The arms that lead to it.
    pub arms: Vec<String>,
    pub program: Option<String>,
    pub faults: Vec<FaultKind>,
    /// `None` if it was stopped before it got to its points.
    pub extent: Option<Extent>,
    /// Whether it has only one shard's part of those.
    pub is_one_shard: bool,
    /// The objects that the runs without a fault changed and kept.
    pub compared: Vec<String>,
    /// The fields in which those runs differ, and which are therefore not compared.
    pub noise: Vec<String>,
    /// The faults for which the runs gave no occasion.
    pub without_points: Vec<FaultKind>,
    pub points: Vec<PointRecord>,
    pub findings: Vec<Finding>,
    /// The entries under `ignore` that covered nothing.
    pub idle_ignores: Vec<Span>,
    /// Of all its runs.
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Extent {
    Complete,
    Sampled {
        budget: usize,
        seed: u64,
    },
    /// The point under `only`.
    One(String),
}

#[derive(Debug)]
pub(crate) struct PointRecord {
    pub name: String,
    /// `None` for a run without one.
    pub fault: Option<FaultKind>,
    pub site: Site,
    /// Whether every run without a fault had it.
    pub is_steady: bool,
    pub result: PointResult,
    /// Of all its runs together.
    pub duration: Duration,
}

/// Where a point stands among the others.
#[derive(Debug)]
pub(crate) struct Site {
    /// Counted from 1.
    pub step: usize,
    /// The request, or else the moment in the step.
    pub occasion: String,
    /// Which of its fault's points on that occasion it is: a status code or a watched kind.
    pub variant: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PointResult {
    Recovered,
    /// With its index among the findings.
    Finding(usize),
    /// It did not recover once, with this difference, and no replay showed that again.
    Unconfirmed(Vec<String>),
    NotReached,
    NotSampled,
}

/// The points that ended with the same difference from the runs without a fault.
#[derive(Debug)]
pub(crate) struct Finding {
    /// Its lines are masked already, since only their own run knew its noise.
    pub difference: Vec<String>,
    /// By name, in the order in which the requests came.
    pub points: Vec<String>,
    /// Whether it comes of the steps alone, given time.
    pub needs_no_fault: bool,
    /// No replay reached its point.
    pub is_seen_once: bool,
    pub ignored_because: Option<String>,
}

impl SweepRecord {
    /// It is named after the program, or else after the scenario.
    pub fn role(&self, scenario: &str) -> serde_json::Value {
        self.usage.role(self.program.as_deref().unwrap_or(scenario))
    }

    /// The point of the finding that a replay is surest to reach, if it takes a fault.
    pub fn cause_of(&self, finding: &Finding) -> Option<&str> {
        let causes = self
            .points
            .iter()
            .filter(|it| it.fault.is_some() && finding.points.contains(&it.name));
        let cause = causes.min_by_key(|it| !it.is_steady)?;
        (!finding.needs_no_fault).then_some(&cause.name)
    }

    /// Whether it has tried every point, so that no path of the program is known to be left out.
    pub fn is_whole(&self) -> bool {
        self.extent == Some(Extent::Complete) && !self.is_one_shard
    }

    /// Those that are not ignored.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|it| it.ignored_because.is_none())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_LINES: usize = 6;
        let mut list = |heading: &str, lines: &[String]| {
            write!(f, "{heading}")?;
            for line in lines.iter().take(MAX_LINES) {
                write!(f, "\n  {line}")?;
            }
            match lines.len().saturating_sub(MAX_LINES) {
                0 => Ok(()),
                more => write!(f, "\n  and {more} more"),
            }
        };
        if self.points.is_empty() {
            return list("without any fault:", &self.difference);
        }
        list("after any one of:", &self.points)?;
        if self.is_seen_once {
            return list(
                "\nit ended like this once, and no replay reached that point:",
                &self.difference,
            );
        }
        list("\nit ends like this:", &self.difference)
    }
}
