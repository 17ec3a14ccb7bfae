//! Finds what makes clients reject a document: keys that no schema may have, and references to nothing.

use serde_json::Value;

use crate::{
    model::{Json, split_api_version},
    scenario::verbs::OpenApiVersion,
    transcript::Entry,
};

const KEYS: &str = "$ref additionalProperties allOf default description discriminator enum example exclusiveMaximum \
    exclusiveMinimum externalDocs format items maxItems maxLength maxProperties maximum minItems minLength \
    minProperties minimum multipleOf pattern properties readOnly required title type uniqueItems xml";
const V3_KEYS: &str = "anyOf deprecated not nullable oneOf writeOnly";

fn home(version: OpenApiVersion) -> &'static str {
    if version == OpenApiVersion::V2 {
        "/definitions"
    } else {
        "/components/schemas"
    }
}

pub(super) fn definitions(body: &[u8], version: OpenApiVersion) -> Result<Entry, String> {
    let mut document: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    match document.pointer_mut(home(version)).map(Value::take) {
        Some(Value::Object(definitions)) => Ok(definitions),
        None => Ok(Entry::new()),
        Some(_) => Err(format!("{} is not an object", home(version))),
    }
}

pub(super) fn problems(definitions: &Entry, version: OpenApiVersion) -> Vec<String> {
    let mut legal: std::collections::HashSet<&str> = KEYS.split_whitespace().collect();
    legal.extend(
        V3_KEYS
            .split_whitespace()
            .filter(|_| version == OpenApiVersion::V3),
    );
    let prefix = format!("#{}/", home(version));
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
            && !reference
                .strip_prefix(&prefix)
                .is_some_and(|name| definitions.contains_key(&name.replace("~1", "/")))
        {
            problems.push(format!(
                "{place} refers to {reference}, which is not defined"
            ));
        }
        let properties = schema["properties"].as_object().into_iter().flatten();
        pending.extend(properties.map(|(name, inner)| (format!("{place}.{name}"), inner)));
        for key in [
            "items",
            "additionalProperties",
            "not",
            "allOf",
            "anyOf",
            "oneOf",
        ] {
            let inner = keys.get(key).map_or(&[][..], |value| {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
            });
            pending.extend(inner.iter().map(|inner| (place.clone(), inner)));
        }
    }
    problems.sort();
    problems
}

/// The definitions of a group's kinds. `group` may have a version after it.
pub(super) fn names_in_group(definitions: &Entry, group: &str) -> Vec<String> {
    let (group, version) = if group.contains('/') || group == "v1" {
        split_api_version(group)
    } else {
        (group, "")
    };
    let is_member = |schema: &Value| match schema["x-kubernetes-group-version-kind"].items() {
        // The option types that every group shares have many.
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
            "Parent": {"properties": {"SchemaProps": {"$ref": "#/definitions/Leaky"}, "list": {"items": {"$ref": "#/definitions/Gone"}}}},
        }});
        let definitions = definitions(document.to_string().as_bytes(), OpenApiVersion::V2).unwrap();
        let expected = [
            "Leaky has illegal keys ArbitraryKeys, SchemaProps",
            "Parent.list refers to #/definitions/Gone, which is not defined",
        ];
        assert_eq!(problems(&definitions, OpenApiVersion::V2), expected);
    }
}
