//! `data-lost`.

use serde_json::Value;

use super::{Definition, Rule, Severity, contents::Mismatch};
use crate::{
    check::{
        compare::Differences,
        crd_run::{CrdRun, Phase},
        object::StoredObject,
        repro::{Purpose, ReproStep},
        violation::Violation,
    },
    model::FieldPath,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "data-lost",
    title: "Stored data is lost",
    hits: "users who set these fields",
    remedy: "declare the fields in every version and release, or carry them through a \
        conversion webhook",
    takes_two_releases: |violation| violation.is_rollback,
    follows_from: |_, _| false,
};

/// What the object's managers have just sent is not in the server's last answer.
pub(in crate::check) fn on_the_way_to_storage(run: &mut CrdRun<'_>, object: &StoredObject) {
    let mismatch = Mismatch {
        rule: Rule::DataLost,
        subject: &object.subject(run, run.crd.storage()),
        step: &object.get(run, object.version()),
        before: &object.written,
        after: &object.seen,
    };
    report(
        run,
        &mismatch,
        Differences::between(&object.written, &object.seen).lost(),
    );
}

/// `now` is the object at `version`, which should have all that was last seen.
pub(in crate::check) fn since_last_seen(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    version: &str,
    now: &Value,
) {
    if version != object.version() && run.has_webhook {
        let what = format!(
            "that objects of {} keep their data at {version}",
            object.version()
        );
        let reason = "a webhook may rename fields, and they can no longer be read back";
        return run.not_checked(what, reason);
    }
    let mismatch = Mismatch {
        rule: Rule::DataLost,
        subject: &object
            .subject(run, version)
            .lowered_to_note_if(run.phase == Phase::Rollback),
        step: &object.get(run, version),
        before: &object.seen,
        after: now,
    };
    let lost = Differences::between(&object.seen, now).lost().into_iter();
    report(run, &mismatch, lost.filter(|path| object.was_written(path)));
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
        rule: Rule::DataLost,
        subject: &object.subject(run, &object.target),
        step: apply,
        before,
        after,
    };
    let removed = Differences::between(before, after).removed.into_iter();
    report(
        run,
        &mismatch,
        removed.filter(|path| object.was_written(path)),
    );
}

/// `now` is the object at its own version.
pub(in crate::check) fn after_a_label_at_its_target(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    now: &Value,
) {
    let mismatch = Mismatch {
        rule: Rule::DataLost,
        subject: &object.subject_of_a_write(run),
        step: &object.get(run, object.version()),
        before: &object.seen,
        after: now,
    };
    let lost = Differences::between(&object.seen, now).lost().into_iter();
    for path in lost.filter(|path| object.was_written(path)) {
        let mut violation = loss(run, &mismatch, path);
        violation.cause = "a write at another version".to_owned();
        violation.message += &format!(" after a label is added at {}", object.target);
        violation.repro.needs.push(Purpose::Examination);
        run.report(violation);
    }
}

fn report(
    run: &mut CrdRun<'_>,
    mismatch: &Mismatch<'_>,
    paths: impl IntoIterator<Item = FieldPath>,
) {
    for path in paths {
        run.report(loss(run, mismatch, path));
    }
}

/// A status field that a schema lacks is a note, since the release's own controller does not write
/// it. One that a webhook loses is not.
fn loss(run: &CrdRun<'_>, mismatch: &Mismatch<'_>, path: FieldPath) -> Violation {
    let mut violation = mismatch.at(run, path);
    if violation.is_in_status() && !(run.has_webhook && violation.versions.is_crossing()) {
        violation.severity = Severity::Note;
    }
    violation
}
