//! The `--json` report. Keys may be added to it, but never renamed or removed.

use serde_json::{Value, json};

use super::{Exit, exit::counts};
use crate::{
    runner::{Baseline, JobReport, Status},
    scenario::{FORMAT, Problem},
};

pub(crate) fn json(
    reports: &[JobReport],
    problems: &[Problem],
    orphans: &[std::path::PathBuf],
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
    json!({"file": file.map(|path| path.to_string_lossy()), "line": line, "message": problem.message()})
}

fn result(report: &JobReport) -> Value {
    let failure = if let Status::Failed(failure) = &report.status {
        Some(failure)
    } else {
        None
    };
    let (snapshot, message) = match &report.status {
        Status::Passed(path) | Status::Updated(path) => (Some(path), None),
        Status::Skipped(text) | Status::Broken(text) => (None, Some(text.clone())),
        Status::Failed(failure) => match &failure.baseline {
            Some(Baseline::Snapshot { path, .. }) => (Some(path), Some(failure.headline())),
            _ => (None, Some(failure.headline())),
        },
        Status::Shown(_) | Status::Interrupted => (None, None),
    };
    json!({
        "scenario": report.job.scenario.name(),
        "file": report.job.scenario.path().to_string_lossy(),
        "kubernetes": report.job.minor,
        "status": report.status.word(),
        "seconds": report.duration.as_millis() as f64 / 1000.0,
        "message": message,
        "snapshot": snapshot.map(|path| path.to_string_lossy()),
        "unmet": failure.iter().flat_map(|failure| &failure.unmet).map(problem).collect::<Value>(),
        "diff": failure.and_then(|failure| failure.diff()),
        "proposal": failure.and_then(|failure| failure.proposal.as_ref()).map(|path| path.to_string_lossy()),
        "tallies": report.tallies,
    })
}
