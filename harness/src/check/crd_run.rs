//! One CRD on one cluster: what has been done to it, and what has been found.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    aim::Aim,
    blame::{blamed, brief, for_every_item},
    converter::CONVERTER,
    crd::{Crd, NOWHERE},
    finding::{NotChecked, Results},
    manifest::{Mended, Repaired},
    repro::{Attempt, Purpose, Repro, ReproStep},
    rules::{Rule, Severity},
    violation::{Versions, Violation},
};
use crate::{
    explore::Driver,
    model::{FieldPath, Segment},
    record::Outcome,
    scenario::verbs::{Apply, On},
    steps::StepError,
    support::pattern,
};

/// Below this size no limit of the server's is near, so a CRD's descriptions make no difference.
const SMALL_CRD_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// Under the old release, whose own violations are found by checking it alone.
    Before,
    Release,
    Rollback,
}

/// What a violation would be about, and how much it would count.
#[derive(Clone)]
pub(super) struct Subject {
    /// The name of the stored object, if it is about one.
    pub object: Option<String>,
    pub versions: Versions,
    pub severity: Severity,
    pub is_sample: bool,
}

impl Subject {
    /// The CRD itself, or one of its versions.
    pub fn crd(version: Option<&str>) -> Self {
        Self {
            object: None,
            versions: version.map_or(Versions::None, |it| Versions::One(it.to_owned())),
            severity: Severity::Error,
            is_sample: false,
        }
    }

    pub fn lowered_to_note(self) -> Self {
        self.lowered_to_note_if(true)
    }

    pub fn lowered_to_note_if(mut self, is_expected: bool) -> Self {
        if is_expected {
            self.severity = Severity::Note;
        }
        self
    }
}

pub(super) struct CrdRun<'a> {
    driver: &'a Driver<'a>,
    /// The CRD in force.
    pub crd: Arc<Crd>,
    pub phase: Phase,
    /// Whether either release has a conversion webhook, so that versions may name a field
    /// differently.
    pub has_webhook: bool,
    pub results: Results,
    /// What the object at hand was made for.
    pub aim: Option<Aim>,
    /// The steps that changed something, each with the object that it was for.
    history: Vec<(Option<String>, ReproStep)>,
    /// What guesses were repaired to under this CRD.
    pub repaired: HashMap<String, Repaired>,
    /// The repairs that took several rounds, under any CRD so far.
    pub mended: Vec<Mended>,
}

impl<'a> CrdRun<'a> {
    pub fn new(driver: &'a Driver<'a>, crd: &Arc<Crd>, has_webhook: bool) -> Self {
        Self {
            driver,
            crd: crd.clone(),
            phase: Phase::Before,
            has_webhook,
            results: Results::default(),
            aim: None,
            history: Vec::new(),
            repaired: HashMap::new(),
            mended: Vec::new(),
        }
    }

    /// Runs a step, and leaves it out of later repros.
    pub async fn attempt(&self, step: ReproStep) -> Result<Attempt, StepError> {
        let outcome = self.driver.run_one(&step.step).await?;
        Ok(Attempt { step, outcome })
    }

    /// Takes note of a step that changed `object`, or without one the cluster.
    pub fn remember(&mut self, object: Option<&str>, step: ReproStep) {
        self.history.push((object.map(str::to_owned), step));
    }

    /// Runs a step, and remembers it if it succeeds.
    pub async fn perform(
        &mut self,
        object: Option<&str>,
        step: ReproStep,
    ) -> Result<Attempt, StepError> {
        let attempt = self.attempt(step).await?;
        if attempt.succeeded() {
            self.remember(object, attempt.step.clone());
        }
        Ok(attempt)
    }

    /// A repro keeps the CRD in `file`.
    pub fn installation(&self, name: &str, file: &str, crd: &Arc<Crd>) -> ReproStep {
        let url = self.driver.reference(&format!("{CONVERTER}.url"));
        let ca_bundle = self.driver.reference(&format!("{CONVERTER}.caBundle"));
        let mut manifest = Crd(crd.pointed_at(url.as_str().unwrap_or(NOWHERE), ca_bundle.as_str()));
        if manifest.0.to_string().len() < SMALL_CRD_BYTES {
            manifest = manifest.undescribed();
        }
        let options = Apply {
            manager: Some("installer".to_owned()),
            force: true,
            ..Apply::default()
        };
        ReproStep::new(name, On::in_file(file, manifest.0, options)).about(crd)
    }

