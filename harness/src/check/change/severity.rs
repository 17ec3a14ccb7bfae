//! How much a violation counts, once its change is known. An error is what a maintainer would act on.

use super::{Change, ChangeId, Kind};
use crate::check::{
    rules::{Rule, Severity},
    violation::Violation,
};

pub(super) fn weigh(violations: &mut [Violation], changes: &[Change]) {
    let is_blocking =
        |it: &&Violation| it.rule == Rule::StoredVersion && it.severity == Severity::Error;
    let blocked: Vec<ChangeId> = violations
        .iter()
        .filter(is_blocking)
        .filter_map(|it| it.change)
        .collect();
    for violation in violations {
        let Some(id) = violation.change else { continue };
        let change = &changes[id];
        // Nobody gets that far, and skewer's migration is not the project's.
        let is_behind_a_block = blocked.contains(&id)
            && matches!(
                violation.rule,
                Rule::MoveRefused | Rule::DataLost | Rule::WriteRefused
            );
        let is_far_fetched = violation
            .aim
            .is_some_and(|it| it.change == id && it.is_far_fetched);
        if is_behind_a_block || is_far_fetched || is_not_the_maintainers_doing(violation, change) {
            violation.severity = Severity::Note;
        } else if refuses_what_was_promised(violation, change) {
            violation.severity = Severity::Error;
        }
    }
}

/// Kubernetes has changed a type of its own that the CRD embeds. A sample shows that it matters.
fn is_not_the_maintainers_doing(violation: &Violation, change: &Change) -> bool {
    change.is_in_core_type
        && !violation.is_of_a_sample
        && matches!(change.kind, Kind::FieldRemoved | Kind::Required)
}

fn refuses_what_was_promised(violation: &Violation, change: &Change) -> bool {
    matches!(violation.rule, Rule::CreateRefused | Rule::WriteRefused)
        && !violation.is_rollback
        && !violation.versions.is_crossing()
        && violation.aim.is_some()
        && change.withdraws()
}
