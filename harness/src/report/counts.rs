//! How many jobs ended in each way.

use crate::suite::{JobReport, Status};

const WORDS: [&str; 6] = [
    "passed",
    "updated",
    "failed",
    "broken",
    "skipped",
    "interrupted",
];

impl Status {
    /// Its name in the summary and in JSON.
    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Passed(_) | Self::Shown => "passed",
            Self::Updated(_) => "updated",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::Broken(_) => "broken",
            Self::Interrupted => "interrupted",
        }
    }
}

pub(super) fn counts(reports: &[JobReport]) -> [(&'static str, usize); 6] {
    WORDS.map(|word| {
        let matching = reports.iter().filter(|report| report.status.word() == word);
        (word, matching.count())
    })
}

/// Such as `3 passed, 1 failed`. A count of zero is left out unless its word is in `always`.
pub(super) fn counts_in_words(reports: &[JobReport], always: &[&str]) -> String {
    let mut parts = Vec::new();
    for (word, count) in counts(reports) {
        if count > 0 || always.contains(&word) {
            parts.push(format!("{count} {word}"));
        }
    }
    parts.join(", ")
}
