//! One CRD on one cluster: what has been done to it, and what has been seen.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use regex::Regex;

use serde_json::{Value, json};

use super::{
    compare::expect_at,
    crd::Crd,
    finding::{Evidence, Gap, Sighting, blamed, general},
    rule::{Rule, Severity},
    witness::{Act, Part, Witness},
};
use crate::{
    model::{FieldPath, Json},
    runner::Driver,
    steps::StepError,
    support::pattern,
    transcript::Outcome,
};

/// The fixture that every conversion webhook is pointed at.
pub(super) const CONVERTER: &str = "converter";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// Under the old release, whose own faults are found by checking it alone.
    Before,
    Release,
    Rollback,
}

/// Who saw something, and how much it counts.
pub(super) struct Observer<'a> {
    /// The object whose acts led to it, if any.
    pub object: Option<&'a str>,
    pub versions: String,
    pub severity: Severity,
}

pub(super) struct Lab<'a> {
    driver: &'a Driver<'a>,
    /// The CRD in force.
    pub crd: Arc<Crd>,
    pub phase: Phase,
    /// Whether either release has a conversion webhook, so that versions may name a field differently.
    pub has_webhook: bool,
    pub evidence: Evidence,
    /// The acts that changed something, each with the object that it was for.
    journal: Vec<(Option<String>, Act)>,
    /// What guesses were repaired to under this CRD.
    pub repaired: HashMap<String, Result<(Value, Value), String>>,
}

impl<'a> Lab<'a> {
    pub fn new(driver: &'a Driver<'a>, crd: &Arc<Crd>, has_webhook: bool) -> Self {
        let (evidence, journal, repaired) = Default::default();
        Self {
            driver,
            crd: crd.clone(),
            phase: Phase::Before,
            has_webhook,
            evidence,
            journal,
            repaired,
        }
    }

    /// Runs an act that changes nothing.
    pub async fn ask(&self, act: &Act) -> Result<Outcome, StepError> {
        let Some((_, crd)) = act.installed_file() else {
            return self.driver.run_one(&act.step).await;
        };
        let [url, bundle] =
            ["url", "caBundle"].map(|key| self.driver.reference(&format!("{CONVERTER}.{key}")));
        let manifest = crd.pointed_at(url.as_str().unwrap_or(super::crd::NOWHERE), bundle.as_str());
        self.driver
            .run_one(
                &json!({"apply": {"manifest": manifest, "manager": "installer", "force": true}}),
            )
            .await
    }

    /// Takes note of an act that changed `object`, or without one the cluster.
    pub fn remember(&mut self, object: Option<&str>, act: Act) {
        self.journal.push((object.map(str::to_owned), act));
    }

    pub async fn perform(&mut self, object: Option<&str>, act: &Act) -> Result<Outcome, StepError> {
        let outcome = self.ask(act).await?;
        if outcome.succeeded() {
            self.remember(object, act.clone());
        }
        Ok(outcome)
    }

    /// The error is the act and its refusal.
    pub async fn install(
        &mut self,
        name: &str,
        file: &str,
        crd: &Arc<Crd>,
    ) -> Result<Result<(), Box<(Act, Outcome)>>, StepError> {
        let act = Act::new(
            name,
            "apply",
            json!({"file": file, "manager": "installer", "force": true}),
            Some(crd),
        );
        let outcome = self.perform(None, &act).await?;
        if !outcome.succeeded() {
            return Ok(Err(Box::new((act, outcome))));
        }
        self.crd = crd.clone();
        self.repaired.clear();
        Ok(Ok(()))
    }

    pub fn words(&self, outcome: &Outcome) -> String {
        unnumbered(
            &self
                .driver
                .masked(outcome.message.as_deref().unwrap_or_default()),
        )
    }

    pub fn skip(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.evidence.gaps.insert(Gap {
            crd: self.crd.name().to_owned(),
            what: what.into(),
            reason: reason.into(),
        });
    }

