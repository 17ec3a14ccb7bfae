//! What a sweep tried and found, as text, JSON and JUnit.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::junit::{class_name, failed, skipped};
use crate::{
    model::Json,
    record::{Extent, Finding, PointRecord, PointResult, SweepRecord},
    suite::{Job, JobReport, Status},
    support::counted,
};

const MAX_LISTED: usize = 8;
/// Each result's name in JSON, and in a sentence.
const WORDS: [(&str, &str); 6] = [
    ("recovered", "recovered"),
    ("finding", "did not"),
    ("ignored", "ignored"),
    ("unconfirmed", "unconfirmed"),
    ("notReached", "not reached"),
    ("notSampled", "not sampled"),
];

fn word(sweep: &SweepRecord, point: &PointRecord) -> &'static str {
    match point.result {
        PointResult::Recovered => "recovered",
        PointResult::Finding(index) if sweep.findings[index].ignored_because.is_some() => "ignored",
        PointResult::Finding(_) => "finding",
        PointResult::Unconfirmed(_) => "unconfirmed",
        PointResult::NotReached => "notReached",
        PointResult::NotSampled => "notSampled",
    }
}

fn title(job: &Job, sweep: &SweepRecord) -> String {
    format!("{job}, {}", job.scenario.position_of(sweep.step))
}

fn is_partial(sweep: &SweepRecord) -> bool {
    matches!(sweep.extent, Some(Extent::Sampled { .. }))
}

/// Such as `demo on 1.34, line 9: 40 points, 38 recovered, 2 not reached`.
pub(super) fn headline(job: &Job, sweep: &SweepRecord) -> String {
    let partial = if is_partial(sweep) { "PARTIAL, " } else { "" };
    let mut text = format!(
        "{}: {partial}{}",
        title(job, sweep),
        counted(sweep.points.len(), "point")
    );
    for (key, words) in WORDS {
        let count = sweep
            .points
            .iter()
            .filter(|point| word(sweep, point) == key)
            .count();
        if count > 0 {
            text += &format!(", {count} {words}");
        }
    }
    text
}

/// The lines under the headline. The findings are left out where the failure has them.
pub(super) fn details(job: &Job, sweep: &SweepRecord, has_findings: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in &sweep.findings {
        match &finding.ignored_because {
            Some(reason) => lines.push(format!(
                "ignored, since {reason}: {}",
                finding.difference.join("; ")
            )),
            None if has_findings => lines.extend(finding.to_string().lines().map(str::to_owned)),
            None => {}
        }
    }
    let mut unconfirmed = Vec::new();
    let mut not_reached = Vec::new();
    for point in &sweep.points {
        match &point.result {
            PointResult::Unconfirmed(difference) => {
                unconfirmed.push(format!("{}: {}", point.name, difference.join("; ")))
            }
            PointResult::NotReached => not_reached.push(point.name.clone()),
            _ => {}
        }
    }
    let idle = sweep
        .idle_ignores
        .iter()
        .map(|span| job.scenario.position_of(*span));
    for (heading, items) in [
        ("failed once, and not when replayed:", unconfirmed),
        ("not reached, and so not passed:", not_reached),
        (
            "no points for:",
            sweep
                .without_points
                .iter()
                .map(ToString::to_string)
                .collect(),
        ),
        (
            "not compared, since the runs without a fault differ there:",
            sweep.noise.clone(),
        ),
        ("entries of `ignore` that match no finding:", idle.collect()),
        (
            "deprecated:",
            sweep.usage.deprecated.iter().cloned().collect(),
        ),
        (
            "permissions used:",
            sweep.usage.rules().iter().map(rule_in_words).collect(),
        ),
    ] {
        if !items.is_empty() {
            lines.push(heading.to_owned());
            lines.extend(
                items
                    .iter()
                    .take(MAX_LISTED)
                    .map(|item| format!("  {item}")),
            );
        }
        if items.len() > MAX_LISTED {
            lines.push(format!(
                "  and {} more, which --json lists",
                items.len() - MAX_LISTED
            ));
        }
    }
    lines
}

pub(super) fn rule_in_words(rule: &Value) -> String {
    let joined = |key: &str| Vec::from_iter(rule[key].items().iter().map(Json::text)).join(", ");
    let group = match joined("apiGroups") {
        core if core.is_empty() => core,
        group => format!(" ({group})"),
    };
    format!("{}{group}: {}", joined("resources"), joined("verbs"))
}

pub(super) fn json(job: &Job, sweep: &SweepRecord) -> Value {
    let point = |point: &PointRecord| {
        let (finding, difference) = match &point.result {
            PointResult::Finding(index) => (Some(index), None),
            PointResult::Unconfirmed(difference) => (None, Some(difference)),
            _ => (None, None),
        };
        json!({
            "name": point.name,
            "fault": point.fault.map(|it| it.to_string()),
            "result": word(sweep, point),
            "finding": finding,
            "difference": difference,
            "seconds": point.duration.as_millis() as f64 / 1000.0,
        })
    };
    let finding = |it: &Finding| json!({"difference": it.difference, "points": it.points, "ignoredBecause": it.ignored_because});
    json!({
        "line": job.scenario.line_of(sweep.step),
        "arms": sweep.arms,
        "program": sweep.program,
        "partial": is_partial(sweep),
        "points": sweep.points.iter().map(point).collect::<Value>(),
        "findings": sweep.findings.iter().map(finding).collect::<Value>(),
        "noPointsFor": sweep.without_points.iter().map(ToString::to_string).collect::<Value>(),
        "compared": sweep.compared,
        "noise": sweep.noise,
        "role": sweep.role(job.scenario.name()),
        "deprecated": sweep.usage.deprecated,
    })
}

/// A case for each point. Only one that recovered passes, and an expected finding is skipped.
pub(super) fn junit(report: &JobReport, sweep: &SweepRecord) -> TestSuite {
    let mut suite = TestSuite::new(format!("sweep of {}", title(&report.job, sweep)));
    for point in &sweep.points {
        let status = match &point.result {
            PointResult::Recovered => TestCaseStatus::success(),
            PointResult::Finding(index) => of_finding(&sweep.findings[*index], &report.status),
            PointResult::Unconfirmed(difference) => skipped(&format!(
                "failed once, and not when replayed: {}",
                difference.join("; ")
            )),
            PointResult::NotReached => skipped("not reached"),
            PointResult::NotSampled => skipped("not in the sample"),
        };
        let mut case = TestCase::new(&point.name, status);
        case.set_classname(class_name("skewer-sweep", &title(&report.job, sweep)))
            .set_time(point.duration);
        suite.add_test_case(case);
    }
    suite
}

fn of_finding(finding: &Finding, status: &Status) -> TestCaseStatus {
    let difference = finding.difference.join("; ");
    match (&finding.ignored_because, status) {
        (Some(reason), _) => skipped(&format!("ignored, since {reason}")),
        (None, Status::Failed(_)) => failed(
            NonSuccessKind::Failure,
            &difference,
            Some(&finding.to_string()),
        ),
        (None, _) => skipped(&format!("an expected finding: {difference}")),
    }
}
