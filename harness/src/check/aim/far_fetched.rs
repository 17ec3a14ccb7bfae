//! Which objects hardly anybody has. What only they show is a note.

use serde_json::Value;

use super::witness::Question;
use crate::{
    check::{
        blame::for_every_item,
        generate::{cel, literals_in},
        schema::{INT_OR_STRING, LIST_TYPE, UNIONS, properties, schema_at},
    },
    model::{FieldPath, Segment},
};

const LONGEST_TEXT: usize = 250;
const MOST_MEMBERS: usize = 60;

pub(super) fn value(value: &Value, question: &Question<'_>) -> bool {
    is_extreme(value) || is_hollow(value, question) || is_nonsense(value, question)
}

/// A part with nothing in it, where a rule asks for one of its fields. A rule without `has` may
/// have forgotten that they are optional.
fn is_hollow(value: &Value, question: &Question<'_>) -> bool {
    let is_empty = value.as_object().is_some_and(|it| it.is_empty());
    is_empty && question.is_nested && question.breaks.contains("has(")
}

/// Where the old schema said nothing, a new limit mostly writes down what always had to be so, and
/// the value that breaks it is skewer's invention.
fn is_nonsense(value: &Value, question: &Question<'_>) -> bool {
    match (question.rule, question.breaks) {
        (Some(rule), _) if cel::is_transition(rule) => false,
        (Some(_), source) if source.contains(".matches(") => true,
        (Some(rule), _) => has_misspelt_text(value, rule, question),
        (None, "type") => question.old["type"].is_null() && question.old[INT_OR_STRING] != true,
        (None, "pattern") if question.old["format"] == "duration" => false,
        (None, key) if UNIONS.contains(&key) || key == LIST_TYPE => false,
        (None, key) => question.old[key].is_null(),
    }
}

/// Whether the rule would hold, had the made-up texts in one field been a word of its own.
fn has_misspelt_text(value: &Value, rule: &Value, question: &Question<'_>) -> bool {
    let mut words = literals_in(question.breaks);
    words.retain(|it| it.as_str().is_some_and(|it| !it.is_empty()));
    if words.is_empty() {
        return false;
    }
    let mut made_up = texts_in(value, &FieldPath::default());
    made_up.retain(|path| {
        let is_free = schema_at(question.old, path)["enum"].is_null();
        is_free && path.get(value).is_some_and(|text| !words.contains(text))
    });
    made_up.iter().any(|path| {
        let field = for_every_item(&path.to_string());
        let alike = || {
            made_up
                .iter()
                .filter(|it| for_every_item(&it.to_string()) == field)
        };
        words.iter().any(|word| {
            let mut mended = value.clone();
            for path in alike() {
                if let Some(text) = path.make(&mut mended) {
                    text.clone_from(word);
                }
            }
            cel::holds(rule, question.new, &mended, None) == Some(true)
        })
    })
}

fn texts_in(value: &Value, at: &FieldPath) -> Vec<FieldPath> {
    match value {
        Value::String(_) => vec![at.clone()],
        Value::Array(items) => {
            let inside = |(index, item)| texts_in(item, &at.join(Segment::Index(index)));
            items.iter().enumerate().flat_map(inside).collect()
        }
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, it)| texts_in(it, &at.field(name)))
            .collect(),
        _ => Vec::new(),
    }
}

fn is_extreme(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty() || text.len() > LONGEST_TEXT,
        Value::Number(number) => number
            .as_f64()
            .is_some_and(|it| it <= 0.0 || it > f64::from(i32::MAX)),
        Value::Array(items) => items.len() > MOST_MEMBERS || items.iter().any(is_extreme),
        Value::Object(fields) => fields.len() > MOST_MEMBERS || fields.values().any(is_extreme),
        Value::Null | Value::Bool(_) => false,
    }
}

/// An object without its `spec`, or with a part that lacks the only field it can have.
pub(super) fn without(schema: &Value, place: &FieldPath) -> bool {
    let Some((parent, _)) = place.split_last() else {
        return false;
    };
    match parent.segments().len() {
        0 => place.to_string() == ".spec",
        1 => false,
        _ => properties(schema_at(schema, &parent)).count() == 1,
    }
}

/// Two managers do not each write half of a reference or a selector.
pub(super) fn to_share(schema: &Value) -> bool {
    [
        "name",
        "matchLabels",
        "matchExpressions",
        "fieldPath",
        "resource",
        "nodeSelectorTerms",
    ]
    .iter()
    .any(|field| schema["properties"].get(field).is_some())
}