    fn witness(&self, object: Option<&str>, last: Vec<Act>, path: FieldPath) -> Witness {
        let concerned = self
            .journal
            .iter()
            .filter(|(owner, _)| owner.is_none() || owner.as_deref() == object);
        let (owners, mut acts): (Vec<_>, Vec<_>) =
            concerned.map(|(owner, act)| (owner, act.clone())).unzip();
        let birth = owners
            .iter()
            .position(|owner| owner.is_some())
            .unwrap_or(acts.len());
        let in_force = acts[..birth]
            .iter()
            .rposition(|act| act.installed_file().is_some())
            .unwrap_or(0);
        for act in acts[..in_force]
            .iter_mut()
            .filter(|act| act.step.get("conversionWebhook").is_none())
        {
            act.part = Part::Prehistory;
        }
        acts.extend(last.into_iter().map(|act| act.of(Part::Essential)));
        for keys in acts
            .iter_mut()
            .filter_map(|act| act.step.as_object_mut())
            .flat_map(|step| step.values_mut())
        {
            for place in ["/name", "/manifest/metadata/name"] {
                if let Some(Value::String(name)) = keys
                    .pointer_mut(place)
                    .filter(|name| name.as_str() == object)
                {
                    *name = unnumbered(name);
                }
            }
        }
        let is_in_status =
            path.is_inside(&FieldPath::default().field("status")) || path.to_string() == ".status";
        Witness {
            acts,
            needs: Vec::from_iter(is_in_status.then_some(Part::StatusWriter)),
            path,
            bundle: Vec::new(),
        }
    }

    /// `last` are the acts that show it, after those that have been remembered.
    pub fn sight(
        &mut self,
        by: &Observer<'_>,
        rule: Rule,
        message: String,
        last: Vec<Act>,
        path: FieldPath,
    ) -> Option<&mut Sighting> {
        if self.phase == Phase::Before {
            return None;
        }
        let sighting = Sighting {
            crd: self.crd.name().to_owned(),
            rule,
            severity: by.severity,
            is_rollback: self.phase == Phase::Rollback,
            is_preexisting: false,
            ignored_because: None,
            versions: by.versions.clone(),
            field: (!path.segments().is_empty()).then(|| general(&path.to_string())),
            cause: String::new(),
            message,
            witness: self.witness(by.object, last, path),
        };
        self.evidence.sightings.push(sighting);
        self.evidence.sightings.last_mut()
    }

    /// The server refused `act`.
    pub fn sight_refusal(&mut self, by: &Observer<'_>, rule: Rule, act: &Act, outcome: &Outcome) {
        let (message, code) = (self.words(outcome), outcome.code.map(|code| code.as_u16()));
        let is_nulled = |(field, _): &(String, String)| {
            message.contains(&format!(
                r#"{} in body must be of type object: "null""#,
                &field[1..]
            ))
        };
        let (nulled, fields): (Vec<_>, Vec<_>) = blamed(outcome).into_iter().partition(is_nulled);
        for (field, _) in &nulled {
            let what = format!(
                "{} ({})",
                act.step["name"].text().to_lowercase(),
                by.versions
            );
            self.skip(
                what,
                format!("apply turned the empty {field} into null, as it can with any CRD"),
            );
        }
        if fields.is_empty() && nulled.is_empty() {
            let cause = message.rsplit(": ").next().unwrap_or_default();
            let expect = json!({"code": code, "message": cause});
            self.sight(
                by,
                rule,
                message.clone(),
                vec![act.expecting(expect)],
                FieldPath::default(),
            );
        }
        for (mut field, cause) in fields {
            // Up to 1.30, an error from the status subresource leaves `status` out.
            if act.step["patch"]["subresource"] == "status" && !field.starts_with(".status") {
                field.insert_str(0, ".status");
            }
            let name = field.rsplit('.').next().unwrap_or_default();
            let name = name.split('[').next().unwrap_or_default();
            // A Status's reason, such as FieldValueRequired, is not in its message.
            let said = if message.contains(&cause) {
                json!([name, cause])
            } else {
                json!(name)
            };
            let (last, path) = (
                act.expecting(json!({"code": code, "message": said})),
                field.parse().unwrap_or_default(),
            );
            if let Some(sighting) = self.sight(by, rule, message.clone(), vec![last], path) {
                (sighting.field, sighting.cause) = (Some(general(&field)), cause);
            }
        }
    }

