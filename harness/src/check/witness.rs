//! The steps that led to a sighting, and smaller versions of them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{compare::ENVELOPE, crd::Crd, generate::narrow};
use crate::model::{FieldPath, Json, split_api_version};

/// What an act is for. A finding may turn out not to need some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Essential,
    /// Installs from before the object was written.
    Prehistory,
    SecondManager,
    StatusWriter,
    /// The writes of an earlier examination.
    Examination,
}

#[derive(Clone, Debug)]
pub(super) struct Act {
    pub part: Part,
    /// As a scenario has it.
    pub step: Value,
    /// The CRD that the step's `file` stands for, or else the one in force.
    pub crd: Option<Arc<Crd>>,
}

impl Act {
    pub fn new(name: impl Into<String>, verb: &str, keys: Value, crd: Option<&Arc<Crd>>) -> Self {
        Self {
            part: Part::Essential,
            step: json!({"name": name.into(), verb: keys}),
            crd: crd.cloned(),
        }
    }

    pub fn of(self, part: Part) -> Self {
        Self { part, ..self }
    }

    pub fn expecting(&self, expect: Value) -> Self {
        let mut act = self.clone();
        act.step["expect"] = expect;
        act
    }

    pub fn installed_file(&self) -> Option<(&str, &Crd)> {
        self.step["apply"]["file"].as_str().zip(self.crd.as_deref())
    }

    fn narrow(&mut self, path: &FieldPath) {
        let Some(crd) = &self.crd else { return };
        let schema_of = |keys: &Value| crd.schema(split_api_version(keys["apiVersion"].text()).1);
        if let Some(manifest) = self.step.pointer_mut("/apply/manifest") {
            let narrowed = narrow(manifest, schema_of(manifest), path);
            let contents = narrowed.as_object().into_iter().flatten();
            let envelope = ENVELOPE.iter().map(|key| (*key, manifest[key].clone()));
            *manifest = envelope
                .chain(
                    contents
                        .filter(|(key, _)| !ENVELOPE.contains(&key.as_str()))
                        .map(|(key, value)| (key.as_str(), value.clone())),
                )
                .collect();
        } else if self.part == Part::StatusWriter {
            let patch = &mut self.step["patch"];
            patch["merge"] = narrow(&patch["merge"], schema_of(patch), path);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Witness {
    /// The last one's `expect` describes the fault.
    pub acts: Vec<Act>,
    /// Where in the object the fault is.
    pub path: FieldPath,
    /// The parts without which the expectation would hold for another reason.
    pub needs: Vec<Part>,
    /// The CRDs that its clients install.
    pub bundle: Vec<Arc<Crd>>,
}

/// A way to make a witness smaller.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    Without(Part),
    OtherFields,
}

impl Witness {
    pub fn size(&self) -> usize {
        self.acts.iter().map(|act| act.step.to_string().len()).sum()
    }

    /// The cuts that would change it.
    pub fn cuts(&self) -> Vec<Cut> {
        let parts = [
            Part::Prehistory,
            Part::Examination,
            Part::SecondManager,
            Part::StatusWriter,
        ]
        .into_iter();
        let cuts = parts
            .filter(|part| !self.needs.contains(part))
            .map(Cut::Without)
            .chain([Cut::OtherFields]);
        cuts.filter(|cut| self.cut(&[*cut]).size() < self.size())
            .collect()
    }

    pub fn cut(&self, cuts: &[Cut]) -> Self {
        let mut smaller = self.clone();
        for cut in cuts {
            match cut {
                Cut::Without(part) => smaller.acts.retain(|act| act.part != *part),
                Cut::OtherFields => smaller
                    .acts
                    .iter_mut()
                    .for_each(|act| act.narrow(&self.path)),
            }
        }
        smaller
    }
}
