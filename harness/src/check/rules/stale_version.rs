//! `stale-version`.

use serde_json::Value;

use super::{Definition, Rule, refusal};
use crate::{
    check::{crd_run::CrdRun, object::StoredObject, violation::Versions},
    model::{Json, split_api_version},
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "stale-version",
    title: "After a storage migration, managedFields still names a removed version",
    hits: "objects that anyone wrote at that version: apply fails, and any other write \
        erases all ownership",
    remedy: "keep the version listed with `served: false`, or rewrite those entries before it goes",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// Says whether the rule is violated. `live` is the object at its target version.
pub(in crate::check) async fn check(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    live: &Value,
) -> Result<bool, StepError> {
    let entries = live["metadata"]["managedFields"].items().iter();
    let mut named = entries.map(|entry| split_api_version(entry.api_version()).1);
    let Some(gone) = named.find(|version| !run.crd.has(version)) else {
        return Ok(false);
    };
    let name = "Dry-run the unchanged manifest";
    let apply = object.apply(run, name, object.version(), &object.manifest.contents);
    let attempt = run.attempt(apply.dry_run()).await?;
    if attempt.succeeded() {
        return Ok(false);
    }
    let mut subject = object.subject(run, &object.target);
    subject.versions = Versions::of(gone, &object.target);
    refusal::report(run, &subject, Rule::StaleVersion, &attempt);
    Ok(true)
}
