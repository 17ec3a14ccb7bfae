//! Other objects from one that is valid.

use serde_json::{Map, Value};

use super::{Builder, count, is_open, is_required, member, properties, scalar};
use crate::model::{FieldPath, Json, Segment};

/// As much of `value` as another version's `schema` takes, and what else that requires.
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
pub(in crate::check) fn trim(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let kept = items
                .len()
                .saturating_sub(1)
                .max(count(schema, "minItems").unwrap_or(0))
                .max(1);
            items
                .iter()
                .take(kept)
                .map(|item| trim(item, &schema["items"]))
                .collect()
        }
        Value::Object(fields) => {
            let is_map = schema["properties"].is_null();
            let can_go = |(name, inner): &(&String, &Value)| {
                !is_needed(schema, name) && (is_map || !(inner.is_object() || inner.is_array()))
            };
            let dropped = fields
                .iter()
                .rfind(can_go)
                .filter(|_| fields.len() > 1)
                .map(|(name, _)| name);
            let kept = fields.iter().filter(|(name, _)| Some(*name) != dropped);
            kept.map(|(name, inner)| (name.clone(), trim(inner, member(schema, name))))
                .collect()
        }
        _ => value.clone(),
    }
}

/// Only what `schema` requires of `value`, and the way to `path`.
pub(in crate::check) fn narrow(value: &Value, schema: &Value, path: &FieldPath) -> Value {
    fn along(value: &Value, schema: &Value, path: &[Segment]) -> Value {
        let (next, rest) = path
            .split_first()
            .map_or((None, path), |(next, rest)| (Some(next), rest));
        match value {
            Value::Array(items) => {
                let wanted = if let Some(Segment::Index(index)) = next {
                    index + 1
                } else {
                    1
                };
                let kept = items
                    .iter()
                    .take(wanted.max(count(schema, "minItems").unwrap_or(0)));
                kept.map(|item| along(item, &schema["items"], rest))
                    .collect()
            }
            Value::Object(fields) => {
                let is_next =
                    |name: &String| matches!(next, Some(Segment::Field(field)) if field == name);
                let is_kept =
                    |name: &String| is_next(name) || is_needed(schema, name) || name == "spec";
                // Applied over an object with fields, an empty one becomes null, whatever the CRD.
                let filler = fields.keys().next().filter(|_| !fields.keys().any(is_kept));
                let kept = fields
                    .iter()
                    .filter(|(name, _)| is_kept(name) || Some(*name) == filler);
                let inner = |(name, inner): (&String, &Value)| {
                    (
                        name.clone(),
                        along(
                            inner,
                            member(schema, name),
                            if is_next(name) { rest } else { &[] },
                        ),
                    )
                };
                kept.map(inner).collect()
            }
            _ => value.clone(),
        }
    }
    along(value, schema, path.segments())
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
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let item = json!({"type": "object", "required": ["name"], "properties": {"name": text, "size": number}});
        json!({"type": "object", "required": ["id"], "properties": {"id": number, "note": text, "list": {"type": "array", "items": item}}})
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
