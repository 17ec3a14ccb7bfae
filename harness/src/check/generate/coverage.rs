//! Finds the fields that a schema does not declare, and the schema changes that no object tests.

use serde_json::Value;

use super::{differs_itself, is_open, member, properties};
use crate::model::{FieldPath, Json, Segment};

/// The fields of `value` that `schema` does not have.
pub(in crate::check) fn undeclared(
    value: &Value,
    schema: &Value,
    at: &FieldPath,
) -> Vec<FieldPath> {
    let mut found = Vec::new();
    match value {
        Value::Object(fields) => {
            for (name, inner) in fields {
                match member(schema, name) {
                    Value::Null if is_open(schema) => {}
                    Value::Null => found.push(at.field(name)),
                    declared => found.extend(undeclared(inner, declared, &at.field(name))),
                }
            }
        }
        Value::Array(items) if !schema["items"].is_null() => {
            for (index, item) in items.iter().enumerate() {
                let item_path = at.join(Segment::Index(index));
                found.extend(undeclared(item, &schema["items"], &item_path));
            }
        }
        _ => {}
    }
    found
}

/// The parts of `old` that `new` changes or drops, and that none of the `values` has.
pub(in crate::check) fn untried(
    old: &Value,
    new: &Value,
    values: &[&Value],
    at: &str,
) -> Vec<String> {
    let mut below = Vec::new();
    for (name, inner) in properties(old) {
        let values: Vec<_> = values.iter().filter_map(|value| value.get(name)).collect();
        below.extend(untried(
            inner,
            member(new, name),
            &values,
            &format!("{at}.{name}"),
        ));
    }
    for key in ["items", "additionalProperties"] {
        if !old[key].is_object() {
            continue;
        }
        below.extend(untried(
            &old[key],
            &new[key],
            &elements(values),
            &format!("{at}[*]"),
        ));
    }
    if values.is_empty() && (!below.is_empty() || differs_itself(old, new)) {
        vec![at.to_owned()]
    } else {
        below
    }
}

/// The items of the lists among `values`, and then the values of the maps.
fn elements<'a>(values: &[&'a Value]) -> Vec<&'a Value> {
    let of_lists = values.iter().flat_map(|value| value.items());
    let of_maps = values
        .iter()
        .filter_map(|value| value.as_object())
        .flat_map(|map| map.values());
    of_lists.chain(of_maps).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_changes_that_no_value_meets_are_untried() {
        let text = json!({"type": "string"});
        let with = |git: Value, oci: Value| {
            json!({"properties": {
                "git": {"properties": git},
                "oci": {"properties": oci},
                "s3": text,
            }})
        };
        let old = with(json!({"tag": text}), json!({"tag": text}));
        let values = [&json!({"git": {"tag": "a"}})];
        assert_eq!(
            untried(&old, &with(json!({}), json!({})), &values, ""),
            [".oci"]
        );
        assert_eq!(
            untried(
                &old,
                &with(json!({}), json!({"tag": text, "more": text})),
                &values,
                ""
            ),
            [""; 0]
        );
    }

    #[test]
    fn fields_are_undeclared_unless_the_schema_is_open() {
        let schema = json!({"properties": {
            "list": {"items": {"properties": {"a": {}}}},
            "free": {"additionalProperties": true},
        }});
        let found = undeclared(
            &json!({"list": [{"a": 1, "b": 2}], "free": {"c": 3}, "d": 4}),
            &schema,
            &FieldPath::default(),
        );
        assert_eq!(
            found.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [".list[0].b", ".d"]
        );
    }
}
