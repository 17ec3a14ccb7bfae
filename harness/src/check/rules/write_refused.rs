//! `write-refused`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "write-refused",
    title: "A write that has nothing to do with the field is refused",
    hits: "controllers that set a label, a finalizer or the status of a stored object",
    remedy: "correct stored objects before the upgrade, or require a Kubernetes that ratchets \
        validation (1.30; for status 1.33)",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

pub(in crate::check) fn report(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::WriteRefused, refused);
}
