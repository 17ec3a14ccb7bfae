//! The `--summary` report, for a CI job's page.

use std::path::PathBuf;

use super::{counts::counts_in_words, sweep};
use crate::{
    export::markdown::{block, plain},
    suite::{JobReport, Status},
};

/// GitHub shows no summary past 1 MiB.
const MAX_DETAIL_BYTES: usize = 8000;

pub(crate) fn summary(reports: &[JobReport], orphans: &[PathBuf]) -> String {
    let mut text = format!("### skewer: {}\n\n", counts_in_words(reports, &["passed"]));
    text += "| Scenario | Result | Seconds |\n|---|---|--:|\n";
    for report in reports {
        let name = plain(&report.job.to_string());
        let seconds = report.duration.as_secs_f64();
        text += &format!("| {name} | {} | {seconds:.1} |\n", report.status.word());
    }
    for report in reports {
        for record in report.sweeps() {
            text += &format!(
                "\nSweep of {}.\n",
                plain(&sweep::headline(&report.job, record))
            );
        }
    }
    for report in reports {
        let mut details = match &report.status {
            Status::Failed(failure) => failure.render(false),
            Status::Broken(error) => error.clone(),
            _ => continue,
        };
        details.truncate(details.floor_char_boundary(MAX_DETAIL_BYTES));
        let name = plain(&report.job.to_string());
        text += &format!("\n#### {name}\n\n{}", block("text", &details));
    }
    for path in orphans {
        text += &format!("\nNo scenario owns {}.\n", plain(&path.to_string_lossy()));
    }
    text + "\n"
}
