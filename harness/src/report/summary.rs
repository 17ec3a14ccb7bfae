//! The `--summary` report, for a CI job's page.

use std::path::PathBuf;

use super::exit::counts;
use crate::{
    export::markdown::{block, plain},
    runner::{JobReport, Status},
};

/// GitHub shows no summary past 1 MiB.
const MAX_DETAIL_BYTES: usize = 8000;

pub(crate) fn summary(reports: &[JobReport], orphans: &[PathBuf]) -> String {
    let counts = counts(reports)
        .into_iter()
        .filter(|(word, count)| *count > 0 || *word == "passed");
    let counts: Vec<_> = counts
        .map(|(word, count)| format!("{count} {word}"))
        .collect();
    let mut text = format!(
        "### skewer: {}\n\n| Scenario | Result | Seconds |\n|---|---|--:|\n",
        counts.join(", ")
    );
    for JobReport {
        job,
        status,
        duration,
        ..
    } in reports
    {
        text += &format!(
            "| {} | {} | {:.1} |\n",
            plain(&job.to_string()),
            status.word(),
            duration.as_secs_f64()
        );
    }
    for report in reports {
        let details = match &report.status {
            Status::Failed(failure) => failure.render(false),
            Status::Broken(error) => error.clone(),
            _ => continue,
        };
        let details = block(
            "text",
            &details[..details.floor_char_boundary(MAX_DETAIL_BYTES)],
        );
        text += &format!("\n#### {}\n\n{details}", plain(&report.job.to_string()));
    }
    text.extend(
        orphans
            .iter()
            .map(|path| format!("\nNo scenario owns {}.\n", plain(&path.to_string_lossy()))),
    );
    text + "\n"
}
