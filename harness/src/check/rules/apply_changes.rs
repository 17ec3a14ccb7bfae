//! `apply-changes`.

use serde_json::Value;

use super::{Definition, Rule, contents::Mismatch};
use crate::check::{
    compare::Differences,
    crd_run::{CrdRun, Subject},
    repro::ReproStep,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "apply-changes",
    title: "Applying an unchanged manifest changes the object",
    hits: "GitOps tools, which report drift, and controllers, which act on the change",
    remedy: "keep the old default, and make conversions return what they were given",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

pub(in crate::check) fn check(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    apply: &ReproStep,
    before: &Value,
    after: &Value,
) {
    let mismatch = Mismatch {
        rule: Rule::ApplyChanges,
        subject,
        step: apply,
        before,
        after,
    };
    mismatch.report(run, Differences::between(before, after).altered);
}
