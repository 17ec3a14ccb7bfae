//! What `skewer check` found, as text, JSON, JUnit, Markdown and GitHub's annotations.

mod cause;
mod github;
mod json;
mod junit;
mod text;

use std::{collections::BTreeSet, fmt};

pub(super) use self::cause::Cause;
pub(crate) use self::{
    github::{annotations, summary},
    json::json,
    junit::junit,
    text::text,
};
use crate::{
    check::{Finding, Report, Severity, Verdict},
    support::counted,
};

const MAX_LISTED: usize = 5;

/// What is spelt out, beyond the usual.
#[derive(Clone, Copy)]
pub(crate) struct Shown {
    pub rollback_notes: bool,
    pub changes: bool,
}

impl Shown {
    fn folds(self, finding: &Finding) -> bool {
        !self.rollback_notes && finding.is_rollback && finding.severity == Severity::Note
    }

    /// A line for the findings that are folded, if any are.
    fn folded(self, report: &Report) -> Option<String> {
        let count = report.findings.iter().filter(|it| self.folds(it)).count();
        (count > 0).then(|| {
            format!(
                "{} on rollback, which --rollback shows",
                counted(count, "note")
            )
        })
    }
}

pub(super) struct Counts {
    pub crds: usize,
    pub errors: usize,
    pub notes: usize,
    pub ignored: usize,
    pub not_checked: usize,
}

impl Counts {
    pub fn of(report: &Report) -> Self {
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

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}, {}, {} ignored, {} not checked",
            counted(self.crds, "CRD"),
            counted(self.errors, "error"),
            counted(self.notes, "note"),
            self.ignored,
            self.not_checked
        )
    }
}

/// How many changes have each verdict, if there are any.
pub(super) fn verdicts(report: &Report) -> Option<String> {
    let [mut with_finding, mut harmless, mut not_checked] = [0; 3];
    for change in &report.changes {
        match change.verdict {
            Verdict::Breaks => with_finding += 1,
            Verdict::Harmless(_) => harmless += 1,
            Verdict::NotChecked(_) => not_checked += 1,
        }
    }
    let all = counted(report.changes.len(), "change");
    let line = format!(
        "{all}: {with_finding} with a finding, {harmless} harmless, {not_checked} not checked"
    );
    (!report.changes.is_empty()).then_some(line)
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
