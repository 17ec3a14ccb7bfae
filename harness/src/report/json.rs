//! The `--json` report. Keys may be added to it, but never renamed or removed.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Exit, counts::counts, sweep};
use crate::{
    scenario::{FORMAT, Problem},
    suite::{Baseline, Failure, JobReport, Status},
};

pub(crate) fn json(
    reports: &[JobReport],
    problems: &[Problem],
    orphans: &[PathBuf],
    exit: Exit,
) -> Value {
    json!({
        "format": FORMAT,
        "exit": exit as u8,
        "summary": counts(reports).into_iter().collect::<Value>(),
        "problems": problems.iter().map(problem).collect::<Value>(),
        "orphans": orphans.iter().map(|path| path.to_string_lossy()).collect::<Value>(),
        "results": reports.iter().map(result).collect::<Value>(),
    })
}

pub(super) fn problem(problem: &Problem) -> Value {
    let (file, line) = problem.position().unzip();
    json!({
        "file": file.map(|path| path.to_string_lossy()),
        "line": line,
        "message": problem.message(),
    })
}

fn result(report: &JobReport) -> Value {
    let failure = match &report.status {
        Status::Failed(failure) => Some(failure),
        _ => None,
    };
    let unmet = failure.map_or(&[][..], |failure| &failure.unmet);
    let proposal = failure.and_then(|failure| failure.proposal.as_ref());
    json!({
        "scenario": report.job.scenario.name(),
        "file": report.job.scenario.path().to_string_lossy(),
        "kubernetes": report.job.minor,
        "status": report.status.word(),
        "seconds": report.duration.as_millis() as f64 / 1000.0,
        "message": message(&report.status),
        "snapshot": snapshot(&report.status).map(|path| path.to_string_lossy()),
        "unmet": unmet.iter().map(problem).collect::<Value>(),
        "diff": failure.and_then(Failure::diff),
        "proposal": proposal.map(|path| path.to_string_lossy()),
        "tallies": report.tallies,
        "sweeps": report.sweeps().map(|it| sweep::json(&report.job, it)).collect::<Value>(),
    })
}

fn message(status: &Status) -> Option<String> {
    match status {
        Status::Skipped(text) | Status::Broken(text) => Some(text.clone()),
        Status::Failed(failure) => Some(failure.headline()),
        Status::Passed(_) | Status::Updated(_) | Status::Shown | Status::Interrupted => None,
    }
}

fn snapshot(status: &Status) -> Option<&PathBuf> {
    match status {
        Status::Passed(path) | Status::Updated(path) => Some(path),
        Status::Failed(Failure {
            baseline: Some(Baseline::Snapshot { path, .. }),
            ..
        }) => Some(path),
        _ => None,
    }
}
