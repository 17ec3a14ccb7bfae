//! What the rules share for reporting an object whose contents are wrong.

use serde_json::Value;

use super::Rule;
use crate::{
    check::{
        compare::like_at,
        crd_run::{CrdRun, Subject},
        repro::ReproStep,
        violation::Violation,
    },
    model::FieldPath,
    support::shortened,
};

const MAX_VALUE_BYTES: usize = 60;

/// `step` gave `after`, where `before` was due.
pub(super) struct Mismatch<'a> {
    pub rule: Rule,
    pub subject: &'a Subject,
    pub step: &'a ReproStep,
    pub before: &'a Value,
    pub after: &'a Value,
}

/// What is at `path`, for a message.
pub(super) fn shown(object: &Value, path: &FieldPath) -> String {
    match path.get(object) {
        Some(value) => shortened(&value.to_string(), MAX_VALUE_BYTES),
        None => "absent".to_owned(),
    }
}

impl Mismatch<'_> {
    pub fn at(&self, run: &CrdRun<'_>, path: FieldPath) -> Violation {
        let old = shown(self.before, &path);
        let new = shown(self.after, &path);
        let message = format!("{path} was {old}, and is {new}");
        let last = self.step.expecting([like_at(self.after, &path)]);
        run.violation(self.subject, self.rule, message, vec![last], path)
    }

    pub fn report(&self, run: &mut CrdRun<'_>, paths: impl IntoIterator<Item = FieldPath>) {
        for path in paths {
            run.report(self.at(run, path));
        }
    }
}
