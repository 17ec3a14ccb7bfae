//! `unreadable`.

use serde_json::Value;

use super::{Definition, Rule, refusal};
use crate::{
    check::{crd_run::CrdRun, object::StoredObject},
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "unreadable",
    title: "A stored object cannot be read",
    hits: "every client at that version, and all who list the kind",
    remedy: "keep the version that it is stored at, and have the conversion webhook accept \
        every valid object",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

/// The object at `version`, unless it cannot be read.
pub(in crate::check) async fn read(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    version: &str,
) -> Result<Option<Value>, StepError> {
    let get = run.attempt(object.get(run, version)).await?;
    if !get.succeeded() {
        refusal::report(run, &object.subject(run, version), Rule::Unreadable, &get);
    }
    Ok(get.outcome.object)
}