    pub async fn install_old(&mut self, old: &Arc<Crd>) -> Result<Attempt, StepError> {
        self.install("Install the old release", "old.yaml", old)
            .await
    }

    pub async fn install_new(&mut self, new: &Arc<Crd>) -> Result<Attempt, StepError> {
        self.install("Upgrade to the new release", "new.yaml", new)
            .await
    }

    pub async fn install(
        &mut self,
        name: &str,
        file: &str,
        crd: &Arc<Crd>,
    ) -> Result<Attempt, StepError> {
        let attempt = self
            .perform(None, self.installation(name, file, crd))
            .await?;
        if attempt.succeeded() {
            self.crd = crd.clone();
            self.repaired.clear();
        }
        Ok(attempt)
    }

    /// What the server said, the same on every run and for every object.
    pub fn message(&self, outcome: &Outcome) -> String {
        self.masked(outcome.message().unwrap_or_default())
    }

    pub fn masked(&self, text: &str) -> String {
        unnumbered(&self.driver.masked(text))
    }

    /// The first thing that the server objects to.
    pub fn brief_refusal(&self, outcome: &Outcome) -> String {
        match blamed(outcome).first() {
            Some(blame) => format!("{}: {}", blame.field, brief(&self.masked(&blame.said))),
            None => {
                let message = self.message(outcome);
                brief(
                    message
                        .split_once(" is invalid: ")
                        .map_or(message.as_str(), |it| it.1)
                        .trim_start_matches("<nil>: "),
                )
            }
        }
    }

    /// One reason is enough for each thing.
    pub fn not_checked(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        let (what, lines) = (what.into(), &mut self.results.not_checked);
        if lines.iter().all(|it| it.what != what) {
            lines.insert(NotChecked {
                crd: self.crd.name().to_owned(),
                what,
                reason: reason.into(),
            });
        }
    }

    /// `last` are the steps that show it, after those that have been remembered.
    pub fn violation(
        &self,
        subject: &Subject,
        rule: Rule,
        message: String,
        last: Vec<ReproStep>,
        path: FieldPath,
    ) -> Violation {
        let is_at_a_field = !path.segments().is_empty();
        let field = is_at_a_field.then(|| for_every_item(&path.to_string()));
        let repro = self.repro(subject.object.as_deref(), last, path);
        Violation {
            severity: subject.severity,
            is_rollback: self.phase == Phase::Rollback,
            versions: subject.versions.clone(),
            field,
            aim: self.aim.clone(),
            is_of_a_sample: subject.is_sample,
            ..Violation::new(self.crd.name(), rule, message, repro)
        }
    }

    pub fn report(&mut self, violation: Violation) {
        if self.phase != Phase::Before {
            self.results.violations.push(violation);
        }
    }

    fn repro(&self, object: Option<&str>, last: Vec<ReproStep>, path: FieldPath) -> Repro {
        let mut steps = self.history_of(object);
        steps.extend(last.into_iter().map(|it| it.serving(Purpose::Essential)));
        if let Some(name) = object {
            for step in &mut steps {
                step.rename_object(name, &unnumbered(name));
            }
        }
        let mut needs = Vec::new();
        if matches!(path.segments(), [Segment::Field(first), ..] if first == "status") {
            needs.push(Purpose::StatusWriter);
        }
        Repro {
            steps,
            needs,
            path: self.aim.is_none().then_some(path),
            bundle: Vec::new(),
        }
    }

    /// The remembered steps that concern `object` or the whole cluster.
    fn history_of(&self, object: Option<&str>) -> Vec<ReproStep> {
        let mut steps = Vec::new();
        let mut object_exists = false;
        // The last install from before the object's first write.
        let mut first_needed = 0;
        for (owner, step) in &self.history {
            if owner.is_some() && owner.as_deref() != object {
                continue;
            }
            object_exists |= owner.is_some();
            if !object_exists && step.installed_file().is_some() {
                first_needed = steps.len();
            }
            steps.push(step.clone());
        }
        for step in &mut steps[..first_needed] {
            if !step.starts_converter() {
                step.purpose = Purpose::EarlierRelease;
            }
        }
        steps
    }
}

/// Which of the stored objects showed a violation does not matter.
fn unnumbered(text: &str) -> String {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bexample-[0-9]+\b"));
    NUMBERED.replace_all(text, "example").into_owned()
}
