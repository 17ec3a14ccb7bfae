//! `crd-removed`.

use std::sync::Arc;

use super::{Definition, Rule, refusal};
use crate::{
    check::{
        crd::Crd,
        crd_run::{CrdRun, Phase, Subject},
        finding::Results,
        manifest::creation,
        repro::ReproStep,
    },
    explore::Driver,
    scenario::verbs::Delete,
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "crd-removed",
    title: "The release no longer has the CRD",
    hits: "its users: Helm and GitOps tools that prune delete it, and every object with it",
    remedy: "keep it for a release with its versions `deprecated`, and say so in the release notes",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// It is a note if the old release gave warning.
pub(in crate::check) async fn check(driver: &Driver<'_>, old: &Crd) -> Result<Results, StepError> {
    let Some(version) = old.main_version() else {
        return Ok(Results::default());
    };
    let installed = Arc::new(old.only(version));
    let mut run = CrdRun::new(driver, &installed, false);
    if !run.install_old(&installed).await?.succeeded() {
        return Ok(run.results);
    }
    run.phase = Phase::Release;
    let prune = ReproStep::new("The upgrade prunes the CRD", old.named(Delete::default()));
    run.perform(None, prune).await?;
    let mut create = creation(&installed, version, &serde_json::Value::Null);
    create.step.name = Some(format!("Apply any manifest at {version}"));
    let attempt = run.attempt(create).await?;
    if !attempt.succeeded() {
        let was_announced = old.served().all(|it| old.is_deprecated(it));
        let subject = Subject::crd(None).lowered_to_note_if(was_announced);
        refusal::report(&mut run, &subject, Rule::CrdRemoved, &attempt);
    }
    Ok(run.results)
}
