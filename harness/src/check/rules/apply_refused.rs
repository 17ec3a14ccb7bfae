//! `apply-refused`.

use serde_json::Value;

use super::{Definition, Rule, refusal};
use crate::check::{crd_run::CrdRun, object::StoredObject, repro::Attempt};

pub(super) const DEFINITION: Definition = Definition {
    id: "apply-refused",
    title: "An unchanged manifest no longer applies",
    hits: "GitOps tools, which apply or dry-run each manifest again and again",
    remedy: "accept what the old schema accepted, or tighten it only in a new version",
    takes_two_releases: |_| false,
    follows_from: refusal::is_milder_form_of,
};

pub(in crate::check) fn report(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    refused: &Attempt,
    live: &Value,
) {
    let contents = &object.manifest.contents;
    refusal::report_apply(run, object, Rule::ApplyRefused, refused, contents, live);
}
