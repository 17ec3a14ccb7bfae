//! Finds what makes clients reject a document: keys that no schema may have, and references to
//! definitions that do not exist.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    model::{Json, JsonMap, split_api_version},
    scenario::verbs::OpenApiVersion,
};

const KEYS: &str = "$ref additionalProperties allOf default description discriminator enum example \
    exclusiveMaximum exclusiveMinimum externalDocs format items maxItems maxLength maxProperties \
    maximum minItems minLength minProperties minimum multipleOf pattern properties readOnly \
    required title type uniqueItems xml";
const V3_KEYS: &str = "anyOf deprecated not nullable oneOf writeOnly";
/// The keys whose value is a schema or a list of schemas.
const NESTING_KEYS: [&str; 6] = [
    "items",
    "additionalProperties",
    "not",
    "allOf",
    "anyOf",
    "oneOf",
];

/// The JSON pointer to a document's definitions.
fn home(version: OpenApiVersion) -> &'static str {
    if version == OpenApiVersion::V2 {
        "/definitions"
    } else {
        "/components/schemas"
    }
}

pub(super) fn definitions(body: &[u8], version: OpenApiVersion) -> Result<JsonMap, String> {
    let mut document: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    match document.pointer_mut(home(version)).map(Value::take) {
        Some(Value::Object(definitions)) => Ok(definitions),
        None => Ok(JsonMap::new()),
        Some(_) => Err(format!("{} is not an object", home(version))),
    }
}

pub(super) fn problems(definitions: &JsonMap, version: OpenApiVersion) -> Vec<String> {
    let legal = legal_keys(version);
    let prefix = format!("#{}/", home(version));
    let is_defined = |reference: &str| {
        reference
            .strip_prefix(&prefix)
            .is_some_and(|name| definitions.contains_key(&name.replace("~1", "/")))
    };
    let mut problems = Vec::new();
    let mut pending: Vec<(String, &Value)> = definitions
        .iter()
        .map(|(name, schema)| (name.clone(), schema))
        .collect();
    while let Some((place, schema)) = pending.pop() {
        let Some(keys) = schema.as_object() else {
            continue;
        };
        let mut illegal: Vec<&str> = keys
            .keys()
            .map(String::as_str)
            .filter(|key| !legal.contains(key) && !key.starts_with("x-"))
            .collect();
        if !illegal.is_empty() {
            illegal.sort_unstable();
            problems.push(format!("{place} has illegal keys {}", illegal.join(", ")));
        }
        if let Some(reference) = schema["$ref"].as_str()
            && !is_defined(reference)
        {
            problems.push(format!(
                "{place} refers to {reference}, which is not defined"
            ));
        }
        pending.extend(nested_schemas(&place, schema));
    }
    problems.sort();
    problems
}

fn legal_keys(version: OpenApiVersion) -> HashSet<&'static str> {
    let mut legal: HashSet<_> = KEYS.split_whitespace().collect();
    if version == OpenApiVersion::V3 {
        legal.extend(V3_KEYS.split_whitespace());
    }
    legal
}

/// The schemas directly inside the one at `place`, each with its own place.
fn nested_schemas<'a>(place: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let mut nested = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        for (name, inner) in properties {
            nested.push((format!("{place}.{name}"), inner));
        }
    }
    for key in NESTING_KEYS {
        match schema.get(key) {
            Some(Value::Array(list)) => {
                nested.extend(list.iter().map(|inner| (place.to_owned(), inner)))
            }
            Some(inner) => nested.push((place.to_owned(), inner)),
            None => {}
        }
    }
    nested
}

/// The definitions of a group's kinds. `group` may have a version after it.
pub(super) fn names_in_group(definitions: &JsonMap, group: &str) -> Vec<String> {
    let (group, version) = if group.contains('/') || group == "v1" {
        split_api_version(group)
    } else {
        (group, "")
    };
    let is_member = |schema: &Value| match schema["x-kubernetes-group-version-kind"].items() {
        // The option types that every group shares list many kinds, and so are left out.
        [only] => only["group"] == group && (version.is_empty() || only["version"] == version),
        _ => false,
    };
    let mut names: Vec<_> = definitions
        .iter()
        .filter(|(_, schema)| is_member(schema))
        .map(|(name, _)| name.clone())
        .collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn problems_name_their_definition_and_spare_properties_with_odd_names() {
        let document = json!({"definitions": {
            "Leaky": {"SchemaProps": {}, "ArbitraryKeys": null, "x-fine": 1},
            "Parent": {"properties": {
                "SchemaProps": {"$ref": "#/definitions/Leaky"},
                "list": {"items": {"$ref": "#/definitions/Gone"}},
            }},
        }});
        let definitions = definitions(document.to_string().as_bytes(), OpenApiVersion::V2).unwrap();
        let expected = [
            "Leaky has illegal keys ArbitraryKeys, SchemaProps",
            "Parent.list refers to #/definitions/Gone, which is not defined",
        ];
        assert_eq!(problems(&definitions, OpenApiVersion::V2), expected);
    }
}
