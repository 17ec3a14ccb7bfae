//! The JSON report. Keys may be added, but never renamed or removed.

use serde_json::{Value, json};

use super::Counts;
use crate::{
    check::{Change, Finding, NotChecked, Report},
    report::{Exit, json::problem},
    scenario::{FORMAT, Problem},
};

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
        "problems": problems.iter().map(problem).collect::<Value>(),
        "findings": report.findings.iter().map(|it| finding_json(it, report)).collect::<Value>(),
        "notChecked": report.not_checked.iter().map(not_checked).collect::<Value>(),
        "objects": report.objects,
        "changes": report.changes.iter().map(change_json).collect::<Value>(),
    })
}

fn change_json(change: &Change) -> Value {
    json!({
        "crd": change.crd,
        "versions": change.versions,
        "field": change.field(),
        "change": change.text,
        "file": change.place.as_ref().map(|it| it.file.to_string_lossy()),
        "line": change.place.as_ref().map(|it| it.line),
        "verdict": change.verdict.word(),
        "reason": change.verdict.reason(),
    })
}

fn finding_json(finding: &Finding, report: &Report) -> Value {
    let changes = finding
        .changes
        .iter()
        .map(|id| change_json(&report.changes[*id]));
    let rule = finding.rule.definition();
    json!({
        "rule": rule.id,
        "severity": finding.severity.word(),
        "why": finding.why,
        "title": finding.title(),
        "crd": finding.crd,
        "versions": finding.versions,
        "fields": finding.fields,
        "kubernetes": finding.kubernetes,
        "message": finding.message,
        "hits": rule.hits,
        "remedy": finding.remedy,
        "changes": changes.collect::<Value>(),
        "file": finding.place.as_ref().map(|it| it.file.to_string_lossy()),
        "line": finding.place.as_ref().map(|it| it.line),
        "rollback": finding.is_rollback,
        "preexisting": finding.is_preexisting,
        "ignored": finding.ignored_because,
        "scenario": finding.scenario.as_ref().map(|path| path.to_string_lossy()),
    })
}
