//! `default-appears`.

use serde_json::Value;

use super::{Definition, Rule, contents::Mismatch};
use crate::check::{
    compare::Differences,
    crd_run::{CrdRun, Phase},
    object::StoredObject,
    repro::ReproStep,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "default-appears",
    title: "Stored objects gain a field",
    hits: "tools that compare objects with their manifests",
    remedy: "none, if the default is meant for existing objects too",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// `now` is the object at `version`.
pub(in crate::check) fn since_last_seen(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    version: &str,
    now: &Value,
) {
    if run.phase != Phase::Release || !object.is_old || version != object.version() {
        return;
    }
    let mismatch = Mismatch {
        rule: Rule::DefaultAppears,
        subject: &object.subject(run, version).lowered_to_note(),
        step: &object.get(run, version),
        before: &object.seen,
        after: now,
    };
    mismatch.report(run, Differences::between(&object.seen, now).added);
}

/// `apply` is of the unchanged manifest.
pub(in crate::check) fn on_apply(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    apply: &ReproStep,
    before: &Value,
    after: &Value,
) {
    let mismatch = Mismatch {
        rule: Rule::DefaultAppears,
        subject: &object.subject(run, &object.target).lowered_to_note(),
        step: apply,
        before,
        after,
    };
    let added = Differences::between(before, after).added.into_iter();
    mismatch.report(run, added.filter(|path| !object.was_written(path)));
}
