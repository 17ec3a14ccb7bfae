//! `install-refused`.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{Definition, Rule, refusal};
use crate::{
    check::{
        crd::Crd,
        crd_run::{CrdRun, Phase, Subject},
        finding::Results,
        repro::{Attempt, ReproStep},
        schema::RULES,
        violation::Violation,
    },
    explore::Driver,
    scenario::verbs::Patch,
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "install-refused",
    title: "The CRD does not install",
    hits: "everyone who installs this release",
    remedy: "correct what the server names",
    takes_two_releases: |_| false,
    follows_from: is_total_of,
};

/// The server blames a costly rule, and then the whole schema for that rule's cost.
fn is_total_of(violation: &Violation, other: &Violation) -> bool {
    let is_about_a_rule = |it: &Violation| it.field.as_ref().is_some_and(|it| it.contains(RULES));
    violation.said.contains("cost")
        && !is_about_a_rule(violation)
        && other.crd == violation.crd
        && other.rule == violation.rule
        && is_about_a_rule(other)
}

/// `version` is the one that it is about, if any is.
pub(in crate::check) fn report(run: &mut CrdRun<'_>, refused: &Attempt, version: Option<&str>) {
    refusal::report(run, &Subject::crd(version), Rule::InstallRefused, refused);
}

/// For a release that drops its webhook. In a real cluster another manager has set the caBundle,
/// and the installer's apply leaves that in place.
pub(in crate::check) async fn after_injection(
    driver: &Driver<'_>,
    [old, new]: [&Arc<Crd>; 2],
    authority_pem: &str,
) -> Result<Results, StepError> {
    let mut run = CrdRun::new(driver, old, false);
    if !run.install_old(old).await?.succeeded() {
        return Ok(run.results);
    }
    let config = json!({"caBundle": BASE64_STANDARD.encode(authority_pem)});
    let options = Patch {
        merge: Some(json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}})),
        manager: Some("ca-injector".to_owned()),
        ..Patch::default()
    };
    let inject = ReproStep::new("An injector sets the caBundle", old.named(options));
    run.perform(None, inject).await?;
    run.phase = Phase::Release;
    let install = run.install_new(new).await?;
    if !install.succeeded() {
        report(&mut run, &install, None);
    }
    // Whatever else is refused is so without an injector too.
    let is_about_it = |field: &String| field.starts_with(".spec.conversion");
    run.results
        .violations
        .retain(|it| it.field.as_ref().is_some_and(is_about_it));
    Ok(run.results)
}

/// Whether `violation` shows that the server refuses `crd` even on an empty cluster.
pub(super) fn shows_invalid(violation: &Violation, crd: &str) -> bool {
    let installs = violation
        .repro
        .steps
        .iter()
        .filter_map(|it| it.installed_file());
    violation.rule == Rule::InstallRefused && violation.crd == crd && installs.count() == 1
}
