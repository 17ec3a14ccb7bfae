//! What `skewer check` found, as text, JSON and JUnit. JSON keys may be added, but never renamed or
//! removed.

use std::collections::BTreeSet;

use console::style;
use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::{
    Exit,
    junit::{class_name, failed, skipped, xml},
};
use crate::{
    check::{Finding, NotChecked, Report, Severity},
    scenario::{FORMAT, Problem},
    support::{counted, shortened},
};

const MAX_LISTED: usize = 8;
const MAX_MESSAGE_BYTES: usize = 600;

struct Counts {
    crds: usize,
    errors: usize,
    notes: usize,
    ignored: usize,
    not_checked: usize,
}

impl Counts {
    fn of(report: &Report) -> Self {
        let mut counts = Self {
            crds: report.objects.len(),
            errors: 0,
            notes: 0,
            ignored: 0,
            not_checked: report.not_checked.len(),
        };
        for finding in &report.findings {
            match finding.severity {
                _ if finding.ignored_because.is_some() => counts.ignored += 1,
                Severity::Error => counts.errors += 1,
                Severity::Note => counts.notes += 1,
            }
        }
        counts
    }
}

pub(crate) fn text(report: &Report) -> String {
    let mut text: String = report.findings.iter().map(finding_text).collect();
    for NotChecked { crd, what, reason } in &report.not_checked {
        let head = style("not checked").yellow().bold();
        let reason = shortened(reason, MAX_MESSAGE_BYTES);
        text += &format!("{head} {crd}: {what}: {reason}\n");
    }
    let counts = Counts::of(report);
    if counts.not_checked > 0 {
        text.push('\n');
    }
    text + &format!(
        "{}: {}, {}, {} ignored, {} not checked",
        counted(counts.crds, "CRD"),
        counted(counts.errors, "error"),
        counted(counts.notes, "note"),
        counts.ignored,
        counts.not_checked
    )
}

fn finding_text(finding: &Finding) -> String {
    let id = finding.rule.definition().id;
    if let Some(reason) = &finding.ignored_because {
        let head = style(format!("ignored[{id}]")).dim();
        return format!("{head} {}: {reason}\n\n", finding.crd);
    }
    let head = style(format!("{}[{id}]", finding.severity.word())).bold();
    let head = if finding.fails() {
        head.red()
    } else {
        head.cyan()
    };
    let title = style(finding.title()).bold();
    format!("{head}: {title}\n{}\n", details(finding))
}

fn details(finding: &Finding) -> String {
    let mut text = String::new();
    let mut row = |key: &str, value: &str| {
        if !value.is_empty() {
            text += &format!("{key:>12}  {}\n", value.replace('\n', "\n              "));
        }
    };
    row("crd", &finding.crd);
    row("versions", &listed(&finding.versions));
    row("fields", &listed(&finding.fields));
    row("kubernetes", &listed(&finding.kubernetes));
    row("seen", &shortened(&finding.message, MAX_MESSAGE_BYTES));
    if finding.is_preexisting {
        row("since", "the old release has it too");
    }
    row("hits", finding.rule.definition().hits);
    row("remedy", finding.rule.definition().remedy);
    if let Some(path) = &finding.scenario {
        row("scenario", &path.to_string_lossy());
    }
    text
}

fn listed(items: &BTreeSet<impl ToString>) -> String {
    let shown: Vec<String> = items
        .iter()
        .take(MAX_LISTED)
        .map(|it| it.to_string())
        .collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(crate) fn json(report: &Report, problems: &[Problem], exit: Exit) -> Value {
    let counts = Counts::of(report);
    let not_checked =
        |it: &NotChecked| json!({"crd": it.crd, "what": it.what, "reason": it.reason});
    json!({
        "format": FORMAT,
        "exit": exit as u8,
        "summary": {
            "crds": counts.crds,
            "errors": counts.errors,
            "notes": counts.notes,
            "ignored": counts.ignored,
            "notChecked": counts.not_checked,
        },
        "problems": problems.iter().map(super::json::problem).collect::<Value>(),
        "findings": report.findings.iter().map(finding_json).collect::<Value>(),
        "notChecked": report.not_checked.iter().map(not_checked).collect::<Value>(),
        "objects": report.objects,
    })
}

fn finding_json(finding: &Finding) -> Value {
    let rule = finding.rule.definition();
    json!({
        "rule": rule.id,
        "severity": finding.severity.word(),
        "title": finding.title(),
        "crd": finding.crd,
        "versions": finding.versions,
        "fields": finding.fields,
        "kubernetes": finding.kubernetes,
        "message": finding.message,
        "hits": rule.hits,
        "remedy": rule.remedy,
        "rollback": finding.is_rollback,
        "preexisting": finding.is_preexisting,
        "ignored": finding.ignored_because,
        "scenario": finding.scenario.as_ref().map(|path| path.to_string_lossy()),
    })
}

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
        suite.add_test_case(case_of(finding));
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

fn case_of(finding: &Finding) -> TestCase {
    let id = finding.rule.definition().id;
    let name = format!("{id}: {} {}", finding.title(), listed(&finding.fields));
    let details = details(finding);
    let status = match &finding.ignored_because {
        Some(reason) => skipped(reason),
        None if finding.fails() => {
            let message = shortened(&finding.message, MAX_MESSAGE_BYTES);
            failed(NonSuccessKind::Failure, &message, Some(&details))
        }
        None => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(name.trim_end(), status);
    case.set_system_out(details);
    case
}
