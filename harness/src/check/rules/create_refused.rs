//! `create-refused`.

use super::{Definition, Rule, refusal};
use crate::{
    check::{
        crd_run::{CrdRun, Subject},
        manifest::creation,
        object::StoredObject,
        repro::Attempt,
    },
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "create-refused",
    title: "A manifest that was valid can no longer create an object",
    hits: "users who deploy it to a new namespace or cluster, or restore a backup",
    remedy: "say so in the release notes, or tighten the schema only in a new version",
    takes_two_releases: |_| true,
    follows_from: refusal::is_milder_form_of,
};

/// Ratcheting lets a stored object keep what a new one may not have. A sample of the user's makes it
/// an error.
pub(in crate::check) async fn check(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
) -> Result<(), StepError> {
    if !object.is_old {
        return Ok(());
    }
    let version = object.version();
    let create = creation(&run.crd, version, &object.manifest.contents);
    let attempt = run.attempt(create).await?;
    if !attempt.succeeded() {
        let subject = object
            .subject(run, version)
            .lowered_to_note_if(!object.is_sample());
        report(run, &subject, &attempt);
    }
    Ok(())
}

pub(in crate::check) fn report(run: &mut CrdRun<'_>, subject: &Subject, refused: &Attempt) {
    refusal::report(run, subject, Rule::CreateRefused, refused);
}
