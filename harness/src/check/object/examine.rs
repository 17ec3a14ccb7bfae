//! Does to a stored object what users do, and hands each outcome to the rules that it bears on.

use serde_json::{Value, json};

use super::StoredObject;
use crate::{
    check::{
        crd_run::{CrdRun, Phase},
        manifest::ManifestSource,
        repro::{Attempt, Purpose, ReproStep},
        rules::{
            apply_changes, apply_refused, create_refused, data_lost, default_appears,
            dry_run_disagrees, field_stays, move_refused, ownership_erased, stale_version,
            unreadable, write_refused,
        },
    },
    steps::StepError,
};

impl StoredObject {
    /// Reads, applies and patches it at its target version.
    pub async fn examine(&mut self, run: &mut CrdRun<'_>) -> Result<(), StepError> {
        let version = self.target.clone();
        let own = self.version().to_owned();
        let Some(mut live) = unreadable::read(run, self, &version).await? else {
            return Ok(());
        };
        let is_successor = !run.crd.serves(&own) && run.crd.main_version() == Some(&version);
        if version == own || is_successor {
            default_appears::since_last_seen(run, self, &version, &live);
            data_lost::since_last_seen(run, self, &version, &live);
        } else if run.crd.serves(&own) {
            // So that what the upgrade itself loses is not blamed on the write below.
            self.seen = unreadable::read(run, self, &own).await?.unwrap_or_default();
        }
        // All else would fail for this one cause.
        if stale_version::check(run, self, &live).await? {
            return Ok(());
        }

        let mut moved = None;
        if version == own && (run.phase == Phase::Release || self.is_old) {
            live = self.apply_unchanged(run, live).await?;
        } else if let Some(contents) = self.contents_at(run, &version).await? {
            live = self.apply_rewritten(run, &contents, live).await?;
            moved = Some(contents);
        }
        self.write_status_again(run, &live).await?;
        self.label(run, &live).await?;

        // Last, since it takes the object away from its version.
        if let Some(contents) = moved
            && version != own
            && self.manifest.source != ManifestSource::Minimal
        {
            let apply = self.apply(run, "Move its manifest", &version, &contents);
            let preview = run.attempt(apply.dry_run()).await?;
            self.write_for_real(run, apply, &preview).await?;
        }
        Ok(())
    }

    /// The part of [`Self::examine`] that needs no other version, and changes nothing.
    pub async fn examine_briefly(
        &self,
        run: &mut CrdRun<'_>,
        shrinks: bool,
    ) -> Result<(), StepError> {
        let version = self.version();
        let Some(live) = unreadable::read(run, self, version).await? else {
            return Ok(());
        };
        default_appears::since_last_seen(run, self, version, &live);
        data_lost::since_last_seen(run, self, version, &live);
        let (_, preview) = self.preview_unchanged(run, &live).await?;
        if shrinks && preview.succeeded() {
            field_stays::check(run, self).await?;
        }
        self.write_status_again(run, &live).await?;
        self.preview_label(run, &live).await?;
        Ok(())
    }

    /// Returns the apply of the unchanged manifest, and its dry-run.
    async fn preview_unchanged(
        &self,
        run: &mut CrdRun<'_>,
        live: &Value,
    ) -> Result<(ReproStep, Attempt), StepError> {
        let name = "Apply the unchanged manifest";
        let apply = self.apply(run, name, &self.target, &self.manifest.contents);
        let preview = run.attempt(apply.dry_run()).await?;
        if let Some(after) = preview.object() {
            let subject = self.subject(run, &self.target);
            ownership_erased::check(run, &subject, &preview.step, live, after);
            apply_changes::check(run, &subject, &preview.step, live, after);
            data_lost::on_apply(run, self, &preview.step, live, after);
            default_appears::on_apply(run, self, &preview.step, live, after);
        } else {
            apply_refused::report(run, self, &preview, live);
        }
        Ok((apply, preview))
    }

