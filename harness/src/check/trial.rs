//! One object with an applier, a second manager and a status writer, and the properties tried on it.

use serde_json::{Value, json};

use super::{
    compare::Differences,
    generate::{narrow, trim},
    lab::{Lab, Observer, Phase},
    rule::{Rule, Severity},
    specimen::{Specimen, contents_of, manifest},
    witness::{Act, Part},
};
use crate::{api::split_api_version, field_path::FieldPath, json::Json, steps::StepError, transcript::Outcome};

pub(super) const APPLIER: &str = "applier";

pub(super) struct Trial {
    name: String,
    /// What the applier last applied.
    specimen: Specimen,
    /// The version that it is examined at.
    pub target: String,
    /// The object at the specimen's version, as last seen.
    seen: Value,
    /// What its managers have sent. The rest is defaults, which come and go with the version.
    written: Value,
    /// Whether it was written under the old release, and its manifest has not been changed since.
    is_old: bool,
}

/// The acts on the object.
impl Trial {
    pub fn version(&self) -> &str {
        &self.specimen.version
    }

    fn named(&self, lab: &Lab<'_>, version: &str) -> Value {
        json!({"apiVersion": lab.crd.api_version(version), "kind": lab.crd.kind(), "name": self.name})
    }

    fn get(&self, lab: &Lab<'_>, version: &str) -> Act {
        Act::new(format!("Read it at {version}"), "get", self.named(lab, version), None)
    }

    fn apply(&self, lab: &Lab<'_>, name: &str, version: &str, contents: &Value) -> Act {
        let keys = json!({"manifest": manifest(&lab.crd, version, &self.name, contents), "manager": APPLIER});
        Act::new(format!("{name} at {version}"), "apply", keys, Some(&lab.crd))
    }

    fn patch(&self, lab: &Lab<'_>, name: &str, version: &str, manager: &str, merge: Value) -> Act {
        let mut keys = self.named(lab, version);
        if merge.get("status").is_some() && lab.crd.has_status_subresource(version) {
            keys["subresource"] = "status".into();
        }
        (keys["manager"], keys["merge"]) = (manager.into(), merge);
        Act::new(format!("{name} at {version}"), "patch", keys, Some(&lab.crd))
    }

