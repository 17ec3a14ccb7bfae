//! The `--junit` report: a suite for each version, a case for each scenario.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use crate::suite::{JobReport, Status};

pub(crate) fn junit(reports: &[JobReport]) -> Result<String, SerializeError> {
    let mut suites = BTreeMap::new();
    for report in reports {
        let suite_name = match report.job.minor {
            Some(minor) => format!("Kubernetes {minor}"),
            None => "pinned versions".to_owned(),
        };
        let mut case = TestCase::new(report.job.scenario.name(), status(&report.status));
        case.set_classname(suite_name.clone())
            .set_time(report.duration);
        suites
            .entry(report.job.minor)
            .or_insert_with(|| TestSuite::new(suite_name))
            .add_test_case(case);
    }
    Report::new("skewer")
        .add_test_suites(suites.into_values())
        .to_string()
}

fn status(status: &Status) -> TestCaseStatus {
    match status {
        Status::Passed(_) | Status::Updated(_) | Status::Shown => TestCaseStatus::success(),
        Status::Skipped(reason) => skipped(reason),
        Status::Failed(failure) => failed(
            NonSuccessKind::Failure,
            &failure.headline(),
            Some(&failure.render(false)),
        ),
        Status::Broken(error) => {
            failed(NonSuccessKind::Error, "the environment failed", Some(error))
        }
        Status::Interrupted => failed(NonSuccessKind::Error, "interrupted", None),
    }
}

pub(super) fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(reason);
    status
}

pub(super) fn failed(
    kind: NonSuccessKind,
    message: &str,
    description: Option<&str>,
) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message);
    if let Some(description) = description {
        status.set_description(description);
    }
    status
}
