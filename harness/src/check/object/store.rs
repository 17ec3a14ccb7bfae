//! Storing an object, and migrating it to another version.

use serde_json::{Value, json};

use super::StoredObject;
use crate::{
    check::{
        crd::Crd,
        crd_run::{CrdRun, Phase},
        generate::flaws,
        manifest::{Manifest, contents_of},
        repro::{Purpose, ReproStep},
        rules::{
            data_lost, default_appears, dry_run_disagrees, move_refused, ownership_erased,
            write_refused,
        },
    },
    scenario::verbs::{Action, Delete},
    steps::StepError,
};

impl StoredObject {
    fn unstored(run: &CrdRun<'_>, number: usize, manifest: &Manifest, target: &str) -> Self {
        Self {
            name: format!("example-{number}"),
            manifest: manifest.clone(),
            target: target.to_owned(),
            seen: Value::Null,
            written: contents_of(&manifest.contents, &Value::Null),
            is_old: run.phase == Phase::Before,
        }
    }

    /// Writes the manifest and its status, and mends neither. The error is the server's refusal.
    pub async fn store_as_it_is(
        run: &mut CrdRun<'_>,
        number: usize,
        manifest: &Manifest,
    ) -> Result<Result<Self, String>, StepError> {
        let version = &manifest.version;
        let mut object = Self::unstored(run, number, manifest, version);
        let mut steps = vec![object.apply(run, "Apply an object", version, &manifest.contents)];
        if let Some(status) = &manifest.status {
            let name = "A controller writes its status";
            steps.push(object.patch(run, name, version, "controller", json!({"status": status})));
            object.written["status"] = status.clone();
        }
        for step in steps {
            let outcome = run.perform(Some(&object.name), step).await?.outcome;
            match outcome.object {
                Some(stored) => object.seen = stored,
                None => return Ok(Err(run.brief_refusal(&outcome))),
            }
        }
        Ok(Ok(object))
    }

    /// Has the three managers write the object. `None` means that it could not be stored.
    pub async fn store(
        run: &mut CrdRun<'_>,
        number: usize,
        manifest: &Manifest,
        target: &str,
    ) -> Result<Option<Self>, StepError> {
        let version = &manifest.version;
        let mut object = Self::unstored(run, number, manifest, target);
        let apply = object.apply(run, "Apply an object", version, &manifest.contents);
        let applied = run.perform(Some(&object.name), apply).await?;
        let Some(stored) = applied.object() else {
            dry_run_disagrees::report_refusal(run, &object.subject(run, version), &applied);
            let what = format!("{} at {version}", manifest.source.label());
            let refusal = run.message(&applied.outcome);
            run.not_checked(what, format!("it was not stored: {refusal}"));
            return Ok(None);
        };
        object.seen = stored.clone();

        let status = object.valid_status(run).await?;
        let label = json!({"metadata": {"labels": {"second": "yes"}}});
        let labelling = object.patch(run, "A second manager labels it", version, "second", label);
        object
            .write(run, labelling.serving(Purpose::SecondManager))
            .await?;
        if let Some(patch) = status {
            let name = "A controller writes its status";
            let step = object.patch(run, name, version, "controller", patch.clone());
            if object
                .write(run, step.serving(Purpose::StatusWriter))
                .await?
                && let Some(status) = patch.get("status")
            {
                object.written["status"] = status.clone();
            }
        }
        data_lost::on_the_way_to_storage(run, &object);
        Ok(Some(object))
    }

    /// A write by another manager than the applier. Says whether the server took it.
    async fn write(&mut self, run: &mut CrdRun<'_>, step: ReproStep) -> Result<bool, StepError> {
        let subject = self.subject(run, self.version());
        let attempt = run.attempt(step).await?;
        let Some(after) = attempt.object() else {
            write_refused::report(run, &subject, &attempt);
            return Ok(false);
        };
        ownership_erased::check(run, &subject, &attempt.step, &self.seen, after);
        self.seen = after.clone();
        run.remember(Some(&self.name), attempt.step);
        Ok(true)
    }

    /// A merge patch with a status that the server accepts.
    async fn valid_status(&self, run: &mut CrdRun<'_>) -> Result<Option<Value>, StepError> {
        let Some(guess) = &self.manifest.status else {
            return Ok(None);
        };
        let version = self.version();
        let template = self.patch(run, "", version, "controller", json!({"status": {}}));
        let step_for = |merge: &Value| {
            let mut step = template.dry_run();
            if let Action::Patch(patch) = &mut step.step.action {
                patch.options.merge = Some(merge.clone());
            }
            step
        };
        let key = format!("status {version} {guess}");
        match run
            .repair(key, version, json!({"status": guess}), step_for)
            .await?
        {
            Ok(accepted) => Ok(Some(accepted.sent)),
            Err(refusal) => {
                let reason = format!("none could be generated: {refusal}");
                run.not_checked(format!("a status at {version}"), reason);
                Ok(None)
            }
        }
    }

    /// Rewrites the object in storage and, if its version is going, moves its manifest. Says
    /// whether it could.
    pub async fn migrate(
        &mut self,
        run: &mut CrdRun<'_>,
        old: &Crd,
        is_going: bool,
    ) -> Result<bool, StepError> {
        let version = self.target.clone();
        let subject = self.subject(run, &version);
        let rewrite = self.patch(run, "Migrate its storage", &version, "migrator", json!({}));
        let rewritten = run.perform(Some(&self.name), rewrite).await?;
        let Some(live) = rewritten.object() else {
            // The old release lists both versions, so its users must have converted such an object somehow.
            let never_fitted =
                !flaws(old.schema(&version), &self.manifest.contents, None).is_empty();
            write_refused::report(run, &subject.lowered_to_note_if(never_fitted), &rewritten);
            // Left at a version that is gone, it would make the whole kind unlistable.
            let delete = self.named(run, &version, Delete::default());
            run.attempt(ReproStep::new("Delete it", delete)).await?;
            return Ok(false);
        };
        if !is_going {
            return Ok(true);
        }
        default_appears::since_last_seen(run, self, &version, live);
        data_lost::since_last_seen(run, self, &version, live);

        let Some(contents) = self.contents_at(run, &version).await? else {
            return Ok(false);
        };
        let apply = self.apply(run, "Move its manifest", &version, &contents);
        let moved = run.perform(Some(&self.name), apply).await?;
        let Some(seen) = moved.object() else {
            move_refused::report(run, self, &moved, &contents, live);
            return Ok(false);
        };
        self.seen = seen.clone();
        self.manifest.version = version;
        self.manifest.contents = contents;
        self.is_old = false;
        Ok(true)
    }
}
