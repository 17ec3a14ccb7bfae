//! `version-unserved`.

use serde_json::Value;

use super::{Definition, Rule, refusal};
use crate::{
    check::{
        crd::Crd,
        crd_run::{CrdRun, Subject},
        manifest::{Sample, creation},
    },
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "version-unserved",
    title: "A version is no longer served",
    hits: "every manifest and client that still uses it",
    remedy: "mark it `deprecated` for a release first, and say so in the release notes",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// The new release must be in force. It is an error only if the user has a sample at that version.
pub(in crate::check) async fn check(
    run: &mut CrdRun<'_>,
    old: &Crd,
    samples: &[Sample],
) -> Result<(), StepError> {
    let new = run.crd.clone();
    for version in old.served().filter(|version| !new.serves(version)) {
        let mut create = creation(&new, version, &Value::Null);
        create.step.name = Some(format!("Apply any manifest at {version}"));
        let attempt = run.attempt(create).await?;
        if !attempt.succeeded() {
            let is_in_use = samples.iter().any(|sample| sample.is_of(old, version));
            let subject = Subject::crd(Some(version)).lowered_to_note_if(!is_in_use);
            refusal::report(run, &subject, Rule::VersionUnserved, &attempt);
        }
    }
    Ok(())
}
