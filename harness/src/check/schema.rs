//! Reading a CRD's schema, and paths into one.

use std::fmt;

use serde_json::Value;

use crate::model::{FieldPath, Json, Segment};

pub(super) const RULES: &str = "x-kubernetes-validations";
pub(super) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(super) const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub(super) const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(super) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(super) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(super) const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
pub(super) const UNIONS: [&str; 4] = ["oneOf", "anyOf", "allOf", "not"];
/// The key of the first entry in a generated map.
pub(super) const FIRST_KEY: &str = "key1";

/// The schema of what is at `segment`, or null.
pub(super) fn inner<'a>(schema: &'a Value, segment: &Segment) -> &'a Value {
    match segment {
        Segment::Field(name) => member(schema, name),
        _ => &schema["items"],
    }
}

/// The schema of what is at `path`, or null.
pub(super) fn schema_at<'a>(schema: &'a Value, path: &FieldPath) -> &'a Value {
    path.segments().iter().fold(schema, inner)
}

/// The schema of an object's field or a map's entry, or null.
pub(super) fn member<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema["properties"]
        .get(name)
        .or(map_values(schema))
        .unwrap_or(&Value::Null)
}

/// The schema of the values, if `schema` describes a map.
pub(super) fn map_values(schema: &Value) -> Option<&Value> {
    let values = &schema["additionalProperties"];
    values.is_object().then_some(values)
}

pub(super) fn properties(schema: &Value) -> impl DoubleEndedIterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(super) fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].items().iter().any(|it| it == name)
}

/// A bound such as `maxItems` or `minLength`.
pub(super) fn count(schema: &Value, key: &str) -> Option<usize> {
    schema[key].as_u64()?.try_into().ok()
}

/// Whether the schema takes fields that it does not name.
pub(super) fn is_open(schema: &Value) -> bool {
    let keys = [PRESERVES, EMBEDDED, "additionalProperties"];
    keys.iter().any(|key| schema[key] == true)
}

pub(super) fn is_container(schema: &Value) -> bool {
    matches!(schema["type"].text(), "object" | "array")
}

/// The fields that tell a list's items apart.
pub(super) fn list_keys(schema: &Value) -> Vec<&str> {
    schema[LIST_KEYS].items().iter().map(Json::text).collect()
}

pub(super) fn has_unique_items(schema: &Value) -> bool {
    matches!(schema[LIST_TYPE].text(), "set" | "map")
}

/// Whether one manager owns the whole list or object.
pub(super) fn is_atomic(schema: &Value) -> bool {
    match schema["type"].text() {
        "array" => !has_unique_items(schema),
        _ => schema[MAP_TYPE] == "atomic",
    }
}

/// The fields of `value` that `schema` does not have.
pub(super) fn undeclared(value: &Value, schema: &Value, at: &FieldPath) -> Vec<FieldPath> {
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Field(String),
    /// Every item of a list.
    Item,
    /// Every entry of a map.
    Entry,
}

/// A place in a schema, which stands for any number of places in an object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SchemaPath(pub Vec<Part>);

impl SchemaPath {
    pub fn join(&self, part: Part) -> Self {
        Self(self.0.iter().cloned().chain([part]).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        self.join(Part::Field(name.to_owned()))
    }

    pub fn parent(&self) -> Self {
        Self(
            self.0
                .split_last()
                .map_or(Vec::new(), |(_, rest)| rest.to_vec()),
        )
    }

    pub fn last_name(&self) -> &str {
        let name = self.0.iter().rev().find_map(|part| match part {
            Part::Field(name) => Some(name.as_str()),
            Part::Item | Part::Entry => None,
        });
        name.unwrap_or_default()
    }

    pub fn is_in_status(&self) -> bool {
        matches!(&self.0[..], [Part::Field(first), ..] if first == "status")
    }

    /// Its first place in a generated object.
    pub fn first(&self) -> FieldPath {
        self.0
            .iter()
            .fold(FieldPath::default(), |path, part| match part {
                Part::Field(name) => path.field(name),
                Part::Item => path.join(Segment::Index(0)),
                Part::Entry => path.field(FIRST_KEY),
            })
    }

    /// If `field`, in any of the server's notations, is here or inside, the rest of it.
    pub fn rest_of<'a>(&self, field: &'a str) -> Option<&'a str> {
        self.0.iter().try_fold(field, |text, part| {
            let bracketed = text.strip_prefix('[').and_then(|it| it.split_once(']'));
            match (part, bracketed) {
                (Part::Field(name), Some((inside, rest))) => {
                    (inside.trim_matches('"') == name).then_some(rest)
                }
                (Part::Field(name), None) => {
                    let rest = text.strip_prefix('.')?.strip_prefix(name.as_str())?;
                    (rest.is_empty() || rest.starts_with(['.', '['])).then_some(rest)
                }
                (Part::Item | Part::Entry, Some((_, rest))) => Some(rest),
                (Part::Item, None) => None,
                (Part::Entry, None) => {
                    let key = text.strip_prefix('.')?;
                    Some(&key[key.find(['.', '[']).unwrap_or(key.len())..])
                }
            }
        })
    }
}

impl fmt::Display for SchemaPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        self.0.iter().try_for_each(|part| match part {
            Part::Field(name) => Segment::Field(name.clone()).fmt(f),
            Part::Item | Part::Entry => f.write_str("[*]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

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

    #[rstest]
    #[case(".list[0].map.key1", Some(""))]
    #[case(".list[*].map[key1].more", Some(".more"))]
    #[case(r#".list[name="a"].map["a.b"]"#, Some(""))]
    #[case(".list[0].map", None)]
    #[case(".list[0].maps.key1", None)]
    #[case(".list.map.key1", None)]
    fn a_path_knows_its_fields_in_every_notation(#[case] field: &str, #[case] rest: Option<&str>) {
        let list = SchemaPath::default().field("list");
        let path = list.join(Part::Item).field("map").join(Part::Entry);
        assert_eq!(path.rest_of(field), rest);
    }
}
