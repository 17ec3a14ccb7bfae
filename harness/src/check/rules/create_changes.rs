//! `create-changes`.

use super::{Definition, Rule, contents::Mismatch};
use crate::{
    check::{
        compare::Differences,
        crd_run::{CrdRun, Subject},
        repro::Attempt,
    },
    model::FieldPath,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "create-changes",
    title: "The same manifest creates another object",
    hits: "users who deploy it to a new namespace or cluster, or restore a backup",
    remedy: "say so in the release notes, or make the change only in a new version",
    takes_two_releases: |_| true,
    follows_from: |violation, other| {
        other.rule != Rule::CreateChanges && !other.is_rollback && other.has_change_of(violation)
    },
};

/// Both attempts created an object from one manifest. At `place`, null and nothing differ.
pub(in crate::check) fn check(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    place: &FieldPath,
    old: &Attempt,
    new: &Attempt,
) {
    let (Some(before), Some(after)) = (old.object(), new.object()) else {
        return;
    };
    let mut paths = Differences::between(before, after).all();
    if place.get(before).is_some_and(|it| it.is_null()) && place.get(after).is_none() {
        paths.push(place.clone());
    }
    let mismatch = Mismatch {
        rule: Rule::CreateChanges,
        subject,
        step: &new.step,
        before,
        after,
    };
    mismatch.report(run, paths);
}
