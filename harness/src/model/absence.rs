//! Whether a path leads nowhere because its field is absent, or because it is misspelt.

use serde_json::Value;

use super::{FieldPath, Json, Segment, split_api_version};

/// Shorter names are all like each other.
const MIN_LOOKALIKE_LENGTH: usize = 4;

/// The place at which a path leaves an object.
pub(crate) struct Gap<'a> {
    pub parent_path: FieldPath,
    pub parent: &'a Value,
    pub missing: &'a Segment,
    /// Whether only the path's last segment is missing.
    pub is_at_end: bool,
}

impl<'a> Gap<'a> {
    /// `None` if the object has the path.
    pub fn find(path: &'a FieldPath, object: &'a Value) -> Option<Self> {
        let mut parent_path = FieldPath::default();
        for (index, segment) in path.segments().iter().enumerate() {
            let deeper = parent_path.join(segment.clone());
            if deeper.get(object).is_none() {
                return Some(Self {
                    parent: parent_path.get(object)?,
                    parent_path,
                    missing: segment,
                    is_at_end: index + 1 == path.segments().len(),
                });
            }
            parent_path = deeper;
        }
        None
    }

    /// Why no object of this shape could have the path, if none could.
    pub fn mismatch(&self) -> Option<String> {
        let path = &self.parent_path;
        match (self.missing, self.parent) {
            (Segment::Field(_), Value::Array(_)) => Some(format!("a list at {path}, not a map")),
            (Segment::Field(_), _) => None,
            (_, Value::Object(_)) => Some(format!("a map at {path}, not a list")),
            (Segment::Keys(keys), Value::Array(items)) => {
                let is_unknown = |key: &&String| items.iter().all(|it| it.get(*key).is_none());
                let key = keys.iter().map(|(key, _)| key).find(is_unknown)?;
                let other = items.iter().find_map(|item| lookalike(key, item))?;
                Some(format!("items at {path} with `{other}`, not `{key}`"))
            }
            _ => None,
        }
    }

    /// The parent's schema, in an OpenAPI v3 document.
    pub fn schema<'d>(&self, object: &Value, document: &'d Value) -> Option<&'d Value> {
        let schemas = document["components"]["schemas"].as_object()?;
        let (group, version) = split_api_version(object.api_version());
        let is_its_kind = |it: &Value| {
            it["group"] == group && it["version"] == version && it.kind() == object.kind()
        };
        let kinds = |schema: &'_ Value| schema["x-kubernetes-group-version-kind"].clone();
        let mut schema = schemas
            .values()
            .find(|it| kinds(it).items().iter().any(is_its_kind))?;
        for segment in self.parent_path.segments() {
            schema = match segment {
                Segment::Field(name) => {
                    let property = schema["properties"].get(name);
                    property.or(schema.get("additionalProperties"))?
                }
                _ => schema.get("items")?,
            };
            if let Some(reference) = schema["$ref"]
                .as_str()
                .or(schema["allOf"][0]["$ref"].as_str())
            {
                schema = schemas.get(reference.rsplit('/').next()?)?;
            }
        }
        Some(schema)
    }
}

/// Whether a map of this schema can have the key. `None` if the schema does not say.
pub(crate) fn declares(schema: &Value, key: &str) -> Option<bool> {
    if schema["properties"].get(key).is_some() || schema.get("additionalProperties").is_some() {
        return Some(true);
    }
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
    (!is_open && schema.get("properties").is_some()).then_some(false)
}

/// Whether a map anywhere in the object has the key.
pub(crate) fn has_anywhere(object: &Value, key: &str) -> bool {
    match object {
        Value::Object(map) => map.contains_key(key) || map.values().any(|it| has_anywhere(it, key)),
        other => other.items().iter().any(|it| has_anywhere(it, key)),
    }
}

/// A key of `map` that `name` is a slip of the pen away from. Numbered keys are not slips.
pub(crate) fn lookalike<'a>(name: &str, map: &'a Value) -> Option<&'a str> {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| c.is_ascii_digit(), "")
    };
    let is_like = |key: &&String| match strsim::damerau_levenshtein(&letters(key), &letters(name)) {
        0 => key.eq_ignore_ascii_case(name),
        distance => distance == 1 && key.len().max(name.len()) >= MIN_LOOKALIKE_LENGTH,
    };
    map.as_object()?.keys().find(is_like).map(String::as_str)
}

