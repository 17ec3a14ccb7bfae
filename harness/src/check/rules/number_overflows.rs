//! `number-overflows`.

use super::{Definition, Rule, contents::shown};
use crate::{
    check::{compare::like_at, crd_run::CrdRun, object::StoredObject},
    model::FieldPath,
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "number-overflows",
    title: "The server serves a number that the new format cannot hold",
    hits: "typed clients, which cannot decode that object, and so cannot list the kind",
    remedy: "keep the wider type, or add a `maximum` and have users correct their objects first",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// For a server that does not enforce the format. The number was stored at `place`.
pub(in crate::check) async fn check(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    place: &FieldPath,
) -> Result<(), StepError> {
    let get = run.attempt(object.get(run, object.version())).await?;
    if let Some(live) = get.object().filter(|it| place.get(it).is_some()) {
        let subject = object.subject(run, object.version()).lowered_to_note();
        let message = format!("{place} is still {}", shown(live, place));
        let last = vec![get.step.expecting([like_at(live, place)])];
        run.report(run.violation(
            &subject,
            Rule::NumberOverflows,
            message,
            last,
            place.clone(),
        ));
    }
    Ok(())
}
