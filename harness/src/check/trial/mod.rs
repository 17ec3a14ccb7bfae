//! One object with an applier, a second manager and a status writer: how it is written and migrated.

mod properties;

use serde_json::{Value, json};

use super::{
    compare::{Differences, ENVELOPE},
    generate::undeclared,
    lab::{Lab, Observer, Phase},
    rule::{Rule, Severity},
    specimen::{Specimen, contents_of, manifest},
    witness::{Act, Part},
};
use crate::{
    model::{FieldPath, Segment},
    steps::StepError,
};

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

    pub fn written(&self) -> &Value {
        &self.written
    }

    /// For an object whose fields the old release had already put out of reach.
    pub fn without_data(self) -> Self {
        Self {
            written: Value::Null,
            ..self
        }
    }

    fn named(&self, lab: &Lab<'_>, version: &str) -> Value {
        json!({"apiVersion": lab.crd.api_version(version), "kind": lab.crd.kind(), "name": self.name})
    }

    fn get(&self, lab: &Lab<'_>, version: &str) -> Act {
        Act::new(
            format!("Read it at {version}"),
            "get",
            self.named(lab, version),
            None,
        )
    }

    fn apply(&self, lab: &Lab<'_>, name: &str, version: &str, contents: &Value) -> Act {
        let keys = json!({"manifest": manifest(&lab.crd, version, &self.name, contents), "manager": APPLIER});
        Act::new(
            format!("{name} at {version}"),
            "apply",
            keys,
            Some(&lab.crd),
        )
    }

    fn patch(&self, lab: &Lab<'_>, name: &str, version: &str, manager: &str, merge: Value) -> Act {
        let mut keys = self.named(lab, version);
        if merge.get("status").is_some() && lab.crd.has_status_subresource(version) {
            keys["subresource"] = "status".into();
        }
        (keys["manager"], keys["merge"]) = (manager.into(), merge);
        Act::new(
            format!("{name} at {version}"),
            "patch",
            keys,
            Some(&lab.crd),
        )
    }

    fn observer(&self, lab: &Lab<'_>, version: &str) -> Observer<'_> {
        let own = self.version();
        Observer {
            object: Some(&self.name),
            versions: if own == version {
                own.to_owned()
            } else {
                format!("{own} → {version}")
            },
            // The old release never promised to take what the new one wrote.
            severity: if lab.phase == Phase::Rollback && !self.is_old {
                Severity::Note
            } else {
                Severity::Error
            },
        }
    }
}

fn dry(act: &Act) -> Act {
    let mut act = act.clone();
    for keys in act
        .step
        .as_object_mut()
        .into_iter()
        .flat_map(|step| step.values_mut())
        .filter(|it| it.is_object())
    {
        keys["dryRun"] = true.into();
    }
    act
}

