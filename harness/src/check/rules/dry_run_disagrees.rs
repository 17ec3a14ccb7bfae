//! `dry-run-disagrees`.

use super::{Definition, Rule, contents::shown, refusal};
use crate::check::{
    compare::{Differences, like_at},
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "dry-run-disagrees",
    title: "A dry-run and the real write disagree",
    hits: "tools that preview or validate with a dry-run",
    remedy: "make the conversion webhook give the same answer every time",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

pub(in crate::check) fn check(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    dry_run: &Attempt,
    real: &Attempt,
) {
    let (expected, actual) = match (dry_run.object(), real.object()) {
        (Some(expected), Some(actual)) => (expected, actual),
        (Some(_), None) => return report_refusal(run, subject, real),
        (None, Some(_)) => return report_refusal(run, subject, dry_run),
        (None, None) => return,
    };
    for path in Differences::between(expected, actual).all() {
        let old = shown(expected, &path);
        let new = shown(actual, &path);
        let message = format!("{path} is {old} in the dry-run, and {new} after the write");
        let last = real.step.expecting([like_at(actual, &path)]);
        let steps = vec![dry_run.step.clone(), last];
        run.report(run.violation(subject, Rule::DryRunDisagrees, message, steps, path));
    }
}

/// The server refused one of the two, and took the other.
pub(in crate::check) fn report_refusal(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::DryRunDisagrees, refused);
}