/// The field that the path leads to if some of its dots are taken as part of a key.
pub(crate) fn with_dotted_keys(path: &FieldPath, object: &Value) -> Option<FieldPath> {
    fn follow(so_far: FieldPath, rest: &[Segment], object: &Value) -> Option<FieldPath> {
        so_far.get(object)?;
        let Some((first, after)) = rest.split_first() else {
            return Some(so_far);
        };
        if let (Segment::Field(left), [Segment::Field(right), after @ ..]) = (first, after) {
            let joined = [&[Segment::Field(format!("{left}.{right}"))], after].concat();
            if let Some(found) = follow(so_far.clone(), &joined, object) {
                return Some(found);
            }
        }
        follow(so_far.join(first.clone()), after, object)
    }
    follow(FieldPath::default(), path.segments(), object)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn lamp() -> Value {
        json!({
            "apiVersion": "example.com/v1",
            "kind": "Lamp",
            "metadata": {"labels": {"app.kubernetes.io/name": "a"}},
            "spec": {"bulbs": [{"name": "a"}], "free": {}},
        })
    }

    #[rstest]
    #[case(
        ".metadata.labels.app.kubernetes.io/name",
        Some(r#".metadata.labels["app.kubernetes.io/name"]"#)
    )]
    #[case(".metadata.labels.app.kubernetes.io/part-of", None)]
    fn a_key_is_found_whose_dots_were_not_quoted(
        #[case] path: &str,
        #[case] expected: Option<&str>,
    ) {
        let found = with_dotted_keys(&path.parse().unwrap(), &lamp());
        assert_eq!(found.map(|it| it.to_string()).as_deref(), expected);
    }

    #[rstest]
    #[case(".spec.bulbs.name", Some("a list at .spec.bulbs, not a map"))]
    #[case(".spec[0]", Some("a map at .spec, not a list"))]
    #[case(
        r#".spec.bulbs[nmae="a"]"#,
        Some("items at .spec.bulbs with `name`, not `nmae`")
    )]
    #[case(r#".spec.bulbs[name="b"].watts"#, None)]
    #[case(".spec.bulbs[1]", None)]
    fn a_path_may_not_fit_the_shape(#[case] path: &str, #[case] expected: Option<&str>) {
        let path = path.parse().unwrap();
        let mismatch = Gap::find(&path, &lamp()).unwrap().mismatch();
        assert_eq!(mismatch.as_deref(), expected);
    }

    #[rstest]
    #[case(".spec.shade.colour", Some(true))]
    #[case(".spec.sahde.colour", Some(false))]
    #[case(".spec.bulbs[0].base.size", Some(true))]
    #[case(".metadata.labels.any.thing", Some(true))]
    #[case(".metadata.lables.a", Some(false))]
    #[case(".spec.free.any.thing", None)]
    fn the_schema_says_whether_a_parent_exists(#[case] path: &str, #[case] expected: Option<bool>) {
        let spec = json!({
            "shade": {},
            "bulbs": {"items": {"properties": {"base": {}}}},
            "free": {"x-kubernetes-preserve-unknown-fields": true},
        });
        let document = json!({"components": {"schemas": {
            "Meta": {"properties": {"labels": {"additionalProperties": {}}}},
            "Lamp": {
                "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Lamp"}],
                "properties": {
                    "metadata": {"allOf": [{"$ref": "#/components/schemas/Meta"}]},
                    "spec": {"properties": spec},
                },
            },
        }}});
        let path = path.parse().unwrap();
        let lamp = lamp();
        let gap = Gap::find(&path, &lamp).unwrap();
        let key = gap.missing.to_string();
        assert_eq!(
            declares(gap.schema(&lamp, &document).unwrap(), &key[1..]),
            expected
        );
    }

    #[test]
    fn a_slip_is_one_letter_or_the_case() {
        let map = json!({"replicas": 1, "phase1": 1, "a": 1});
        let found = ["replcias", "Replicas", "phase2", "b"].map(|name| lookalike(name, &map));
        assert_eq!(found, [Some("replicas"), Some("replicas"), None, None]);
    }
}