    /// Returns the object as it is afterwards.
    async fn apply_unchanged(&self, run: &mut CrdRun<'_>, live: Value) -> Result<Value, StepError> {
        let (apply, preview) = self.preview_unchanged(run, &live).await?;
        if preview.succeeded() && run.phase == Phase::Release {
            field_stays::check(run, self).await?;
            create_refused::check(run, self).await?;
        }
        let stored = self.write_for_real(run, apply, &preview).await?;
        Ok(stored.unwrap_or(live))
    }

    /// Only a dry-run, unless that is refused. Returns the object as it is afterwards.
    async fn apply_rewritten(
        &self,
        run: &mut CrdRun<'_>,
        contents: &Value,
        live: Value,
    ) -> Result<Value, StepError> {
        let apply = self.apply(run, "Apply its manifest", &self.target, contents);
        let preview = run.attempt(apply.dry_run()).await?;
        if let Some(after) = preview.object() {
            let subject = self.subject(run, &self.target);
            ownership_erased::check(run, &subject, &preview.step, &live, after);
            return Ok(live);
        }
        move_refused::report(run, self, &preview, contents, &live);
        let stored = self.write_for_real(run, apply, &preview).await?;
        Ok(stored.unwrap_or(live))
    }

    async fn write_status_again(
        &self,
        run: &mut CrdRun<'_>,
        live: &Value,
    ) -> Result<(), StepError> {
        let version = &self.target;
        if live.get("status").is_none() || !run.crd.has_status_subresource(version) {
            return Ok(());
        }
        let same = json!({"status": {}});
        let step = self.patch(run, "Write its status again", version, "controller", same);
        let attempt = run.attempt(step.dry_run()).await?;
        if !attempt.succeeded() {
            write_refused::report(run, &self.subject_of_a_write(run), &attempt);
        }
        Ok(())
    }

    /// Returns a write by a manager that has nothing to do with the contents, and its dry-run.
    async fn preview_label(
        &self,
        run: &mut CrdRun<'_>,
        live: &Value,
    ) -> Result<(ReproStep, Attempt), StepError> {
        let version = &self.target;
        let subject = self.subject(run, version);
        let value = if run.phase == Phase::Rollback {
            "again"
        } else {
            "yes"
        };
        let label = json!({"metadata": {"labels": {"unrelated": value}}});
        let patch = self.patch(run, "Someone else labels it", version, "bystander", label);
        let preview = run.attempt(patch.dry_run()).await?;
        if let Some(after) = preview.object() {
            ownership_erased::check(run, &subject, &patch, live, after);
        } else {
            // The repro shows the write itself, not its dry-run.
            let refused = Attempt {
                step: patch.clone(),
                outcome: preview.outcome.clone(),
            };
            write_refused::report(run, &self.subject_of_a_write(run), &refused);
        }
        Ok((patch, preview))
    }

    async fn label(&mut self, run: &mut CrdRun<'_>, live: &Value) -> Result<(), StepError> {
        let (patch, preview) = self.preview_label(run, live).await?;
        let Some(after) = self.write_for_real(run, patch, &preview).await? else {
            return Ok(());
        };
        let own = self.version();
        if self.target == own {
            self.seen = after;
        } else if run.crd.serves(own)
            && let Some(now) = unreadable::read(run, self, own).await?
        {
            data_lost::after_a_label_at_its_target(run, self, &now);
        }
        Ok(())
    }

    /// Does what `preview` was the dry-run of, and returns the object if that was stored.
    async fn write_for_real(
        &self,
        run: &mut CrdRun<'_>,
        step: ReproStep,
        preview: &Attempt,
    ) -> Result<Option<Value>, StepError> {
        let real = run.attempt(step).await?;
        dry_run_disagrees::check(run, &self.subject(run, &self.target), preview, &real);
        if real.succeeded() {
            run.remember(Some(&self.name), real.step.serving(Purpose::Examination));
        }
        Ok(real.outcome.object)
    }
}
