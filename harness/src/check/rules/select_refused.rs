//! `select-refused`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "select-refused",
    title: "A field selector that worked is refused",
    hits: "controllers and scripts that list or watch by that field",
    remedy: "keep the field in `selectableFields`",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

pub(in crate::check) fn report(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::SelectRefused, refused);
}
