//! What must hold for a stored object.

use serde_json::{Value, json};

use super::{APPLIER, Trial, dry, note};
use crate::{
    check::{
        compare::Differences,
        generate::{narrow, trim},
        lab::{Lab, Observer, Phase},
        rule::Rule,
        specimen::MINIMAL,
        witness::{Act, Part},
    },
    model::{FieldPath, Json, split_api_version},
    steps::StepError,
    transcript::Outcome,
};

impl Trial {
    /// Tries every property at the target version.
    pub async fn examine(&mut self, lab: &mut Lab<'_>) -> Result<(), StepError> {
        let (version, own) = (self.target.clone(), self.version().to_owned());
        let Some(before) = self.read(lab, &version).await? else {
            return Ok(());
        };
        if version == own || (!lab.crd.serves(&own) && lab.crd.main_version() == Some(&version)) {
            self.compare(lab, &version, &before);
        } else if lab.crd.serves(&own) {
            // So that what the upgrade itself loses is not blamed on the write below.
            self.seen = self.read(lab, &own).await?.unwrap_or_default();
        }
        if self.names_a_removed_version(lab, &before).await? {
            return Ok(());
        }

        let is_unchanged = version == own && (lab.phase == Phase::Release || self.is_old);
        let contents = if is_unchanged {
            Some(self.specimen.contents.clone())
        } else {
            self.moved(lab, &version).await?
        };
        let mut current = before;
        if let Some(contents) = &contents {
            current = self.reapply(lab, contents, current, is_unchanged).await?;
        }
        self.write_unrelated(lab, current).await?;
        // Last, since it takes the object away from its version.
        if let Some(contents) =
            contents.filter(|_| version != own && self.specimen.label != MINIMAL)
        {
            let apply = self.apply(lab, "Move its manifest", &version, &contents);
            let preview = lab.ask(&dry(&apply)).await?;
            self.write_for_real(lab, &apply, &preview).await?;
        }
        Ok(())
    }

    async fn read(&self, lab: &mut Lab<'_>, version: &str) -> Result<Option<Value>, StepError> {
        let get = self.get(lab, version);
        let outcome = lab.ask(&get).await?;
        if !outcome.succeeded() {
            lab.sight_refusal(
                &self.observer(lab, version),
                Rule::Unreadable,
                &get,
                &outcome,
            );
        }
        Ok(outcome.object)
    }

    /// All else would fail for this one cause.
    async fn names_a_removed_version(
        &self,
        lab: &mut Lab<'_>,
        object: &Value,
    ) -> Result<bool, StepError> {
        let named = object["metadata"]["managedFields"]
            .items()
            .iter()
            .map(|entry| entry["apiVersion"].text());
        let Some(gone) = named
            .map(|it| split_api_version(it).1)
            .find(|version| !lab.crd.has(version))
        else {
            return Ok(false);
        };
        let by = Observer {
            versions: format!("{gone} → {}", self.target),
            ..self.observer(lab, &self.target)
        };
        let apply = dry(&self.apply(
            lab,
            "Dry-run the unchanged manifest",
            self.version(),
            &self.specimen.contents,
        ));
        let outcome = lab.ask(&apply).await?;
        if outcome.succeeded() {
            return Ok(false);
        }
        lab.sight_refusal(&by, Rule::StaleVersion, &apply, &outcome);
        Ok(true)
    }

    /// Returns the object as it is afterwards.
    async fn reapply(
        &self,
        lab: &mut Lab<'_>,
        contents: &Value,
        before: Value,
        is_unchanged: bool,
    ) -> Result<Value, StepError> {
        let (version, by) = (self.target.as_str(), self.observer(lab, &self.target));
        let (name, rule) = if is_unchanged {
            ("Apply the unchanged manifest", Rule::ApplyRefused)
        } else {
            ("Apply its manifest", Rule::MoveRefused)
        };
        let apply = self.apply(lab, name, version, contents);
        let preview = lab.ask(&dry(&apply)).await?;
        let Some(after) = &preview.object else {
            let fields = self.undeclared(lab, version, contents, &before);
            lab.sight_refused_apply(&by, rule, (&dry(&apply), &preview), fields);
            return Ok(self
                .write_for_real(lab, &apply, &preview)
                .await?
                .unwrap_or(before));
        };
        lab.sight_erasure(&by, &dry(&apply), (&before, after), &[APPLIER]);
        if !is_unchanged {
            return Ok(before);
        }
        let (
            Differences {
                mut added,
                removed,
                altered,
            },
            acts,
        ) = (Differences::between(&before, after), [&dry(&apply)]);
        added.retain(|path| path.get(&self.written).is_none());
        lab.sight_contents(&by, Rule::ApplyChanges, &acts, (&before, after), altered);
        lab.sight_contents(
            &by,
            Rule::DataLost,
            &acts,
            (&before, after),
            self.of_data(removed),
        );
        lab.sight_contents(
            &note(self.observer(lab, version)),
            Rule::DefaultAppears,
            &acts,
            (&before, after),
            added,
        );
        if lab.phase == Phase::Release {
            self.drop_fields(lab).await?;
            self.create_again(lab).await?;
        }
        Ok(self
            .write_for_real(lab, &apply, &preview)
            .await?
            .unwrap_or(before))
    }

