//! The trials for a change to a schema.

use serde_json::{Value, json};

use super::{
    Ask, Likelihood, Target, Trial, edit, far_fetched,
    prose::Prose,
    witness::{self, Question},
};
use crate::{
    check::{
        change::{Change, Kind, Verdict},
        generate::{Pin, always_holds, cel, flaws, plain, sized},
        manifest::contents_of,
        schema::{
            FIRST_KEY, LIST_TYPE, SchemaPath, has_unique_items, is_atomic, is_required, member,
            schema_at,
        },
    },
    model::{FieldPath, Json},
};

const NO_OBJECT: &str = "no valid object with this field was found; give one with --samples";
const NO_WITNESS: &str = "no value was found that only the old release accepts";
const NO_EDIT: &str = "no edit was found that only the old release accepts";

/// `None` if nothing can be aimed at such a change.
pub(super) fn trials(
    target: &Target,
    change: &Change,
    path: &SchemaPath,
    described: &Value,
) -> Option<(Vec<Trial>, Verdict)> {
    let place = path.first();
    let is_always_set = is_required(
        schema_at(&target.old, &path.parent().first()),
        path.last_name(),
    ) && schema_at(&target.old, &place).get("default").is_none();
    let field = Field {
        target,
        is_required: change.kind == Kind::Required,
        old: schema_at(&target.old, &place),
        new: schema_at(&target.new, &place),
        prose: Prose::at(described, &place),
        is_in_status: path.is_in_status(),
        place,
    };
    let as_before =
        |what: &str| Verdict::Harmless(format!("an object {what} is treated as before"));
    let (trials, if_quiet) = match &change.kind {
        Kind::Required => (field.absent(), Verdict::not_checked(NO_WITNESS)),
        Kind::Default if is_always_set => {
            return Some((
                Vec::new(),
                Verdict::harmless("the old release required the field"),
            ));
        }
        Kind::Default => (field.absent(), as_before("without the field")),
        Kind::FieldRemoved => (
            field.holding(plain(field.old, 0)),
            as_before("with the field"),
        ),
        Kind::Closed => (field.with_unnamed_key(), as_before("with other keys")),
        Kind::Topology => (field.shared(), as_before("that shrinks or is shared")),
        Kind::Keyword { key, .. } => return Some(field.refused(&field.question(key, None))),
        Kind::Rule { rule, .. } => {
            // The server is asked all the same, and a refusal outweighs the proof.
            let (trials, mut if_quiet) = field.against_rule(rule);
            if always_holds(rule, field.old, field.new) {
                if_quiet = Verdict::harmless("it holds for all that the old release accepts");
            }
            return Some((trials, if_quiet));
        }
        _ => return None,
    };
    if trials.is_empty() {
        return Some((trials, Verdict::not_checked(NO_OBJECT)));
    }
    Some((trials, if_quiet))
}

/// The changed field, at its first place in an object.
struct Field<'a> {
    target: &'a Target,
    is_required: bool,
    place: FieldPath,
    old: &'a Value,
    new: &'a Value,
    prose: Prose<'a>,
    is_in_status: bool,
}

