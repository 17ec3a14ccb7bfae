//! The `--junit` report: a suite for each version, a case for each scenario.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use crate::runner::{JobReport, Status};

pub(crate) fn junit(reports: &[JobReport]) -> Result<String, SerializeError> {
    let mut suites = BTreeMap::new();
    for report in reports {
        let suite_name = report
            .job
            .minor
            .map_or("pinned versions".to_owned(), |minor| {
                format!("Kubernetes {minor}")
            });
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
    let (mut result, message, description) = match status {
        Status::Passed(_) | Status::Updated(_) | Status::Shown(_) => {
            return TestCaseStatus::success();
        }
        Status::Skipped(reason) => (TestCaseStatus::skipped(), reason.clone(), None),
        Status::Failed(failure) => (
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            failure.headline(),
            Some(failure.render(false)),
        ),
        Status::Broken(error) => (
            TestCaseStatus::non_success(NonSuccessKind::Error),
            "the environment failed".to_owned(),
            Some(error.clone()),
        ),
        Status::Interrupted => (
            TestCaseStatus::non_success(NonSuccessKind::Error),
            "interrupted".to_owned(),
            None,
        ),
    };
    result.set_message(message);
    if let Some(description) = description {
        result.set_description(description);
    }
    result
}