    /// Of several `undeclared` fields the server names those that it meets first in a Go map, so this names all.
    pub fn sight_refused_apply(
        &mut self,
        by: &Observer<'_>,
        rule: Rule,
        (act, outcome): (&Act, &Outcome),
        undeclared: Vec<FieldPath>,
    ) {
        const CAUSE: &str = "field not declared in schema";
        let fields: BTreeMap<_, _> = undeclared
            .into_iter()
            .rev()
            .map(|path| (general(&path.to_string()), path))
            .collect();
        let named = blamed(outcome);
        let is_explained = named
            .iter()
            .all(|(field, cause)| cause == CAUSE && fields.contains_key(&general(field)));
        let Some(first) = fields
            .values()
            .next()
            .filter(|_| fields.len() > 1 && !named.is_empty() && is_explained)
        else {
            return self.sight_refusal(by, rule, act, outcome);
        };
        let message = format!("{first}: {CAUSE} (the server names any of these fields)");
        let said = |field: &String| json!({"message": format!("{}: {CAUSE}", field.rsplit(['.', ']']).next().unwrap_or_default())});
        let last = act.expecting(json!({"oneOf": fields.keys().map(said).collect::<Value>()}));
        for path in fields.values() {
            if let Some(sighting) =
                self.sight(by, rule, message.clone(), vec![last.clone()], path.clone())
            {
                sighting.cause = CAUSE.to_owned();
            }
        }
    }

    /// The last of `acts` gave `after`, which is wrong at `paths` given `before`.
    pub fn sight_contents(
        &mut self,
        by: &Observer<'_>,
        rule: Rule,
        acts: &[&Act],
        (before, after): (&Value, &Value),
        paths: Vec<FieldPath>,
    ) {
        let Some((last, earlier)) = acts.split_last() else {
            return;
        };
        for path in paths {
            let [old, new] =
                [before, after].map(|object| path.get(object).map_or("absent".to_owned(), brief));
            let message = match rule {
                Rule::FieldStays => format!("{path} is not in the manifest, and is still {new}"),
                Rule::DryRunDisagrees => {
                    format!("{path} is {old} in the dry-run, and {new} after the write")
                }
                _ => format!("{path} was {old}, and is {new}"),
            };
            let earlier = earlier.iter().map(|act| (*act).clone());
            self.sight(
                by,
                rule,
                message,
                earlier
                    .chain([last.expecting(expect_at(after, &path))])
                    .collect(),
                path,
            );
        }
    }

    /// `act` turned `before` into `after`.
    pub fn sight_erasure(
        &mut self,
        by: &Observer<'_>,
        act: &Act,
        (before, after): (&Value, &Value),
        appliers: &[&str],
    ) {
        let erased = crate::model::owners::erased(before, after, appliers);
        if erased.is_empty() {
            return;
        }
        let mut left: Vec<&str> = after["metadata"]["managedFields"]
            .items()
            .iter()
            .map(|it| it["manager"].text())
            .collect();
        left.sort_unstable();
        left.dedup();
        let message = format!(
            "the write succeeds, and managedFields loses {}",
            erased.join(", ")
        );
        let last = act.expecting(json!({"managers": left}));
        if let Some(sighting) = self.sight(
            by,
            Rule::OwnershipErased,
            message,
            vec![last],
            FieldPath::default(),
        ) && !erased
            .iter()
            .any(|owner| owner.starts_with(super::trial::APPLIER))
        {
            sighting.witness.needs = vec![Part::SecondManager, Part::StatusWriter];
        }
    }
}

/// Which trial met a fault does not matter.
fn unnumbered(text: &str) -> String {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bexample-[0-9]+\b"));
    NUMBERED.replace_all(text, "example").into_owned()
}

fn brief(value: &Value) -> String {
    const MAX_BYTES: usize = 60;
    let text = value.to_string();
    if text.len() > MAX_BYTES {
        format!("{}…", &text[..text.floor_char_boundary(MAX_BYTES)])
    } else {
        text
    }
}
