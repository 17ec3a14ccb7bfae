//! Manifests that the server has accepted in a dry-run.

use serde_json::{Value, json};

use super::{
    compare::ENVELOPE,
    crd::Crd,
    finding::blamed,
    generate::{Builder, Repair, adapt},
    lab::{Lab, Phase},
    witness::Act,
};
use crate::{model::Json, steps::StepError};

/// How often a guess is repaired before it is given up.
const MAX_ROUNDS: usize = 80;
/// The name of an object that is only ever dry-run.
pub(super) const NEWCOMER: &str = "newcomer";

pub(super) const MINIMAL: &str = "minimal";

/// A manifest of the user's.
pub(crate) struct Sample {
    pub label: String,
    pub manifest: Value,
}

impl Sample {
    pub(super) fn is_of(&self, crd: &Crd, version: &str) -> bool {
        self.manifest["kind"] == crd.kind()
            && self.manifest["apiVersion"] == crd.api_version(version)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Specimen {
    pub label: String,
    pub version: String,
    /// The manifest without its envelope.
    pub contents: Value,
    /// A guess at what a controller might write.
    pub status: Option<Value>,
    pub is_users: bool,
}

pub(super) fn manifest(crd: &Crd, version: &str, name: &str, contents: &Value) -> Value {
    let envelope = [
        ("apiVersion", json!(crd.api_version(version))),
        ("kind", json!(crd.kind())),
        ("metadata", json!({"name": name})),
    ];
    let contents = contents
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.clone()));
    envelope.into_iter().chain(contents).collect()
}

/// What an applier sends of `object`.
pub(super) fn contents_of(object: &Value, schema: &Value) -> Value {
    let needs_status = schema["required"].items().contains(&json!("status"));
    let is_sent = |key: &str| !ENVELOPE.contains(&key) && (key != "status" || needs_status);
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| is_sent(key))
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

impl Lab<'_> {
    /// Repairs `guess` until the server accepts the dry-run that `act` makes of it. Gives that and
    /// the server's answer, or else the first refusal.
    pub async fn repair(
        &mut self,
        key: String,
        version: &str,
        mut guess: Value,
        act: impl Fn(&Value) -> Act,
    ) -> Result<Result<(Value, Value), String>, StepError> {
        if let Some(known) = self.repaired.get(&key) {
            return Ok(known.clone());
        }
        let crd = self.crd.clone();
        let (mut repair, mut result) = (Repair::new(crd.schema(version)), Err(String::new()));
        for round in 0..MAX_ROUNDS {
            let outcome = self.ask(&act(&guess)).await?;
            if let Some(answer) = outcome.object {
                result = Ok((guess, answer));
                break;
            } else if round == 0 {
                result = Err(self.words(&outcome));
            }
            let mut fields: Vec<String> = blamed(&outcome)
                .into_iter()
                .map(|(field, _)| field)
                .collect();
            if fields.is_empty() {
                fields.push(String::new());
            }
            if !repair.mend(
                &mut guess,
                &fields,
                outcome.message.as_deref().unwrap_or_default(),
            ) {
                break;
            }
        }
        self.repaired.insert(key, result.clone());
        Ok(result)
    }

    pub fn creation(&self, version: &str, contents: &Value) -> Act {
        creation(&self.crd, version, contents)
    }

    /// Contents like `guess` that can create an object at `version`, and the object that they create.
    pub async fn valid(
        &mut self,
        version: &str,
        guess: Value,
    ) -> Result<Result<(Value, Value), String>, StepError> {
        let crd = self.crd.clone();
        self.repair(format!("{version} {guess}"), version, guess, |guess| {
            creation(&crd, version, guess)
        })
        .await
    }

    /// The contents as a user would rewrite them for `version`.
    pub async fn moved(
        &mut self,
        contents: &Value,
        version: &str,
    ) -> Result<Result<Value, String>, StepError> {
        let schema = self.crd.schema(version);
        let guess = contents_of(&adapt(contents, schema), schema);
        Ok(self
            .valid(version, guess)
            .await?
            .map(|(contents, _)| contents))
    }

    /// The objects to try at `version`. One is made to be refused by `rival`, if that is stricter.
    pub async fn specimens(
        &mut self,
        version: &str,
        rival: &Value,
        samples: &[Sample],
    ) -> Result<Vec<Specimen>, StepError> {
        let crd = self.crd.clone();
        let schema = crd.schema(version);
        let mut minimal = Builder::MINIMAL.build(schema);
        if let Some((minimal, spec)) = minimal
            .as_object_mut()
            .zip(schema["properties"].get("spec"))
        {
            minimal
                .entry("spec")
                .or_insert_with(|| Builder::MINIMAL.build(spec));
        }
        let (filled, borderline) = (
            Builder::FILLED.build(schema),
            Builder::FILLED.against(schema, rival),
        );
        let borderline = (borderline != filled).then_some(("borderline", borderline));

        let mut specimens = Vec::new();
        let specimen = |label: &str, contents, status| Specimen {
            label: label.to_owned(),
            version: version.to_owned(),
            contents,
            status,
            is_users: false,
        };
        for (label, guess) in [(MINIMAL, minimal), ("filled", filled)]
            .into_iter()
            .chain(borderline)
        {
            match self.valid(version, contents_of(&guess, schema)).await? {
                Ok((contents, _)) => {
                    specimens.push(specimen(label, contents, guess.get("status").cloned()))
                }
                Err(words) => self.skip(
                    format!("a {label} object at {version}{}", self.of_release()),
                    format!(
                        "none could be generated; give one with --samples. The server said: {words}"
                    ),
                ),
            }
        }
        for Sample { label, manifest } in
            samples.iter().filter(|sample| sample.is_of(&crd, version))
        {
            let contents = contents_of(manifest, schema);
            let outcome = self.ask(&self.creation(version, &contents)).await?;
            if outcome.succeeded() {
                specimens.push(Specimen {
                    is_users: true,
                    ..specimen(label, contents, manifest.get("status").cloned())
                });
            } else {
                self.skip(
                    format!("{label}{}", self.of_release()),
                    format!("it is not valid: {}", self.words(&outcome)),
                );
            }
        }
        if self.phase == Phase::Release {
            self.evidence.objects.insert(
                version.to_owned(),
                specimens.iter().map(|it| it.label.clone()).collect(),
            );
        }
        Ok(specimens)
    }

    fn of_release(&self) -> &'static str {
        if self.phase == Phase::Before {
            " under the old release"
        } else {
            ""
        }
    }
}

fn creation(crd: &std::sync::Arc<Crd>, version: &str, contents: &Value) -> Act {
    let keys = json!({"manifest": manifest(crd, version, NEWCOMER, contents), "manager": super::trial::APPLIER, "dryRun": true});
    Act::new(
        "The same manifest, for a new object",
        "apply",
        keys,
        Some(crd),
    )
}
