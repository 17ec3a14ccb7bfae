//! `move-refused`.

use serde_json::Value;

use super::{Definition, Rule, refusal};
use crate::check::{crd_run::CrdRun, object::StoredObject, repro::Attempt, violation::Violation};

pub(super) const DEFINITION: Definition = Definition {
    id: "move-refused",
    title: "A valid manifest does not apply to an object written at another version",
    hits: "users who change a manifest's apiVersion",
    remedy: "declare the field in every version, since the server converts to each one in \
        managedFields; or add a conversion webhook",
    takes_two_releases: |_| false,
    follows_from: fails_at_its_own_version,
};

/// What fails at its own version fails at the others too.
fn fails_at_its_own_version(violation: &Violation, other: &Violation) -> bool {
    !violation.is_rollback && other.rule == Rule::ApplyRefused && other.has_cause_of(violation)
}

pub(in crate::check) fn report(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    refused: &Attempt,
    contents: &Value,
    live: &Value,
) {
    // skewer made these contents up, and a rule may well forbid changing the object to them.
    if refused.outcome.reason() == Some("Invalid") {
        let what = format!(
            "moving a manifest from {} to {}",
            object.version(),
            object.target
        );
        let refusal = run.brief_refusal(&refused.outcome);
        return run.not_checked(
            what,
            format!("the manifest made for it is no valid edit: {refusal}"),
        );
    }
    refusal::report_apply(run, object, Rule::MoveRefused, refused, contents, live);
}
