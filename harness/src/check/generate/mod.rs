//! Generates objects from schemas. They are guesses, which [`Repair`] corrects until the server
//! accepts them.

mod coverage;
mod repair;
mod reshape;
mod scalar;
mod text;
mod value;

use serde_json::Value;

pub(super) use self::{
    coverage::{undeclared, untried},
    repair::Repair,
    reshape::{adapt, narrow, trim},
    value::Builder,
};
use crate::model::{Json, Segment};

/// The schema of what is at `segment`, or null.
fn inner<'a>(schema: &'a Value, segment: &Segment) -> &'a Value {
    match segment {
        Segment::Field(name) => member(schema, name),
        _ => &schema["items"],
    }
}

/// The schema of an object's field or a map's entry, or null.
fn member<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema["properties"]
        .get(name)
        .or(map_values(schema))
        .unwrap_or(&Value::Null)
}

/// The schema of the values, if `schema` describes a map.
fn map_values(schema: &Value) -> Option<&Value> {
    let values = &schema["additionalProperties"];
    values.is_object().then_some(values)
}

fn properties(schema: &Value) -> impl DoubleEndedIterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"]
        .items()
        .iter()
        .any(|required| required == name)
}

/// A bound such as `maxItems` or `minLength`.
fn count(schema: &Value, key: &str) -> Option<usize> {
    schema[key].as_u64()?.try_into().ok()
}

/// Whether two schemas differ in more than their prose and the schemas inside them.
fn differs_itself(one: &Value, other: &Value) -> bool {
    const IGNORED: [&str; 6] = [
        "description",
        "title",
        "example",
        "properties",
        "items",
        "additionalProperties",
    ];
    let keys = [one, other]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|schema| schema.keys());
    keys.filter(|key| !IGNORED.contains(&key.as_str()))
        .any(|key| one[key] != other[key])
}

/// Whether the schema takes fields that it does not name.
fn is_open(schema: &Value) -> bool {
    let keys = [
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-embedded-resource",
        "additionalProperties",
    ];
    keys.iter().any(|key| schema[key] == true)
}
