//! Manifests that the server has accepted in a dry-run.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    blame::blamed,
    compare::ENVELOPE,
    crd::Crd,
    crd_run::{CrdRun, Phase},
    generate::{Builder, Repair, Search, adapt},
    repro::ReproStep,
};
use crate::{
    model::{Json, JsonMap},
    scenario::verbs::{Apply, On},
    steps::StepError,
};

/// How often a guess is repaired before it is given up.
const MAX_ROUNDS: usize = 80;
/// The name of an object that is only ever dry-run.
pub(super) const NEWCOMER: &str = "newcomer";

pub(super) const APPLIER: &str = "applier";

/// A manifest of the user's.
pub(crate) struct Sample {
    pub label: String,
    pub manifest: Value,
}

impl Sample {
    pub(super) fn is_of(&self, crd: &Crd, version: &str) -> bool {
        self.manifest.kind() == crd.kind()
            && self.manifest.api_version() == crd.api_version(version)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Manifest {
    pub source: ManifestSource,
    pub version: String,
    /// Without its envelope.
    pub contents: Value,
    /// A guess at what a controller might write.
    pub status: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ManifestSource {
    Minimal,
    Filled,
    /// Made for one change.
    Aimed,
    /// With its label.
    Sample(String),
}

impl ManifestSource {
    pub fn label(&self) -> &str {
        match self {
            Self::Minimal => "minimal",
            Self::Filled => "filled",
            Self::Aimed => "aimed",
            Self::Sample(label) => label,
        }
    }
}

/// What a guess became, or else the server's first refusal of it.
pub(super) type Repaired = Result<Accepted, String>;

#[derive(Clone)]
pub(super) struct Accepted {
    pub sent: Value,
    pub answer: Value,
}

/// What a guess had to become for the schema of one version of a CRD.
pub(super) struct Mended {
    crd: Arc<Crd>,
    version: String,
    guess: Value,
    sent: Value,
}

/// The applier's step for an object with these contents.
pub(super) fn apply(crd: &Arc<Crd>, version: &str, name: &str, contents: &Value) -> On<Apply> {
    let mut manifest = json!({
        "apiVersion": crd.api_version(version),
        "kind": crd.kind(),
        "metadata": {"name": name},
    });
    for (key, value) in contents.as_object().into_iter().flatten() {
        manifest[key] = value.clone();
    }
    let options = Apply {
        manager: Some(APPLIER.to_owned()),
        ..Apply::default()
    };
    On::manifest(manifest, options)
}

/// The dry-run of a new object.
pub(super) fn creation(crd: &Arc<Crd>, version: &str, contents: &Value) -> ReproStep {
    creation_of(crd, version, NEWCOMER, contents)
}

pub(super) fn creation_of(
    crd: &Arc<Crd>,
    version: &str,
    name: &str,
    contents: &Value,
) -> ReproStep {
    let action = apply(crd, version, name, contents);
    let step = ReproStep::new("The same manifest, for a new object", action);
    step.about(crd).dry_run()
}

/// What an applier sends of `object`.
pub(super) fn contents_of(object: &Value, schema: &Value) -> Value {
    let needs_status = schema["required"].items().contains(&json!("status"));
    let mut contents: JsonMap = object.as_object().cloned().unwrap_or_default();
    contents
        .retain(|key, _| !ENVELOPE.contains(&key.as_str()) && (key != "status" || needs_status));
    contents.into()
}

fn guesses(schema: &Value) -> [(ManifestSource, Value); 2] {
    let mut minimal = Builder::MINIMAL.build(schema);
    if let Some(keys) = minimal.as_object_mut()
        && let Some(spec) = schema["properties"].get("spec")
    {
        keys.entry("spec")
            .or_insert_with(|| Builder::MINIMAL.build(spec));
    }
    let search = Search { schema, pins: &[] };
    [
        (
            ManifestSource::Minimal,
            search.valid(minimal.clone()).unwrap_or(minimal),
        ),
        (ManifestSource::Filled, Builder::FILLED.build(schema)),
    ]
}

impl CrdRun<'_> {
    /// Repairs `guess` until the server accepts the dry-run that `step_for` makes of it. `key`
    /// stands for the guess in the cache of repairs.
    pub async fn repair(
        &mut self,
        key: String,
        version: &str,
        first_guess: Value,
        step_for: impl Fn(&Value) -> ReproStep,
    ) -> Result<Repaired, StepError> {
        if let Some(known) = self.repaired.get(&key) {
            return Ok(known.clone());
        }
        let crd = self.crd.clone();
        let schema = crd.schema(version);
        // Each round takes a request, and versions and installs often share a schema.
        let mut earlier = self.mended.iter();
        let earlier =
            earlier.find(|it| it.guess == first_guess && it.crd.schema(&it.version) == schema);
        let mut guess = earlier.map_or(&first_guess, |it| &it.sent).clone();
        let mut repair = Repair::new(schema);
        let mut result = Err(String::new());
        for round in 0..MAX_ROUNDS {
            let outcome = self.attempt(step_for(&guess)).await?.outcome;
            if let Some(answer) = outcome.object {
                if round > 0 {
                    self.mended.push(Mended {
                        crd: crd.clone(),
                        version: version.to_owned(),
                        guess: first_guess,
                        sent: guess.clone(),
                    });
                }
                result = Ok(Accepted {
                    sent: guess,
                    answer,
                });
                break;
            }
            if round == 0 {
                result = Err(self.brief_refusal(&outcome));
            }
            let mut fields: Vec<String> = blamed(&outcome).into_iter().map(|it| it.field).collect();
            if fields.is_empty() {
                fields.push(String::new());
            }
            if !repair.mend(&mut guess, &fields, outcome.message().unwrap_or_default()) {
                break;
            }
        }
        self.repaired.insert(key, result.clone());
        Ok(result)
    }

    /// Contents like `guess` that can create an object at `version`.
    pub async fn valid(&mut self, version: &str, guess: Value) -> Result<Repaired, StepError> {
        let crd = self.crd.clone();
        let step_for = |guess: &Value| creation(&crd, version, guess);
        self.repair(format!("{version} {guess}"), version, guess, step_for)
            .await
    }

    /// The contents as a user would rewrite them for `version`.
    pub async fn rewritten_for(
        &mut self,
        version: &str,
        contents: &Value,
    ) -> Result<Repaired, StepError> {
        let schema = self.crd.schema(version);
        let guess = contents_of(&adapt(contents, schema), schema);
        self.valid(version, guess).await
    }

    /// The manifests to try at `version`.
    pub async fn manifests(
        &mut self,
        version: &str,

        samples: &[Sample],
    ) -> Result<Vec<Manifest>, StepError> {
        let crd = self.crd.clone();
        let mut manifests = Vec::new();
        for (source, guess) in guesses(crd.schema(version)) {
            manifests.extend(self.generated(version, source, guess).await?);
        }
        for sample in samples.iter().filter(|sample| sample.is_of(&crd, version)) {
            manifests.extend(self.sample(version, sample).await?);
        }
        if self.phase == Phase::Release {
            let labels = manifests.iter().map(|it| it.source.label().to_owned());
            self.results
                .objects
                .insert(version.to_owned(), labels.collect());
        }
        Ok(manifests)
    }

    async fn generated(
        &mut self,
        version: &str,
        source: ManifestSource,
        guess: Value,
    ) -> Result<Option<Manifest>, StepError> {
        let contents = contents_of(&guess, self.crd.schema(version));
        match self.valid(version, contents).await? {
            Ok(accepted) => Ok(Some(Manifest {
                source,
                version: version.to_owned(),
                contents: accepted.sent,
                status: guess.get("status").cloned(),
            })),
            Err(refusal) => {
                let what = format!(
                    "a {} object at {version}{}",
                    source.label(),
                    self.of_release()
                );
                let reason = "none could be generated; give one with --samples";
                self.not_checked(what, format!("{reason}. The server said: {refusal}"));
                Ok(None)
            }
        }
    }

    async fn sample(
        &mut self,
        version: &str,
        sample: &Sample,
    ) -> Result<Option<Manifest>, StepError> {
        let contents = contents_of(&sample.manifest, self.crd.schema(version));
        let attempt = self
            .attempt(creation(&self.crd, version, &contents))
            .await?;
        if !attempt.succeeded() {
            let what = format!("{}{}", sample.label, self.of_release());
            let refusal = self.brief_refusal(&attempt.outcome);
            self.not_checked(what, format!("it is not valid: {refusal}"));
            return Ok(None);
        }
        Ok(Some(Manifest {
            source: ManifestSource::Sample(sample.label.clone()),
            version: version.to_owned(),
            contents,
            status: sample.manifest.get("status").cloned(),
        }))
    }

    fn of_release(&self) -> &'static str {
        match self.phase {
            Phase::Before => " under the old release",
            Phase::Release | Phase::Rollback => "",
        }
    }
}