    fn observer(&self, lab: &Lab<'_>, version: &str) -> Observer<'_> {
        let own = self.version();
        Observer {
            object: Some(&self.name),
            versions: if own == version { own.to_owned() } else { format!("{own} → {version}") },
            // The old release never promised to take what the new one wrote.
            severity: if lab.phase == Phase::Rollback && !self.is_old { Severity::Note } else { Severity::Error },
        }
    }
}

fn dry(act: &Act) -> Act {
    let mut act = act.clone();
    for keys in act.step.as_object_mut().into_iter().flat_map(|step| step.values_mut()).filter(|it| it.is_object()) {
        keys["dryRun"] = true.into();
    }
    act
}

fn note(by: Observer<'_>) -> Observer<'_> {
    Observer { severity: Severity::Note, ..by }
}

impl Trial {
    /// Has the three managers write the object. `None` means that it could not be stored.
    pub async fn begin(
        lab: &mut Lab<'_>,
        number: usize,
        specimen: &Specimen,
        target: &str,
    ) -> Result<Option<Self>, StepError> {
        let (name, version, is_old) =
            (format!("example-{number}"), specimen.version.as_str(), lab.phase == Phase::Before);
        let mut trial = Self {
            name,
            specimen: specimen.clone(),
            target: target.to_owned(),
            seen: Value::Null,
            written: Value::Null,
            is_old,
        };
        let (by, object) = (trial.observer(lab, version), Some(trial.name.as_str()));

        let apply = trial.apply(lab, "Apply an object", version, &specimen.contents);
        let applied = lab.perform(object, &apply).await?;
        let Some(mut seen) = applied.object.clone() else {
            lab.sight_refusal(&by, Rule::DryRunDisagrees, &apply, &applied);
            lab.skip(format!("{} at {version}", specimen.label), format!("it was not stored: {}", lab.words(&applied)));
            return Ok(None);
        };
        let mut sent = contents_of(&specimen.contents, &Value::Null);

        let label = json!({"metadata": {"labels": {"second": "yes"}}});
        let mut writes =
            vec![trial.patch(lab, "A second manager labels it", version, "second", label).of(Part::SecondManager)];
        if let Some(status) = trial.valid_status(lab).await? {
            writes.push(
                trial
                    .patch(lab, "A controller writes its status", version, "controller", status)
                    .of(Part::StatusWriter),
            );
        }
        for write in writes {
            let outcome = lab.ask(&write).await?;
            let Some(after) = outcome.object else {
                lab.sight_refusal(&by, Rule::WriteRefused, &write, &outcome);
                continue;
            };
            lab.sight_erasure(&by, &write, (&seen, &after), &[]);
            if let Some(status) = write.step["patch"]["merge"].get("status") {
                sent["status"] = status.clone();
            }
            lab.remember(object, write);
            seen = after;
        }
        let (through_storage, lost) =
            (trial.observer(lab, lab.crd.storage()), Differences::between(&sent, &seen).lost());
        lab.sight_contents(&through_storage, Rule::DataLost, &[&trial.get(lab, version)], (&sent, &seen), lost);
        (trial.seen, trial.written) = (seen, sent);
        Ok(Some(trial))
    }

    async fn valid_status(&self, lab: &mut Lab<'_>) -> Result<Option<Value>, StepError> {
        let (Some(guess), version) = (&self.specimen.status, self.version()) else { return Ok(None) };
        let template = dry(&self.patch(lab, "", version, "controller", json!({"status": {}})));
        let act = |patch: &Value| {
            let mut act = template.clone();
            act.step["patch"]["merge"] = patch.clone();
            act
        };
        let repaired = lab.repair(format!("status {version} {guess}"), version, json!({"status": guess}), act).await?;
        let skip = |words| lab.skip(format!("a status at {version}"), format!("none could be generated: {words}"));
        Ok(repaired.map(|(patch, _)| patch).map_err(skip).ok())
    }

    /// Rewrites the object in storage and, if its version is going, moves its manifest. Says whether it could.
    pub async fn migrate(&mut self, lab: &mut Lab<'_>, is_going: bool) -> Result<bool, StepError> {
        let (version, name) = (self.target.clone(), self.name.clone());
        let rewrite = self.patch(lab, "Migrate its storage", &version, "migrator", json!({}));
        let outcome = lab.perform(Some(&name), &rewrite).await?;
        let Some(after) = &outcome.object else {
            lab.sight_refusal(&self.observer(lab, &version), Rule::WriteRefused, &rewrite, &outcome);
            // Left at a version that is gone, it would make the whole kind unlistable.
            lab.ask(&Act::new("", "delete", self.named(lab, &version), None)).await?;
            return Ok(false);
        };
        if !is_going {
            return Ok(true);
        }
        self.compare(lab, &version, after);
        let Some(contents) = self.moved(lab, &version).await? else { return Ok(false) };
        let apply = self.apply(lab, "Move its manifest", &version, &contents);
        let outcome = lab.perform(Some(&name), &apply).await?;
        let Some(seen) = outcome.object.clone() else {
            lab.sight_refusal(&self.observer(lab, &version), Rule::MoveRefused, &apply, &outcome);
            return Ok(false);
        };
        (self.specimen.version, self.specimen.contents, self.seen, self.is_old) = (version, contents, seen, false);
        Ok(true)
    }

    async fn moved(&self, lab: &mut Lab<'_>, version: &str) -> Result<Option<Value>, StepError> {
        let moved = lab.moved(&self.specimen.contents, version).await?;
        let what = format!("moving the {} manifest from {} to {version}", self.specimen.label, self.version());
        Ok(moved.map_err(|words| lab.skip(what, format!("it could not be made valid there: {words}"))).ok())
    }

    /// `now` is the object at `version`, which should have all that was last seen.
    fn compare(&self, lab: &mut Lab<'_>, version: &str, now: &Value) {
        let (get, differences) = (self.get(lab, version), Differences::between(&self.seen, now));
        let by = self.observer(lab, version);
        if lab.phase == Phase::Release && self.is_old && version == self.version() {
            let added = differences.added.clone();
            lab.sight_contents(
                &note(self.observer(lab, version)),
                Rule::DefaultAppears,
                &[&get],
                (&self.seen, now),
                added,
            );
        }
        let by = if lab.phase == Phase::Rollback { note(by) } else { by };
        lab.sight_contents(&by, Rule::DataLost, &[&get], (&self.seen, now), self.of_data(differences.lost()));
    }

    fn of_data(&self, mut paths: Vec<FieldPath>) -> Vec<FieldPath> {
        paths.retain(|path| path.get(&self.written).is_some());
        paths
    }

    /// Tries every property at the target version.
    pub async fn examine(&mut self, lab: &mut Lab<'_>) -> Result<(), StepError> {
        let (version, own) = (self.target.clone(), self.version().to_owned());
        let Some(before) = self.read(lab, &version).await? else { return Ok(()) };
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
        let contents =
            if is_unchanged { Some(self.specimen.contents.clone()) } else { self.moved(lab, &version).await? };
        let mut current = before;
        if let Some(contents) = contents {
            current = self.reapply(lab, &contents, current, is_unchanged).await?;
        }
        self.write_unrelated(lab, current).await
    }

    async fn read(&self, lab: &mut Lab<'_>, version: &str) -> Result<Option<Value>, StepError> {
        let get = self.get(lab, version);
        let outcome = lab.ask(&get).await?;
        if !outcome.succeeded() {
            lab.sight_refusal(&self.observer(lab, version), Rule::Unreadable, &get, &outcome);
        }
        Ok(outcome.object)
    }

    /// All else would fail for this one cause.
    async fn names_a_removed_version(&self, lab: &mut Lab<'_>, object: &Value) -> Result<bool, StepError> {
        let named = object["metadata"]["managedFields"].items().iter().map(|entry| entry["apiVersion"].text());
        let Some(gone) = named.map(|it| split_api_version(it).1).find(|version| !lab.crd.has(version)) else {
            return Ok(false);
        };
        let by = Observer { versions: format!("{gone} → {}", self.target), ..self.observer(lab, &self.target) };
        let apply = dry(&self.apply(lab, "Dry-run the unchanged manifest", self.version(), &self.specimen.contents));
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
            lab.sight_refusal(&by, rule, &dry(&apply), &preview);
            return Ok(before);
        };
        lab.sight_erasure(&by, &dry(&apply), (&before, after), &[APPLIER]);
        if !is_unchanged {
            return Ok(before);
        }
        let (Differences { mut added, removed, altered }, acts) =
            (Differences::between(&before, after), [&dry(&apply)]);
        added.retain(|path| path.get(&self.written).is_none());
        lab.sight_contents(&by, Rule::ApplyChanges, &acts, (&before, after), altered);
        lab.sight_contents(&by, Rule::DataLost, &acts, (&before, after), self.of_data(removed));
        lab.sight_contents(&note(self.observer(lab, version)), Rule::DefaultAppears, &acts, (&before, after), added);
        if lab.phase == Phase::Release {
            self.drop_fields(lab).await?;
            self.create_again(lab).await?;
        }
        Ok(self.write_for_real(lab, &apply, &preview).await?.unwrap_or(before))
    }

    /// A manifest with less in it should leave the object as it would create one.
    async fn drop_fields(&self, lab: &mut Lab<'_>) -> Result<(), StepError> {
        let (version, whole, crd) = (self.version(), &self.specimen.contents, lab.crd.clone());
        let schema = crd.schema(version);
        let mut guesses = vec![trim(whole, schema), narrow(whole, schema, &FieldPath::default())];
        guesses.dedup();
        for guess in guesses.into_iter().filter(|guess| guess != whole) {
            let what = format!("dropping fields from the {} manifest at {version}", self.specimen.label);
            let (contents, fresh) = match lab.valid(version, guess).await? {
                Ok(valid) => valid,
                Err(words) => {
                    lab.skip(what, format!("what was left is not valid: {words}"));
                    continue;
                }
            };
            let apply = dry(&self.apply(lab, "Apply the manifest with less in it", version, &contents));
            let outcome = lab.ask(&apply).await?;
            let Some(after) = &outcome.object else {
                // A rule may forbid the change on purpose.
                lab.skip(what, format!("the server refuses the change: {}", lab.words(&outcome)));
                continue;
            };
            let mut stayed = Differences::between(&fresh, after).added;
            stayed.retain(|path| path.get(whole).is_some() && path.get(after).is_some_and(|it| *it != json!({})));
            lab.sight_contents(&self.observer(lab, version), Rule::FieldStays, &[&apply], (&fresh, after), stayed);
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
            let touch = dry(&self.patch(lab, "Write its status again", &version, "controller", json!({"status": {}})));
            let outcome = lab.ask(&touch).await?;
            if !outcome.succeeded() {
                lab.sight_refusal(&by, Rule::WriteRefused, &touch, &outcome);
            }
        }
        let label =
            json!({"metadata": {"labels": {"unrelated": if lab.phase == Phase::Rollback { "again" } else { "yes" }}}});
        let patch = self.patch(lab, "Someone else labels it", &version, "bystander", label);
        let preview = lab.ask(&dry(&patch)).await?;
        match &preview.object {
            Some(after) => lab.sight_erasure(&by, &patch, (&before, after), &[]),
            None => lab.sight_refusal(&by, Rule::WriteRefused, &patch, &preview),
        }
        let Some(after) = self.write_for_real(lab, &patch, &preview).await? else { return Ok(()) };
        if version == own {
            self.seen = after;
        } else if lab.crd.serves(&own)
            && let Some(now) = self.read(lab, &own).await?
        {
            let (start, lost) =
                (lab.evidence.sightings.len(), self.of_data(Differences::between(&self.seen, &now).lost()));
            lab.sight_contents(&by, Rule::DataLost, &[&self.get(lab, &own)], (&self.seen, &now), lost);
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
                lab.sight_contents(&by, Rule::DryRunDisagrees, &[&dry(act), act], (expected, actual), paths);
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
