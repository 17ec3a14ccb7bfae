//! The exit codes.

use crate::suite::{JobReport, Status};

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
    /// `None` if nothing ran, which is not a pass.
    pub fn of(reports: &[JobReport]) -> Option<Self> {
        let of_one = |report: &JobReport| match report.status {
            Status::Passed(_) | Status::Updated(_) | Status::Shown => Some(Self::Held),
            Status::Failed(_) => Some(Self::Failed),
            Status::Broken(_) => Some(Self::Environment),
            Status::Interrupted => Some(Self::Interrupted),
            Status::Skipped(_) => None,
        };
        reports.iter().filter_map(of_one).max()
    }
}
