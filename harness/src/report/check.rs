//! What `skewer check` found, as text, JSON and JUnit. JSON keys may be added, but never renamed or removed.

use std::collections::BTreeSet;

use console::style;
use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::Exit;
use crate::{
    check::{Finding, Gap, Report, Severity},
    scenario::{FORMAT, Problem},
};

const MAX_LISTED: usize = 8;
const MAX_MESSAGE_BYTES: usize = 600;

fn listed(items: &BTreeSet<impl ToString>) -> String {
    let shown = items
        .iter()
        .take(MAX_LISTED)
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    if items.len() > MAX_LISTED {
        format!("{shown} and {} more", items.len() - MAX_LISTED)
    } else {
        shown
    }
}

fn shortened(text: &str) -> String {
    let cut = text.floor_char_boundary(MAX_MESSAGE_BYTES);
    format!(
        "{}{}",
        &text[..cut],
        if cut < text.len() { "…" } else { "" }
    )
}

fn details(finding: &Finding) -> String {
    let wording = finding.rule.wording();
    let rows = [
        ("crd", finding.crd.clone()),
        ("versions", listed(&finding.versions)),
        ("fields", listed(&finding.fields)),
        ("kubernetes", listed(&finding.kubernetes)),
        ("seen", shortened(&finding.message)),
        (
            "since",
            if finding.is_preexisting {
                "the old release has it too"
            } else {
                ""
            }
            .to_owned(),
        ),
        ("hits", wording.hits.to_owned()),
        ("remedy", wording.remedy.to_owned()),
        (
            "scenario",
            finding
                .scenario
                .as_ref()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
        ),
    ];
    let rows = rows.iter().filter(|(_, text)| !text.is_empty());
    rows.map(|(key, text)| format!("{key:>12}  {}\n", text.replace('\n', "\n              ")))
        .collect()
}

fn counts(report: &Report) -> [(&'static str, usize); 5] {
    let count =
        |is: fn(&Finding) -> bool| report.findings.iter().filter(|finding| is(finding)).count();
    [
        ("crds", report.objects.len()),
        ("errors", count(Finding::fails)),
        (
            "notes",
            count(|finding| {
                finding.severity == Severity::Note && finding.ignored_because.is_none()
            }),
        ),
        (
            "ignored",
            count(|finding| finding.ignored_because.is_some()),
        ),
        ("notChecked", report.gaps.len()),
    ]
}

pub(crate) fn text(report: &Report) -> String {
    let mut text = String::new();
    for finding in &report.findings {
        let id = finding.rule.wording().id;
        let head = style(format!("{}[{id}]", finding.severity.word())).bold();
        text += &match &finding.ignored_because {
            Some(reason) => format!(
                "{} {}: {reason}\n\n",
                style(format!("ignored[{id}]")).dim(),
                finding.crd
            ),
            None => {
                let head = if finding.fails() {
                    head.red()
                } else {
                    head.cyan()
                };
                format!(
                    "{head}: {}\n{}\n",
                    style(finding.title()).bold(),
                    details(finding)
                )
            }
        };
    }
    for Gap { crd, what, reason } in &report.gaps {
        text += &format!(
            "{} {crd}: {what}: {}\n",
            style("not checked").yellow().bold(),
            shortened(reason)
        );
    }
    let [crds, errors, notes, ignored, gaps] = counts(report).map(|(_, count)| count);
    let of =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (crds, errors, notes) = (of(crds, "CRD"), of(errors, "error"), of(notes, "note"));
    text + &format!(
        "{}{crds}: {errors}, {notes}, {ignored} ignored, {gaps} not checked",
        if gaps > 0 { "\n" } else { "" }
    )
}

pub(crate) fn json(report: &Report, problems: &[Problem], exit: Exit) -> Value {
    let finding = |finding: &Finding| {
        let wording = finding.rule.wording();
        json!({
            "rule": wording.id,
            "severity": finding.severity.word(),
            "title": finding.title(),
            "crd": finding.crd,
            "versions": finding.versions,
            "fields": finding.fields,
            "kubernetes": finding.kubernetes,
            "message": finding.message,
            "hits": wording.hits,
            "remedy": wording.remedy,
            "rollback": finding.is_rollback,
            "preexisting": finding.is_preexisting,
            "ignored": finding.ignored_because,
            "scenario": finding.scenario.as_ref().map(|path| path.to_string_lossy()),
        })
    };
    let gap = |gap: &Gap| json!({"crd": gap.crd, "what": gap.what, "reason": gap.reason});
    json!({
        "format": FORMAT,
        "exit": exit as u8,
        "summary": counts(report).into_iter().collect::<Value>(),
        "problems": problems.iter().map(super::json::problem).collect::<Value>(),
        "findings": report.findings.iter().map(finding).collect::<Value>(),
        "notChecked": report.gaps.iter().map(gap).collect::<Value>(),
        "objects": report.objects,
    })
}

/// A suite for each CRD. What was ignored or not checked is skipped, never passed.
pub(crate) fn junit(report: &Report) -> Result<String, SerializeError> {
    let skipped = |reason: &str| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(reason);
        status
    };
    let case = |finding: &Finding| {
        let name = format!(
            "{}: {} {}",
            finding.rule.wording().id,
            finding.title(),
            listed(&finding.fields)
        );
        let mut status = match &finding.ignored_because {
            Some(reason) => skipped(reason),
            None if finding.fails() => TestCaseStatus::non_success(NonSuccessKind::Failure),
            None => TestCaseStatus::success(),
        };
        if finding.fails() {
            status
                .set_message(shortened(&finding.message))
                .set_description(details(finding));
        }
        let mut case = TestCase::new(name.trim_end(), status);
        case.set_system_out(details(finding));
        case
    };
    let others = report
        .findings
        .iter()
        .map(|finding| &finding.crd)
        .chain(report.gaps.iter().map(|gap| &gap.crd));
    let suite = |crd: &String| {
        let findings = || report.findings.iter().filter(|finding| finding.crd == *crd);
        let gaps = report.gaps.iter().filter(|gap| gap.crd == *crd);
        let tried = report
            .objects
            .get(crd)
            .into_iter()
            .flatten()
            .filter(|(_, objects)| !objects.is_empty());
        let passes = tried.filter(|_| !findings().any(Finding::fails));
        let mut suite = TestSuite::new(crd);
        suite.add_test_cases(findings().map(case));
        suite.add_test_cases(gaps.map(|gap| TestCase::new(&gap.what, skipped(&gap.reason))));
        suite.add_test_cases(passes.map(|(version, _)| {
            TestCase::new(format!("objects at {version}"), TestCaseStatus::success())
        }));
        suite
    };
    let crds: BTreeSet<&String> = report.objects.keys().chain(others).collect();
    quick_junit::Report::new("skewer check")
        .add_test_suites(crds.into_iter().map(suite))
        .to_string()
}