impl<'a> Field<'a> {
    fn question(&self, breaks: &'a str, rule: Option<&'a Value>) -> Question<'a> {
        Question {
            old: self.old,
            new: self.new,
            breaks,
            rule,
            prose: self.prose,
            offers: self.prose.offers(self.new),
            is_nested: self.place.segments().len() > 1,
        }
    }

    fn object_with(&self, value: Value) -> Option<Value> {
        let pins = [Pin::Is(self.place.clone(), value)];
        self.target.object(&pins, &self.place)
    }

    fn absent(&self) -> Vec<Trial> {
        let pins = [Pin::Lacks(self.place.clone())];
        let object = self.target.object(&pins, &self.place);
        let likelihood = match self.prose.against_absence() {
            _ if !self.is_required => Likelihood::Plausible,
            Some(sentence) => Likelihood::RuledOut(sentence),
            None => Likelihood::far_fetched_if(far_fetched::without(&self.target.old, &self.place)),
        };
        object.map_or_else(Vec::new, |it| self.stored_and_new(&it, likelihood))
    }

    fn holding(&self, value: Value) -> Vec<Trial> {
        let object = self.object_with(value);
        Vec::from_iter(object.map(|it| self.target.trial(&it, &self.place)))
    }

    fn with_unnamed_key(&self) -> Vec<Trial> {
        let entry = match member(self.old, FIRST_KEY) {
            Value::Null => json!("one"),
            declared => plain(declared, 0),
        };
        let mut value = plain(self.old, 0);
        if let Some(fields) = value.as_object_mut() {
            fields.insert(FIRST_KEY.to_owned(), entry);
        }
        self.holding(value)
    }

    /// Ratcheting lets a stored value stay, so the object is edited too. A status cannot be created,
    /// so it is also written to an object that has none.
    fn stored_and_new(&self, object: &Value, likelihood: Likelihood) -> Vec<Trial> {
        let mut stored = Trial {
            likelihood,
            ..self.target.trial(object, &self.place)
        };
        let mut trials = Vec::new();
        if let Some(status) = &stored.status {
            trials.push(Trial {
                status: None,
                asks: vec![Ask::FirstStatus(json!({"status": status}))],
                ..stored.clone()
            });
        }
        if stored.likelihood != Likelihood::FarFetched {
            stored
                .asks
                .extend(edit::beside(self.target, object, &self.place));
        }
        trials.push(stored);
        trials
    }

    /// Objects with a value that the new release refuses, or may.
    fn refused(&self, question: &Question<'_>) -> (Vec<Trial>, Verdict) {
        let found = witness::values(question);

        let mut trials = Vec::new();
        let mut embedded = 0;
        for value in found.candidates.iter() {
            if embedded == found.wanted {
                break;
            }
            let likelihood = Likelihood::of_value(value, question);
            if let Some(object) = self.object_with(value.clone()) {
                let overflows = question.breaks == "format"
                    && value.is_number()
                    && question.is_answered_by(value);
                let made = self.stored_and_new(&object, likelihood).into_iter();
                trials.extend(made.map(|trial| Trial { overflows, ..trial }));
                embedded += 1;
            }
        }
        let if_quiet = if found.is_exhaustive && embedded == found.candidates.len() {
            Verdict::harmless("the server takes each value that the old release did")
        } else if embedded == 0 && !found.candidates.is_empty() {
            Verdict::not_checked(NO_OBJECT)
        } else {
            Verdict::not_checked(NO_WITNESS)
        };
        (trials, if_quiet)
    }

    fn against_rule(&self, rule: &'a Value) -> (Vec<Trial>, Verdict) {
        let question = self.question(rule["rule"].text(), Some(rule));
        if !cel::is_transition(rule) {
            return self.refused(&question);
        }
        let found = witness::edits(&question);
        let edits = found.candidates.iter();
        let edits = edits.filter_map(|(before, after)| self.edited(before, after, &question));
        let mut trials: Vec<Trial> = edits.take(found.wanted).collect();
        if rule["optionalOldSelf"] == true {
            trials.extend(self.refused(&question).0);
        }
        (trials, Verdict::not_checked(NO_EDIT))
    }

    fn edited(&self, before: &Value, after: &Value, question: &Question<'_>) -> Option<Trial> {
        let object = self.object_with(before.clone())?;
        let mut edited = object.clone();
        *self.place.make(&mut edited)? = after.clone();
        if !flaws(&self.target.old, &edited, Some(&object)).is_empty() {
            return None;
        }
        Some(Trial {
            asks: vec![edit::between(&object, &edited)?],
            likelihood: Likelihood::of_edit(before, after, question),
            ..self.target.trial(&object, &self.place)
        })
    }

    /// An object with two of whatever the field holds, and one with two that now count as the same.
    fn shared(&self) -> Vec<Trial> {
        let two = witness::with_members(self.old, 2);
        let Some(object) = self.object_with(two.clone()) else {
            return Vec::new();
        };
        let mut trial = self.target.trial(&object, &self.place);
        trial.shrinks = !self.is_in_status;
        trial.likelihood = Likelihood::far_fetched_if(far_fetched::to_share(self.old));
        if !is_atomic(self.old) && !self.is_in_status {
            let mut part = object.clone();
            if let Some(place) = self.place.make(&mut part) {
                *place = last_member(&two);
            }
            trial
                .asks
                .push(Ask::Share(contents_of(&part, &self.target.old)));
        }
        let mut trials = vec![trial];
        if has_unique_items(self.new) {
            let first = sized(self.old, 1);
            let found = witness::duplicates(&self.question(LIST_TYPE, None), &first[0]);
            if let Some(object) = found.into_iter().find_map(|it| self.object_with(it)) {
                // The controller that would have written them is replaced with the CRD.
                let likelihood = Likelihood::far_fetched_if(self.is_in_status);
                trials.extend(self.stored_and_new(&object, likelihood));
            }
        }
        trials
    }
}

fn last_member(container: &Value) -> Value {
    match container {
        Value::Object(fields) => fields.clone().into_iter().rev().take(1).collect(),
        _ => container.items().iter().rev().take(1).cloned().collect(),
    }
}
