//! The JUnit report.

use std::collections::BTreeSet;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Cause, listed};
use crate::{
    check::{Finding, Report},
    report::junit::{class_name, failed, skipped, xml},
};

/// A suite for each CRD. What was ignored or not checked is skipped, never passed.
pub(crate) fn junit(report: &Report) -> Result<String, SerializeError> {
    let mut crds: BTreeSet<&String> = report.objects.keys().collect();
    crds.extend(report.findings.iter().map(|it| &it.crd));
    crds.extend(report.not_checked.iter().map(|it| &it.crd));
    xml(
        "skewer check",
        crds.into_iter().map(|crd| suite_of(crd, report)),
    )
}

fn suite_of(crd: &str, report: &Report) -> TestSuite {
    let mut suite = TestSuite::new(crd);
    let mut has_error = false;
    for finding in report.findings.iter().filter(|it| it.crd == crd) {
        has_error |= finding.fails();
        suite.add_test_case(case_of(finding, report));
    }
    for it in report.not_checked.iter().filter(|it| it.crd == crd) {
        suite.add_test_case(TestCase::new(&it.what, skipped(&it.reason)));
    }
    if !has_error && let Some(by_version) = report.objects.get(crd) {
        for (version, objects) in by_version {
            if !objects.is_empty() {
                let name = format!("objects at {version}");
                suite.add_test_case(TestCase::new(name, TestCaseStatus::success()));
            }
        }
    }
    for case in &mut suite.test_cases {
        case.set_classname(class_name("skewer-check", crd));
    }
    suite
}

fn case_of(finding: &Finding, report: &Report) -> TestCase {
    let id = finding.rule.definition().id;
    let name = format!("{id}: {} {}", finding.title(), listed(&finding.fields));
    let details = Cause {
        report,
        findings: vec![finding],
    }
    .details();
    let status = match &finding.ignored_because {
        Some(reason) => skipped(reason),
        None if finding.fails() => {
            failed(NonSuccessKind::Failure, &finding.message, Some(&details))
        }
        None => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(name.trim_end(), status);
    case.set_system_out(details);
    case
}
