//! `stored-version`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "stored-version",
    title: "The CRD drops a version that objects are stored at",
    hits: "clusters that once ran a release which stored that version",
    remedy: "keep it listed with `served: false`, or have users rewrite every object and trim \
        `status.storedVersions` first",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// Whether the server refused a CRD only for dropping a stored version.
pub(in crate::check) fn is_cause_of(install: &Attempt) -> bool {
    let causes = install.outcome.causes();
    !causes.is_empty()
        && causes
            .iter()
            .all(|cause| cause.field.starts_with("status.storedVersions"))
}

pub(in crate::check) fn on_upgrade<'a>(
    run: &mut CrdRun<'_>,
    refused: &Attempt,
    dropped: impl Iterator<Item = &'a str>,
    assumes_migrated: bool,
) {
    for version in dropped {
        let subject = Subject::crd(Some(version)).lowered_to_note_if(assumes_migrated);
        refusal::report(run, &subject, Rule::StoredVersion, refused);
    }
}

/// Only a note, since every release that stores a new version blocks the way back.
pub(in crate::check) fn on_rollback(run: &mut CrdRun<'_>, refused: &Attempt, stored: &str) {
    let subject = Subject::crd(Some(stored)).lowered_to_note();
    refusal::report(run, &subject, Rule::StoredVersion, refused);
}
