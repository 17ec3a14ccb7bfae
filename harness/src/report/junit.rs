//! The `--junit` report: a suite for each version, a case for each scenario, and a suite for each
//! sweep.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::sweep;
use crate::suite::{JobReport, Status};

pub(crate) fn junit(reports: &[JobReport]) -> Result<String, SerializeError> {
    let mut suites = BTreeMap::new();
    for report in reports {
        let (suite_name, class) = match report.job.minor {
            Some(minor) => (format!("Kubernetes {minor}"), format!("kubernetes-{minor}")),
            None => ("pinned versions".to_owned(), "pinned".to_owned()),
        };
        let mut case = TestCase::new(report.job.scenario.name(), status(&report.status));
        case.set_classname(class_name("skewer", &class))
            .set_time(report.duration);
        suites
            .entry(report.job.minor)
            .or_insert_with(|| TestSuite::new(suite_name))
            .add_test_case(case);
    }
    let sweeps = reports
        .iter()
        .flat_map(|report| report.sweeps().map(|it| sweep::junit(report, it)));
    xml("skewer", suites.into_values().chain(sweeps))
}

/// Jenkins splits a class name at its last dot, into a package and a class.
pub(super) fn class_name(package: &str, class: &str) -> String {
    format!("{package}.{}", class.replace('.', "_"))
}

pub(super) fn xml(
    name: &str,
    suites: impl IntoIterator<Item = TestSuite>,
) -> Result<String, SerializeError> {
    let text = Report::new(name).add_test_suites(suites).to_string()?;
    // quick-junit drops control characters, but XML forbids these two as well, even escaped.
    Ok(text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use quick_xml::{Reader, events::Event};

    use super::*;

    /// The production `Char` of XML 1.0.
    fn is_allowed(c: char) -> bool {
        matches!(c, '\t' | '\n' | '\r' | ' '..='\u{d7ff}' | '\u{e000}'..='\u{fffd}' | '\u{10000}'..)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_gives_well_formed_xml(
            text in r#"(?s)(.|[\x00-\x1f\x7f-\x9f\x{fffe}\x{ffff}<>&"']|]]>|<!--|&#0;){0,12}"#
        ) {
            let status = failed(NonSuccessKind::Failure, &text, Some(&text));
            let mut case = TestCase::new(&text, status);
            case.set_classname(class_name("skewer", &text)).set_system_out(&text);
            let mut suite = TestSuite::new(&text);
            suite.add_test_case(case);
            let xml = xml("skewer", [suite]).unwrap();
            prop_assert!(xml.chars().all(is_allowed), "{xml:?}");
            prop_assert!(!xml.contains("]]>") && !xml.contains("&#0;"), "{xml:?}");

            let mut reader = Reader::from_str(&xml);
            let mut elements = 0;
            loop {
                match reader.read_event().unwrap() {
                    Event::Start(element) | Event::Empty(element) => {
                        prop_assert!(element.attributes().all(|it| it.is_ok()));
                        elements += 1;
                    }
                    Event::Eof => break,
                    _ => {}
                }
            }
            prop_assert_eq!(elements, 5);
        }
    }
}
