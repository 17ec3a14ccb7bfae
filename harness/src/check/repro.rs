//! The steps that reproduce a violation, and smaller versions of them.

use std::sync::Arc;

use serde_json::Value;

use super::{compare::ENVELOPE, crd::Crd, generate::narrow};
use crate::{
    model::{FieldPath, Json, JsonMap, split_api_version},
    record::Outcome,
    scenario::{
        Step,
        expect::{Condition, Expect},
        verbs::{Action, Target},
    },
};

/// What a step is there for. A violation may turn out not to need some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Essential,
    /// Installs from before the object was written.
    EarlierRelease,
    SecondManager,
    StatusWriter,
    /// The writes of an earlier examination.
    Examination,
}

#[derive(Clone, Debug)]
pub(super) struct ReproStep {
    pub step: Step,
    pub purpose: Purpose,
    /// The CRD that the step installs, or else the one whose object it writes.
    crd: Option<Arc<Crd>>,
}

/// A step, and what came of it.
pub(super) struct Attempt {
    pub step: ReproStep,
    pub outcome: Outcome,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        self.outcome.succeeded()
    }

    /// `None` if the server refused.
    pub fn object(&self) -> Option<&Value> {
        self.outcome.object.as_ref()
    }
}

impl ReproStep {
    pub fn new(name: impl Into<String>, action: impl Into<Action>) -> Self {
        let mut step = Step::new(action);
        step.name = Some(name.into());
        Self {
            step,
            purpose: Purpose::Essential,
            crd: None,
        }
    }

    pub fn name(&self) -> &str {
        self.step.name.as_deref().unwrap_or_default()
    }

    pub fn about(self, crd: &Arc<Crd>) -> Self {
        Self {
            crd: Some(crd.clone()),
            ..self
        }
    }

    pub fn serving(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    pub fn expecting(&self, conditions: impl IntoIterator<Item = Condition>) -> Self {
        let mut copy = self.clone();
        copy.step.expect = Expect::all(conditions);
        copy
    }

    pub fn expecting_anything(&self) -> Self {
        let mut copy = self.clone();
        copy.step.expect = Expect::Any;
        copy
    }

    pub fn dry_run(&self) -> Self {
        let mut copy = self.clone();
        match &mut copy.step.action {
            Action::Apply(apply) => apply.options.dry_run = true,
            Action::Patch(patch) => patch.options.dry_run = true,
            _ => {}
        }
        copy
    }

    /// The file that it installs, and the CRD that belongs in there.
    pub fn installed_file(&self) -> Option<(&str, &Crd)> {
        let Action::Apply(apply) = &self.step.action else {
            return None;
        };
        let Target::File { path, .. } = &apply.target else {
            return None;
        };
        Some((path, self.crd.as_deref()?))
    }

    pub fn starts_converter(&self) -> bool {
        matches!(self.step.action, Action::ConversionWebhook(_))
    }

    pub fn writes_status_subresource(&self) -> bool {
        matches!(&self.step.action, Action::Patch(it) if it.options.subresource.as_deref() == Some("status"))
    }

    pub fn rename_object(&mut self, old: &str, new: &str) {
        let objects = match &mut self.step.action {
            Action::Apply(apply) => &mut apply.objects,
            Action::Patch(patch) => &mut patch.objects,
            Action::Get(get) => &mut get.objects,
            Action::Request(request) => {
                if let Some(collection) = request.path.strip_suffix(old) {
                    request.path = format!("{collection}{new}");
                }
                return;
            }
            _ => return,
        };
        if let [object] = &objects[..]
            && object.name() == old
        {
            Arc::make_mut(objects)[0]["metadata"]["name"] = new.into();
        }
    }

    /// Leaves in what it writes only the required fields and the way to `path`.
    fn narrow(&mut self, path: &FieldPath) {
        let Some(crd) = &self.crd else { return };
        let schema_of = |object: &Value| crd.schema(split_api_version(object.api_version()).1);
        match &mut self.step.action {
            Action::Apply(apply) if matches!(apply.target, Target::Manifest) => {
                let narrowed = |it: &Value| with_envelope_of(it, &narrow(it, schema_of(it), path));
                apply.objects = apply.objects.iter().map(narrowed).collect();
            }
            Action::Patch(patch) if self.purpose == Purpose::StatusWriter => {
                if let (Some(merge), [object]) = (&mut patch.options.merge, &patch.objects[..]) {
                    *merge = narrow(merge, schema_of(object), path);
                }
            }
            _ => {}
        }
    }
}

fn with_envelope_of(manifest: &Value, contents: &Value) -> Value {
    let mut whole = JsonMap::new();
    for key in ENVELOPE {
        whole.insert(key.to_owned(), manifest[key].clone());
    }
    for (key, value) in contents.as_object().into_iter().flatten() {
        whole.entry(key).or_insert_with(|| value.clone());
    }
    whole.into()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Repro {
    /// The last one's `expect` describes the violation.
    pub steps: Vec<ReproStep>,
    /// Where in the object the violation is. `None` if the object has nothing to spare.
    pub path: Option<FieldPath>,
    /// The steps without which the expectation would hold for another reason.
    pub needs: Vec<Purpose>,
    /// The CRDs that its clients install.
    pub bundle: Vec<Arc<Crd>>,
}

/// What a smaller repro leaves out.
#[derive(Clone, Copy)]
pub(super) enum Without {
    Steps(Purpose),
    OtherFields,
}

impl Repro {
    /// The steps as a scenario has them.
    pub fn written(&self) -> Vec<Value> {
        self.steps.iter().map(|it| Value::from(&it.step)).collect()
    }

    pub fn size(&self) -> usize {
        self.written().iter().map(|it| it.to_string().len()).sum()
    }

    /// The ways in which it can be made smaller.
    pub fn reductions(&self) -> Vec<Without> {
        let optional = [
            Purpose::EarlierRelease,
            Purpose::Examination,
            Purpose::SecondManager,
            Purpose::StatusWriter,
        ];
        let needless = optional.into_iter().filter(|it| !self.needs.contains(it));
        let candidates = needless.map(Without::Steps).chain([Without::OtherFields]);
        let size = self.size();
        candidates
            .filter(|it| self.reduced(&[*it]).size() < size)
            .collect()
    }

    pub fn reduced(&self, reductions: &[Without]) -> Self {
        let mut smaller = self.clone();
        for reduction in reductions {
            match reduction {
                Without::Steps(purpose) => smaller.steps.retain(|step| step.purpose != *purpose),
                Without::OtherFields => {
                    if let Some(path) = &self.path {
                        smaller.steps.iter_mut().for_each(|step| step.narrow(path));
                    }
                }
            }
        }
        smaller
    }
}