    /// A manifest with less in it should leave the object as it would create one.
    async fn drop_fields(&self, lab: &mut Lab<'_>) -> Result<(), StepError> {
        let (version, whole, crd) = (self.version(), &self.specimen.contents, lab.crd.clone());
        let schema = crd.schema(version);
        let mut guesses = vec![
            trim(whole, schema),
            narrow(whole, schema, &FieldPath::default()),
        ];
        guesses.dedup();
        for guess in guesses.into_iter().filter(|guess| guess != whole) {
            let what = format!(
                "dropping fields from the {} manifest at {version}",
                self.specimen.label
            );
            let (contents, fresh) = match lab.valid(version, guess).await? {
                Ok(valid) => valid,
                Err(words) => {
                    lab.skip(what, format!("what was left is not valid: {words}"));
                    continue;
                }
            };
            let apply = dry(&self.apply(
                lab,
                "Apply the manifest with less in it",
                version,
                &contents,
            ));
            let outcome = lab.ask(&apply).await?;
            let Some(after) = &outcome.object else {
                // A rule may forbid the change on purpose.
                lab.skip(
                    what,
                    format!("the server refuses the change: {}", lab.words(&outcome)),
                );
                continue;
            };
            let mut stayed = Differences::between(&fresh, after).added;
            stayed.retain(|path| {
                path.get(whole).is_some() && path.get(after).is_some_and(|it| *it != json!({}))
            });
            lab.sight_contents(
                &self.observer(lab, version),
                Rule::FieldStays,
                &[&apply],
                (&fresh, after),
                stayed,
            );
        }
        Ok(())
    }

    /// Ratcheting lets a stored object keep what a new one may not have.
    async fn create_again(&self, lab: &mut Lab<'_>) -> Result<(), StepError> {
        let create = lab.creation(self.version(), &self.specimen.contents);
        if self.is_old
            && let outcome = lab.ask(&create).await?
            && !outcome.succeeded()
        {
            let by = self.observer(lab, self.version());
            lab.sight_refusal(
                &if self.specimen.is_users { by } else { note(by) },
                Rule::CreateRefused,
                &create,
                &outcome,
            );
        }
        Ok(())
    }

    async fn write_unrelated(&mut self, lab: &mut Lab<'_>, before: Value) -> Result<(), StepError> {
        let (version, own) = (self.target.clone(), self.version().to_owned());
        let by = self.observer(lab, &version);
        if before.get("status").is_some() && lab.crd.has_status_subresource(&version) {
            let touch = dry(&self.patch(
                lab,
                "Write its status again",
                &version,
                "controller",
                json!({"status": {}}),
            ));
            let outcome = lab.ask(&touch).await?;
            if !outcome.succeeded() {
                lab.sight_refusal(&by, Rule::WriteRefused, &touch, &outcome);
            }
        }
        let label = json!({"metadata": {"labels": {"unrelated": if lab.phase == Phase::Rollback { "again" } else { "yes" }}}});
        let patch = self.patch(lab, "Someone else labels it", &version, "bystander", label);
        let preview = lab.ask(&dry(&patch)).await?;
        match &preview.object {
            Some(after) => lab.sight_erasure(&by, &patch, (&before, after), &[]),
            None => lab.sight_refusal(&by, Rule::WriteRefused, &patch, &preview),
        }
        let Some(after) = self.write_for_real(lab, &patch, &preview).await? else {
            return Ok(());
        };
        if version == own {
            self.seen = after;
        } else if lab.crd.serves(&own)
            && let Some(now) = self.read(lab, &own).await?
        {
            let (start, lost) = (
                lab.evidence.sightings.len(),
                self.of_data(Differences::between(&self.seen, &now).lost()),
            );
            lab.sight_contents(
                &by,
                Rule::DataLost,
                &[&self.get(lab, &own)],
                (&self.seen, &now),
                lost,
            );
            for sighting in &mut lab.evidence.sightings[start..] {
                sighting.cause = "a write at another version".to_owned();
                sighting.message += &format!(" after a label is added at {version}");
                sighting.witness.needs.push(Part::Examination);
            }
        }
        Ok(())
    }

    /// Does what gave `preview` as a dry-run, and returns the object if that was stored.
    async fn write_for_real(
        &self,
        lab: &mut Lab<'_>,
        act: &Act,
        preview: &Outcome,
    ) -> Result<Option<Value>, StepError> {
        let (outcome, by) = (lab.ask(act).await?, self.observer(lab, &self.target));
        match (&preview.object, &outcome.object) {
            (Some(expected), Some(actual)) => {
                let paths = Differences::between(expected, actual).all();
                lab.sight_contents(
                    &by,
                    Rule::DryRunDisagrees,
                    &[&dry(act), act],
                    (expected, actual),
                    paths,
                );
            }
            (Some(_), None) => lab.sight_refusal(&by, Rule::DryRunDisagrees, act, &outcome),
            (None, Some(_)) => lab.sight_refusal(&by, Rule::DryRunDisagrees, &dry(act), preview),
            (None, None) => {}
        }
        if outcome.succeeded() {
            lab.remember(Some(&self.name), act.clone().of(Part::Examination));
        }
        Ok(outcome.object)
    }
}
