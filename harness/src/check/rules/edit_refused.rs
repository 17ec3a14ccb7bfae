//! `edit-refused`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "edit-refused",
    title: "An edit that the old release took is refused",
    hits: "users and controllers who change a stored object",
    remedy: "accept what the old schema accepted, or tighten it only in a new version",
    takes_two_releases: |_| true,
    follows_from: refusal::is_milder_form_of,
};

pub(in crate::check) fn report(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::EditRefused, refused);
}
