//! One stored object, with an applier, a second manager and a status writer.

mod ask;
mod examine;
mod store;

use serde_json::Value;

use super::{
    crd_run::{CrdRun, Phase, Subject},
    manifest::{self, Manifest, ManifestSource},
    repro::ReproStep,
    rules::Severity,
    violation::Versions,
};
use crate::{
    model::FieldPath,
    scenario::verbs::{Get, On, Patch},
    steps::StepError,
};

pub(super) struct StoredObject {
    name: String,
    /// What the applier last applied.
    pub manifest: Manifest,
    /// The version that it is examined at.
    pub target: String,
    /// The object at the manifest's version, as last seen.
    pub seen: Value,
    /// What its managers have sent. The rest is defaults, which come and go with the version.
    pub written: Value,
    /// Whether it was written under the old release, and its manifest has not been changed since.
    pub is_old: bool,
}

impl StoredObject {
    pub fn version(&self) -> &str {
        &self.manifest.version
    }

    pub fn is_sample(&self) -> bool {
        matches!(self.manifest.source, ManifestSource::Sample(_))
    }

    pub fn was_written(&self, path: &FieldPath) -> bool {
        path.get(&self.written).is_some()
    }

    /// The object as it is met at `version`.
    pub fn subject(&self, run: &CrdRun<'_>, version: &str) -> Subject {
        let subject = Subject {
            object: Some(self.name.clone()),
            versions: Versions::of(self.version(), version),
            severity: Severity::Error,
            is_sample: self.is_sample(),
        };
        // The old release never promised to take what the new one wrote.
        subject.lowered_to_note_if(run.phase == Phase::Rollback && !self.is_old)
    }

    /// Like [`Self::subject`], for a write at its target. Few still write at a deprecated version to
    /// an object of another.
    pub fn subject_of_a_write(&self, run: &CrdRun<'_>) -> Subject {
        let is_outdated = self.target != self.version() && run.crd.is_deprecated(&self.target);
        self.subject(run, &self.target)
            .lowered_to_note_if(is_outdated)
    }

    /// Forgets what was lost before the release that is in force.
    pub async fn look_again(&mut self, run: &CrdRun<'_>) -> Result<(), StepError> {
        if let Some(now) = run
            .attempt(self.get(run, self.version()))
            .await?
            .outcome
            .object
        {
            self.seen = now;
        }
        Ok(())
    }

    fn named<T>(&self, run: &CrdRun<'_>, version: &str, options: T) -> On<T> {
        let api_version = run.crd.api_version(version);
        On::named(&api_version, run.crd.kind(), &self.name, options)
    }

    pub fn get(&self, run: &CrdRun<'_>, version: &str) -> ReproStep {
        let action = self.named(run, version, Get::default());
        ReproStep::new(format!("Read it at {version}"), action)
    }

    pub fn apply(
        &self,
        run: &CrdRun<'_>,
        name: &str,
        version: &str,
        contents: &Value,
    ) -> ReproStep {
        let action = manifest::apply(&run.crd, version, &self.name, contents);
        ReproStep::new(format!("{name} at {version}"), action).about(&run.crd)
    }

    fn patch(
        &self,
        run: &CrdRun<'_>,
        name: &str,
        version: &str,
        manager: &str,
        merge: Value,
    ) -> ReproStep {
        let is_to_status = merge.get("status").is_some() && run.crd.has_status_subresource(version);
        let options = Patch {
            merge: Some(merge),
            manager: Some(manager.to_owned()),
            subresource: is_to_status.then(|| "status".to_owned()),
            ..Patch::default()
        };
        let action = self.named(run, version, options);
        ReproStep::new(format!("{name} at {version}"), action).about(&run.crd)
    }

    /// The contents of its manifest as a user would rewrite them for `version`.
    async fn contents_at(
        &self,
        run: &mut CrdRun<'_>,
        version: &str,
    ) -> Result<Option<Value>, StepError> {
        match run.rewritten_for(version, &self.manifest.contents).await? {
            Ok(accepted) => Ok(Some(accepted.sent)),
            Err(refusal) => {
                let label = self.manifest.source.label();
                let what = format!(
                    "moving the {label} manifest from {} to {version}",
                    self.version()
                );
                run.not_checked(what, format!("it could not be made valid there: {refusal}"));
                Ok(None)
            }
        }
    }
}
