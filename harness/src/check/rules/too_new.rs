//! `too-new`.

use std::sync::Arc;

use serde_json::Value;

use super::{Definition, Rule, install_refused, refusal};
use crate::{
    check::{
        crd::Crd,
        crd_run::{CrdRun, Phase, Subject},
        schema::RULES,
        violation::Violation,
    },
    explore::Driver,
    model::Minor,
    steps::StepError,
    tools::pinned_minors,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "too-new",
    title: "The CRD does not install on an older Kubernetes",
    hits: "users of that version",
    remedy: "do without what the server names, or state the oldest Kubernetes that you support",
    takes_two_releases: |_| false,
    follows_from: |violation, other| install_refused::shows_invalid(other, &violation.crd),
};

/// The oldest minor that is asked: validation rules are stable from 1.29.
pub(in crate::check) fn minor() -> Option<Minor> {
    pinned_minors()
        .into_iter()
        .filter(|it| *it >= Minor::new(29))
        .min()
}

/// Whether it uses what later minors have added to: rules and selectable fields.
pub(in crate::check) fn may_be(crd: &Crd) -> bool {
    fn has_key(value: &Value, keys: &[&str]) -> bool {
        match value {
            Value::Object(map) => map
                .iter()
                .any(|(key, it)| keys.contains(&key.as_str()) || has_key(it, keys)),
            Value::Array(items) => items.iter().any(|it| has_key(it, keys)),
            _ => false,
        }
    }
    has_key(&crd.0, &[RULES, "selectableFields"])
}

pub(in crate::check) async fn check(
    driver: &Driver<'_>,
    crd: &Arc<Crd>,
) -> Result<Vec<Violation>, StepError> {
    let mut run = CrdRun::new(driver, crd, false);
    run.phase = Phase::Release;
    let install = run
        .installation("Install the CRD", "new.yaml", crd)
        .dry_run();
    let attempt = run.attempt(install).await?;
    if !attempt.succeeded() {
        let subject = Subject::crd(None).lowered_to_note();
        refusal::report(&mut run, &subject, Rule::TooNew, &attempt);
    }
    Ok(run.results.violations)
}
