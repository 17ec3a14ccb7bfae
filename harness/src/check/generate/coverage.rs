//! Where objects and schemas do not meet.

use serde_json::Value;

use super::{differs_itself, is_open, member, properties};
use crate::model::{FieldPath, Json, Segment};

/// The fields of `value` that `schema` does not have.
pub(in crate::check) fn undeclared(
    value: &Value,
    schema: &Value,
    at: &FieldPath,
) -> Vec<FieldPath> {
    let field = |(name, inner): (&String, &Value)| match member(schema, name) {
        Value::Null if is_open(schema) => Vec::new(),
        Value::Null => vec![at.field(name)],
        declared => undeclared(inner, declared, &at.field(name)),
    };
    let item = |(index, item)| undeclared(item, &schema["items"], &at.join(Segment::Index(index)));
    match value {
        Value::Object(fields) => fields.iter().flat_map(field).collect(),
        _ if schema["items"].is_null() => Vec::new(),
        _ => value.items().iter().enumerate().flat_map(item).collect(),
    }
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
    for key in ["items", "additionalProperties"]
        .into_iter()
        .filter(|key| old[key].is_object())
    {
        let of_maps = values
            .iter()
            .filter_map(|value| value.as_object())
            .flat_map(|map| map.values());
        let values: Vec<_> = values
            .iter()
            .flat_map(|value| value.items())
            .chain(of_maps)
            .collect();
        below.extend(untried(&old[key], &new[key], &values, &format!("{at}[*]")));
    }
    if values.is_empty() && (!below.is_empty() || differs_itself(old, new)) {
        vec![at.to_owned()]
    } else {
        below
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_changes_that_no_value_meets_are_untried() {
        let text = json!({"type": "string"});
        let with = |git: Value, oci: Value| json!({"properties": {"git": {"properties": git}, "oci": {"properties": oci}, "s3": text}});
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
        let schema = json!({"properties": {"list": {"items": {"properties": {"a": {}}}}, "free": {"additionalProperties": true}}});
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