fn note(by: Observer<'_>) -> Observer<'_> {
    Observer {
        severity: Severity::Note,
        ..by
    }
}

impl Trial {
    /// Has the three managers write the object. `None` means that it could not be stored.
    pub async fn begin(
        lab: &mut Lab<'_>,
        number: usize,
        specimen: &Specimen,
        target: &str,
    ) -> Result<Option<Self>, StepError> {
        let (name, version, is_old) = (
            format!("example-{number}"),
            specimen.version.as_str(),
            lab.phase == Phase::Before,
        );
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
            lab.skip(
                format!("{} at {version}", specimen.label),
                format!("it was not stored: {}", lab.words(&applied)),
            );
            return Ok(None);
        };
        let mut sent = contents_of(&specimen.contents, &Value::Null);

        let label = json!({"metadata": {"labels": {"second": "yes"}}});
        let mut writes = vec![
            trial
                .patch(lab, "A second manager labels it", version, "second", label)
                .of(Part::SecondManager),
        ];
        if let Some(status) = trial.valid_status(lab).await? {
            writes.push(
                trial
                    .patch(
                        lab,
                        "A controller writes its status",
                        version,
                        "controller",
                        status,
                    )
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
        let (through_storage, lost) = (
            trial.observer(lab, lab.crd.storage()),
            Differences::between(&sent, &seen).lost(),
        );
        lab.sight_contents(
            &through_storage,
            Rule::DataLost,
            &[&trial.get(lab, version)],
            (&sent, &seen),
            lost,
        );
        (trial.seen, trial.written) = (seen, sent);
        Ok(Some(trial))
    }

    async fn valid_status(&self, lab: &mut Lab<'_>) -> Result<Option<Value>, StepError> {
        let (Some(guess), version) = (&self.specimen.status, self.version()) else {
            return Ok(None);
        };
        let template = dry(&self.patch(lab, "", version, "controller", json!({"status": {}})));
        let act = |patch: &Value| {
            let mut act = template.clone();
            act.step["patch"]["merge"] = patch.clone();
            act
        };
        let repaired = lab
            .repair(
                format!("status {version} {guess}"),
                version,
                json!({"status": guess}),
                act,
            )
            .await?;
        let skip = |words| {
            lab.skip(
                format!("a status at {version}"),
                format!("none could be generated: {words}"),
            )
        };
        Ok(repaired.map(|(patch, _)| patch).map_err(skip).ok())
    }

    /// Rewrites the object in storage and, if its version is going, moves its manifest. Says whether it could.
    pub async fn migrate(&mut self, lab: &mut Lab<'_>, is_going: bool) -> Result<bool, StepError> {
        let (version, name) = (self.target.clone(), self.name.clone());
        let rewrite = self.patch(lab, "Migrate its storage", &version, "migrator", json!({}));
        let outcome = lab.perform(Some(&name), &rewrite).await?;
        let Some(after) = &outcome.object else {
            lab.sight_refusal(
                &self.observer(lab, &version),
                Rule::WriteRefused,
                &rewrite,
                &outcome,
            );
            // Left at a version that is gone, it would make the whole kind unlistable.
            lab.ask(&Act::new("", "delete", self.named(lab, &version), None))
                .await?;
            return Ok(false);
        };
        if !is_going {
            return Ok(true);
        }
        self.compare(lab, &version, after);
        let Some(contents) = self.moved(lab, &version).await? else {
            return Ok(false);
        };
        let apply = self.apply(lab, "Move its manifest", &version, &contents);
        let outcome = lab.perform(Some(&name), &apply).await?;
        let Some(seen) = outcome.object.clone() else {
            let fields = self.undeclared(lab, &version, &contents, after);
            lab.sight_refused_apply(
                &self.observer(lab, &version),
                Rule::MoveRefused,
                (&apply, &outcome),
                fields,
            );
            return Ok(false);
        };
        (
            self.specimen.version,
            self.specimen.contents,
            self.seen,
            self.is_old,
        ) = (version, contents, seen, false);
        Ok(true)
    }

    async fn moved(&self, lab: &mut Lab<'_>, version: &str) -> Result<Option<Value>, StepError> {
        let moved = lab.moved(&self.specimen.contents, version).await?;
        let what = format!(
            "moving the {} manifest from {} to {version}",
            self.specimen.label,
            self.version()
        );
        Ok(moved
            .map_err(|words| lab.skip(what, format!("it could not be made valid there: {words}")))
            .ok())
    }

    /// `now` is the object at `version`, which should have all that was last seen.
    fn compare(&self, lab: &mut Lab<'_>, version: &str, now: &Value) {
        if version != self.version() && lab.has_webhook {
            let what = format!(
                "that objects of {} keep their data at {version}",
                self.version()
            );
            return lab.skip(
                what,
                "a webhook may rename fields, and they can no longer be read back",
            );
        }
        let (get, differences) = (
            self.get(lab, version),
            Differences::between(&self.seen, now),
        );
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
        let by = if lab.phase == Phase::Rollback {
            note(by)
        } else {
            by
        };
        lab.sight_contents(
            &by,
            Rule::DataLost,
            &[&get],
            (&self.seen, now),
            self.of_data(differences.lost()),
        );
    }

    /// What an apply of `contents` to `live` cannot read: at `version`, or else at the one in managedFields.
    fn undeclared(
        &self,
        lab: &Lab<'_>,
        version: &str,
        contents: &Value,
        live: &Value,
    ) -> Vec<FieldPath> {
        let lacking =
            |value, version| undeclared(value, lab.crd.schema(version), &FieldPath::default());
        let mut paths = lacking(contents, version);
        if paths.is_empty() {
            paths = [
                lacking(live, self.version()),
                lacking(contents, self.version()),
            ]
            .concat();
        }
        paths.retain(
            |path| !matches!(path.segments().first(), Some(Segment::Field(key)) if ENVELOPE.contains(&key.as_str())),
        );
        paths
    }

    fn of_data(&self, mut paths: Vec<FieldPath>) -> Vec<FieldPath> {
        paths.retain(|path| path.get(&self.written).is_some());
        paths
    }
}
