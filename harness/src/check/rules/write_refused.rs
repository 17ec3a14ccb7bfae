//! `write-refused`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "write-refused",
    title: "A controller's write is refused",
    hits: "controllers that set a label, a finalizer or the status of a stored object",
    remedy: "accept what the old schema accepted, or correct stored objects before the upgrade",
    takes_two_releases: |_| false,
    follows_from: refusal::is_milder_form_of,
};

pub(in crate::check) fn report(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::WriteRefused, refused);
}
