//! Derives other objects from one that is valid.

use serde_json::{Map, Value};

use super::{Builder, scalar};
use crate::{
    check::schema::{count, is_open, is_required, member, properties},
    model::{FieldPath, Json, Segment},
};

/// `value` for another version's `schema`: without the fields that it does not declare, and with
/// minimal values where it refuses one or requires a missing one.
pub(in crate::check) fn adapt(value: &Value, schema: &Value) -> Value {
    match value {
        _ if schema.is_null() => value.clone(),
        _ if !scalar::allows(schema, value) => Builder::MINIMAL.build(schema),
        Value::Array(items) => items
            .iter()
            .map(|item| adapt(item, &schema["items"]))
            .collect(),
        Value::Object(fields) => {
            let known = fields
                .iter()
                .filter(|(name, _)| is_open(schema) || !member(schema, name).is_null());
            let mut adapted: Map<_, _> = known
                .map(|(name, inner)| (name.clone(), adapt(inner, member(schema, name))))
                .collect();
            for (name, inner) in properties(schema).filter(|(name, _)| is_required(schema, name)) {
                adapted
                    .entry(name)
                    .or_insert_with(|| Builder::MINIMAL.build(inner));
            }
            adapted.into()
        }
        _ => value.clone(),
    }
}

/// `value` without the last item of each list and map, and the last optional scalar of each object.
/// Nothing is left empty.
pub(in crate::check) fn trim(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let fewest = count(schema, "minItems").unwrap_or(0).max(1);
            let length = items.len().saturating_sub(1).max(fewest);
            items
                .iter()
                .take(length)
                .map(|item| trim(item, &schema["items"]))
                .collect()
        }
        Value::Object(fields) => {
            let dropped = field_to_trim(fields, schema);
            fields
                .iter()
                .filter(|(name, _)| Some(*name) != dropped)
                .map(|(name, inner)| (name.clone(), trim(inner, member(schema, name))))
                .collect()
        }
        _ => value.clone(),
    }
}

fn field_to_trim<'a>(fields: &'a Map<String, Value>, schema: &Value) -> Option<&'a String> {
    if fields.len() <= 1 {
        return None;
    }
    let is_map = schema["properties"].is_null();
    let (name, _) = fields.iter().rfind(|(name, inner)| {
        let is_scalar = !inner.is_object() && !inner.is_array();
        !is_needed(schema, name) && (is_map || is_scalar)
    })?;
    Some(name)
}

/// Only what `schema` requires of `value`, and the fields and items that lead to `path`.
pub(in crate::check) fn narrow(value: &Value, schema: &Value, path: &FieldPath) -> Value {
    narrow_along(value, schema, path.segments())
}

fn narrow_along(value: &Value, schema: &Value, path: &[Segment]) -> Value {
    let next = path.first();
    let rest = path.get(1..).unwrap_or_default();
    match value {
        Value::Array(items) => {
            let wanted = match next {
                Some(Segment::Index(index)) => index + 1,
                _ => 1,
            };
            let length = wanted.max(count(schema, "minItems").unwrap_or(0));
            items
                .iter()
                .take(length)
                .map(|item| narrow_along(item, &schema["items"], rest))
                .collect()
        }
        Value::Object(fields) => {
            let is_next = |name: &str| matches!(next, Some(Segment::Field(field)) if field == name);
            let mut kept: Vec<_> = fields
                .iter()
                .filter(|(name, _)| is_next(name) || is_needed(schema, name) || *name == "spec")
                .collect();
            // An empty object that is applied over one with fields becomes null, whatever the CRD
            // says, so the first field stays.
            if kept.is_empty() {
                kept = fields.iter().take(1).collect();
            }
            let mut narrowed = Map::new();
            for (name, inner) in kept {
                let inner_path = if is_next(name) { rest } else { &[] };
                let inner = narrow_along(inner, member(schema, name), inner_path);
                narrowed.insert(name.clone(), inner);
            }
            narrowed.into()
        }
        _ => value.clone(),
    }
}

/// Whether the object, or one of its branches, requires the field.
fn is_needed(schema: &Value, name: &str) -> bool {
    let branches = ["oneOf", "anyOf", "allOf"]
        .into_iter()
        .flat_map(|key| schema[key].items());
    branches
        .chain([schema])
        .any(|schema| is_required(schema, name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Value {
        let text = json!({"type": "string"});
        let number = json!({"type": "integer"});
        let item = json!({
            "type": "object",
            "required": ["name"],
            "properties": {"name": text, "size": number},
        });
        json!({
            "type": "object",
            "required": ["id"],
            "properties": {"id": number, "note": text, "list": {"type": "array", "items": item}},
        })
    }

    fn full() -> Value {
        json!({"id": 7, "note": "x", "list": [{"name": "a", "size": 1}, {"name": "b", "size": 2}]})
    }

    #[test]
    fn adapting_drops_mends_and_adds() {
        assert_eq!(
            adapt(&json!({"old": 1, "note": 2}), &schema()),
            json!({"note": "one", "id": 1})
        );
        assert_eq!(adapt(&full(), &schema()), full());
    }

    #[test]
    fn trimming_spares_what_is_required() {
        assert_eq!(
            trim(&full(), &schema()),
            json!({"id": 7, "list": [{"name": "a"}]})
        );
    }

    #[test]
    fn narrowing_keeps_the_way_to_the_path() {
        let narrowed = narrow(&full(), &schema(), &".list[1]".parse().unwrap());
        assert_eq!(
            narrowed,
            json!({"id": 7, "list": [{"name": "a"}, {"name": "b"}]})
        );
    }
}
