//! The exit codes.

use crate::runner::{JobReport, Status};

/// Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Held = 0,
    Failed = 1,
    Usage = 2,
    Environment = 3,
    Interrupted = 130,
}

impl Exit {
    pub fn of(reports: &[JobReport]) -> Self {
        let of_one = |report: &JobReport| match report.status {
            Status::Passed(_) | Status::Updated(_) | Status::Shown(_) => Some(Self::Held),
            Status::Failed(_) => Some(Self::Failed),
            Status::Broken(_) => Some(Self::Environment),
            Status::Interrupted => Some(Self::Interrupted),
            Status::Skipped(_) => None,
        };
        // A run in which nothing ran has not passed.
        reports
            .iter()
            .filter_map(of_one)
            .max()
            .unwrap_or(Self::Usage)
    }
}

impl Status {
    /// Its name in the summary and in JSON.
    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Passed(_) | Self::Shown(_) => "passed",
            Self::Updated(_) => "updated",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::Broken(_) => "broken",
            Self::Interrupted => "interrupted",
        }
    }
}

/// How many reports have each status.
pub(super) fn counts(reports: &[JobReport]) -> [(&'static str, usize); 6] {
    [
        "passed",
        "updated",
        "failed",
        "broken",
        "skipped",
        "interrupted",
    ]
    .map(|word| {
        (
            word,
            reports
                .iter()
                .filter(|report| report.status.word() == word)
                .count(),
        )
    })
}
